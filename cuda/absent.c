// A build without CUDA has no GPU.
#include "cuda/devices.h"

bool gpu_count(int *count, Error *error) {
    *count = 0;
    return FAIL(error,
                "this nn was built without CUDA; to use a GPU, install nvcc and run make GPU=1");
}

Device *gpu_device(int index, Error *error) {
    gpu_count(&index, error);
    return NULL;
}
