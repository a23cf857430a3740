// The part of nvJPEG's interface that nn calls. It has not changed since CUDA 11.0, and is declared
// here because many installations of CUDA have the library without its header.
#pragma once

#include <cuda_runtime_api.h>

#include "base/error.h"

typedef struct NvjpegLibrary *NvjpegHandle;
typedef struct NvjpegState *NvjpegState;

enum { NVJPEG_COMPONENTS = 4 };
enum { NVJPEG_BACKEND_DEFAULT = 0, NVJPEG_BACKEND_HARDWARE = 3 };
enum { NVJPEG_OUTPUT_YUV = 1 };

typedef struct {
    unsigned char *planes[NVJPEG_COMPONENTS];
    size_t pitches[NVJPEG_COMPONENTS];
} NvjpegImage;

// Each gives 0 for success.
typedef struct {
    int (*CreateEx)(int backend, void *device_allocator, void *pinned_allocator, unsigned flags,
                    NvjpegHandle *handle);
    int (*JpegStateCreate)(NvjpegHandle handle, NvjpegState *state);
    int (*GetImageInfo)(NvjpegHandle handle, const unsigned char *bytes, size_t size,
                        int *components, int *subsampling, int *widths, int *heights);
    int (*DecodeBatchedInitialize)(NvjpegHandle handle, NvjpegState state, int batch, int threads,
                                   int output_format);
    int (*DecodeBatched)(NvjpegHandle handle, NvjpegState state, const unsigned char *const *files,
                         const size_t *sizes, NvjpegImage *outputs, cudaStream_t stream);
} Nvjpeg;
