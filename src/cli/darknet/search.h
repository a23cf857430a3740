// The loop over pictures that detector test, demo and valid share.
#pragma once

#include "cli/darknet/commands.h"
#include "input/frames.h"
#include "output/darknet_results.h"

typedef struct {
    PictureObjects found; // without the classes named dont_show
    Frame *frame;
    long number;    // from 1; pictures that failed count too
    double seconds; // since the one before
} Visit;

typedef bool (*Visitor)(const Visit *visit, void *context, Error *error);

typedef struct {
    const char *const *inputs; // as nn detect takes them
    int input_count;
    float threshold, nms_threshold;
    bool draws;         // frame_colour is to be called
    const char *prompt; // printed before each picture and at the end; may be NULL
    Visitor visit;
    void *context;
} SearchRequest;

// A picture that cannot be read is reported and counted in `failures`, and the rest go on.
bool search_pictures(const Arguments *arguments, const Model *model, const SearchRequest *request,
                     long *failures, Error *error);
