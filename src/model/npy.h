// NumPy's .npy files.
#pragma once

#include "base/error.h"
#include "core/tensor.h"

// Takes one picture's packed NHWC values, and writes float32 [C,H,W].
bool npy_write(const char *path, Shape shape, const float *values, Error *error);
