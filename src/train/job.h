// Opens what a run trains: the data, the device, and the network from a cfg or from the recipe.
#pragma once

#include "train/recipe.h"
#include "train/session.h"

typedef struct {
    const char *data;
    ModelSource model; // a cfg decides all; any other source is fine-tuned by the recipe
    TextList overrides;
    const char *device;
    RunLength asked;
    SessionOptions options; // a NULL folder stands for the DATA file's backup=, or else for `run`
} JobRequest;

typedef struct {
    DataFile *data;
    Model model;
    Splits splits;
    SessionOptions options;
    char *recipe_cfg, *recipe_weights; // NULL for a run from a cfg
} TrainingJob;

// Close the job after a failure too.
bool job_open(TrainingJob *job, const JobRequest *request, Error *error);
void job_close(TrainingJob *job);
