// cuDNN and cuBLAS, loaded when a stream first needs a handle. Call them through these tables, as
// in cudnn.SetStream(...); a function that nn starts to use gets a line here.
#pragma once

#include <cublas_v2.h>
#include <cudnn.h>

#include "base/error.h"

// clang-format off
#define CUDNN_FUNCTIONS(X) \
    X(GetVersion) \
    X(GetErrorString) \
    X(Create) \
    X(SetStream) \
    X(GetStream) \
    X(CreateTensorDescriptor) \
    X(SetTensor4dDescriptorEx) \
    X(DestroyTensorDescriptor) \
    X(CreateLRNDescriptor) \
    X(SetLRNDescriptor) \
    X(DestroyLRNDescriptor) \
    X(LRNCrossChannelForward) \
    X(LRNCrossChannelBackward) \
    X(BackendCreateDescriptor) \
    X(BackendDestroyDescriptor) \
    X(BackendSetAttribute) \
    X(BackendGetAttribute) \
    X(BackendFinalize) \
    X(BackendExecute)

#define CUBLAS_FUNCTIONS(X) \
    X(GetStatusString) \
    X(Create_v2) \
    X(SetWorkspace_v2) \
    X(GemmEx) \
    X(GetStream_v2) \
    X(SetStream_v2)
// clang-format on

#define CUDNN_FIELD(name) __typeof__(cudnn##name) *(name);
#define CUBLAS_FIELD(name) __typeof__(cublas##name) *(name);

extern struct Cudnn { CUDNN_FUNCTIONS(CUDNN_FIELD) } cudnn;

extern struct Cublas { CUBLAS_FUNCTIONS(CUBLAS_FIELD) } cublas;

bool load_cudnn(Error *error);
bool load_cublas(Error *error);

#define CUDNN_OK(call, error) cudnn_succeeded(call, #call, __FILE__, __LINE__, error)
#define CUBLAS_OK(call, error) cublas_succeeded(call, #call, __FILE__, __LINE__, error)
bool cudnn_succeeded(cudnnStatus_t status, const char *call, const char *file, int line,
                     Error *error);
bool cublas_succeeded(cublasStatus_t status, const char *call, const char *file, int line,
                      Error *error);
