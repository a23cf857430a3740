// cuDNN, loaded on first use. Call it through this table, as in cudnn.SetStream(...); a function
// that nn starts to use gets a line here.
#pragma once

#include <cudnn.h>

#include "cudnn/provider.h"

// clang-format off
#define CUDNN_FUNCTIONS(X) \
    X(GetVersion) \
    X(GetErrorString) \
    X(Create) \
    X(SetStream) \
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
// clang-format on

#define CUDNN_FIELD(name) __typeof__(cudnn##name) *(name);

extern struct Cudnn { CUDNN_FUNCTIONS(CUDNN_FIELD) } cudnn;

#define CUDNN_OK(call, error) cudnn_succeeded(call, #call, __FILE__, __LINE__, error)
bool cudnn_succeeded(cudnnStatus_t status, const char *call, const char *file, int line,
                     Error *error);

// The stream's handle, which is created on first use.
cudnnHandle_t cudnn_handle(Gpu *gpu, int stream, Error *error);
