// A build without NCCL's header.
#include "ops.h"

bool gpu_connect(Device *device, Ranks *ranks, Error *error) {
    (void)device, (void)ranks;
    return FAIL(error, "training on several GPUs needs NCCL, and this nn was built without it; "
                       "install libnccl-dev and run make NCCL=1");
}

bool gpu_all_reduce(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    (void)stream, (void)step;
    return gpu_connect(&gpu->device, NULL, error);
}
