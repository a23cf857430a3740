// What an nn_model holds.
#pragma once

#include "api/call.h"
#include "api/nn.h"
#include "classify/classifier.h"
#include "detect/detector.h"
#include "load/model.h"

struct nn_model {
    CallScope scope;
    Model loaded;
    DetectorOptions options;
    Detector *detector; // at most one of these two
    Classifier *classifier;
};

// nn_open without the detector or classifier, for a caller that compiles its own programs.
nn_model *open_uncompiled(const char *path, const char *weights, const char *const *options);
