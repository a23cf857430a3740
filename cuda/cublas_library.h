// cuBLAS, loaded when a stream first needs a handle. Call it through this table, as in
// cublas.GemmEx(...); a function that nn starts to use gets a line here.
#pragma once

#include <cublas_v2.h>

#include "base/error.h"

// clang-format off
#define CUBLAS_FUNCTIONS(X) \
    X(GetStatusString) \
    X(Create_v2) \
    X(SetWorkspace_v2) \
    X(GemmEx) \
    X(GetStream_v2) \
    X(SetStream_v2)
// clang-format on

#define CUBLAS_FIELD(name) __typeof__(cublas##name) *(name);

extern struct Cublas { CUBLAS_FUNCTIONS(CUBLAS_FIELD) } cublas;

bool load_cublas(Error *error);

#define CUBLAS_OK(call, error) cublas_succeeded(call, #call, __FILE__, __LINE__, error)
bool cublas_succeeded(cublasStatus_t status, const char *call, const char *file, int line,
                      Error *error);
