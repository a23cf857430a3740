// What the files of libdarknet share.
#pragma once

#include <stdio.h>

#include "api/darknet/darknet.h"
#include "api/model.h"

struct network {
    nn_model *model;
    int batch;            // the pictures that network_predict_ptr takes
    Program *programs[2]; // for one picture, and for the last larger batch
    Program *last_run;    // NULL before the first prediction, and after a failed one
    float *input;         // NHWC; it and `output` have room for `capacity` pictures
    float *output;
    int capacity;
};

// darknet.py checks no result, so without a message a wrong path would look like an empty picture.
static inline bool darknet_checked(bool ok) {
    if (!ok)
        fprintf(stderr, "libdarknet: error: %s\n", nn_error());
    return ok;
}

#define DARKNET_REQUIRE(...) darknet_checked(REQUIRE(__VA_ARGS__))

static inline bool is_network(const network *net) {
    return DARKNET_REQUIRE(net, "the network is NULL, as after a failed load");
}

bool is_image(image im);

// The host's copy of an output of the last run.
bool read_output(Program *program, int index, View *view, Error *error);

typedef struct {
    int picture; // of the last run
    int width, height;
    float threshold;
    bool is_relative, is_letterboxed;
} BoxRequest;

// `dets` is NULL only after a failure.
det_num_pair decode_boxes(network *net, BoxRequest request);
