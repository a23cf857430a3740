// The files that nn detect writes for each frame. Unless told to, it replaces no input, no picture
// or video that it did not make, and no label file that says something else. Safe from any thread.
#pragma once

#include "core/names.h"
#include "detect/pipeline.h"

// Each folder is NULL if it was not asked for.
typedef struct {
    const char *drawings, *crops, *labels;
    bool overwrite, resume;
} FrameFiles;

bool create_output_folders(const FrameFiles *files, Error *error);

bool save_crops(const FrameFiles *files, const FrameResult *result, const Names *names,
                Error *error);
bool save_labels(const FrameFiles *files, const Input *input, const char *lines, Error *error);
bool save_drawing(const FrameFiles *files, Frame *frame, Error *error);

// For a run that resumes, and will do the input again if so: its drawing or a crop was not saved.
bool pictures_are_missing(const FrameFiles *files, const Input *input);

// Both are to be freed. The second creates the folders, and is NULL after a failure.
char *labels_path(const FrameFiles *files, const Input *input);
char *prepare_drawn_video(const FrameFiles *files, const Input *input, Error *error);
