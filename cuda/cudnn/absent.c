// A build without cuDNN 9's headers.
#include "cudnn/provider.h"
#include "ops.h"

const GpuOp cudnn_ops[] = {{0}};

const char *cudnn_load(Error *error) {
    error_set(error, ERROR_GENERAL,
              "this nn was built without cuDNN; install cuDNN 9 with its headers, and run make");
    return NULL;
}

bool cudnn_open_stream(Gpu *gpu, int stream, Error *error) {
    (void)gpu, (void)stream;
    return cudnn_load(error);
}

bool cudnn_plan_build(CudnnPlan *plan, Gpu *gpu, const CudnnConvolution *convolution, int engine,
                      Error *error) {
    (void)plan, (void)gpu, (void)convolution, (void)engine;
    return cudnn_load(error);
}

char *cudnn_plan_save(const CudnnPlan *plan) {
    (void)plan;
    return NULL;
}

bool cudnn_plan_load(CudnnPlan *plan, Gpu *gpu, const char *saved, Error *error) {
    (void)plan, (void)gpu, (void)saved;
    return cudnn_load(error);
}

void cudnn_plan_free(CudnnPlan *plan) {
    (void)plan;
}

bool cudnn_plan_run(const CudnnPlan *plan, const GpuStream *stream, void *const *operands,
                    int count, Error *error) {
    (void)plan, (void)stream, (void)operands, (void)count;
    return cudnn_load(error);
}
