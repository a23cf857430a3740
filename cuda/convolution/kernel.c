#include "convolution/kernel.h"

#include "base/alloc.h"
#include "convolution/filter_constants.h"

enum { MOST_WORKSPACE_BYTES = 32 << 20 };

static void free_constants(Gpu *gpu, ConvolutionKernel *kernel) {
    device_release(&gpu->device, MEMORY_DEVICE, kernel->constants.memory, kernel->constants.bytes);
    kernel->constants = (Block){0};
}

// The fp32 weights pass through stream 0's workspace, and are packed on the device.
static bool upload_constants(Gpu *gpu, const ConvolutionKernel *kernel, Error *error) {
    const Convolution *convolution = &kernel->convolution;
    const View *inputs = kernel->step->inputs;
    size_t vector_bytes = sizeof(float) * convolution->filters;
    size_t weight_bytes =
        vector_bytes * convolution_taps(convolution) * channels_per_group(convolution);
    GpuStream *stream = gpu_stream(gpu, 0, error);
    if (!stream || !gpu_reserve_workspace(gpu, 0, vector_bytes + weight_bytes, error))
        return false;
    float *scale = stream->workspace, *weights = scale + convolution->filters;
    char *shift = kernel->constants.memory, *packed = shift + filter_constant_bytes(convolution);
    return CUDA_OK(
               cudaMemsetAsync(shift, 0, filter_constant_bytes(convolution), stream->queue.stream),
               error) &&
           gpu_copy(&gpu->device, 0, shift, inputs[CONVOLUTION_SHIFT].data, vector_bytes, error) &&
           gpu_copy(&gpu->device, 0, scale, inputs[CONVOLUTION_SCALE].data, vector_bytes, error) &&
           gpu_copy(&gpu->device, 0, weights, inputs[CONVOLUTION_WEIGHTS].data, weight_bytes,
                    error) &&
           (convolution->input.type != VALUE_INT8 ||
            CUDA_OK(launch_quantise_filters(stream->queue, convolution, weights, scale), error)) &&
           CUDA_OK(launch_pack_weights(stream->queue, convolution, kernel->layout, weights, scale,
                                       packed),
                   error) &&
           gpu_finish(&gpu->device, 0, error);
}

static bool use_layout(Gpu *gpu, ConvolutionKernel *kernel, WeightLayout layout, Error *error) {
    Convolution *convolution = &kernel->convolution;
    if (kernel->constants.memory && layout == kernel->layout)
        return true;
    size_t bytes = filter_constant_bytes(convolution) + packed_weight_bytes(convolution, layout);
    if (bytes > kernel->constants.bytes) {
        free_constants(gpu, kernel);
        kernel->constants =
            (Block){device_allocate(&gpu->device, MEMORY_DEVICE, bytes, error), bytes};
    }
    if (!kernel->constants.memory)
        return false;
    kernel->layout = layout;
    convolution->shift = kernel->constants.memory;
    convolution->weights = (char *)kernel->constants.memory + filter_constant_bytes(convolution);
    return upload_constants(gpu, kernel, error);
}

static bool find_plan(Gpu *gpu, ConvolutionKernel *kernel, const char *saved) {
    const Convolution *convolution = &kernel->convolution;
    int size = convolution->window.size, channels = channels_per_group(convolution);
    CudnnConvolution problem = {
        .pass = PASS_FORWARD,
        .window = convolution->window,
        .input = convolution->input,
        .weights = {NULL, convolution->input.type, convolution->filters, size, size, channels,
                    channels},
        .output = convolution->outputs[0],
        .epilogue = kernel->candidate.provider == PROVIDER_CUDNN_FUSED ? convolution : NULL,
        .tensor_cores = kernel->step->node->precision != PRECISION_FP32,
        .deterministic = true};
    if (problem.epilogue && convolution->residual.data &&
        convolution->residual.width != problem.output.width)
        return false;
    Error ignored;
    return ((saved && cudnn_plan_load(&kernel->plan, gpu, saved, &ignored)) ||
            cudnn_plan_build(&kernel->plan, gpu, &problem, kernel->candidate.variant, &ignored)) &&
           kernel->plan.workspace_bytes <= MOST_WORKSPACE_BYTES;
}

bool kernel_use(Gpu *gpu, ConvolutionKernel *kernel, const Candidate *candidate, const char *saved,
                bool *is_ready, Error *error) {
    int stream = kernel->step->node->stream;
    cudnn_plan_free(&kernel->plan);
    kernel->candidate = *candidate;
    *is_ready = candidate->provider == PROVIDER_NN || find_plan(gpu, kernel, saved);
    if (!*is_ready)
        return true;
    if (kernel->plan.plan &&
        !(cudnn_open_stream(gpu, stream, error) &&
          gpu_reserve_workspace(gpu, stream, kernel->plan.workspace_bytes, error)))
        return false;
    return use_layout(gpu, kernel, candidate->layout, error);
}

static bool launch_own(Queue queue, const ConvolutionKernel *kernel, Error *error) {
    const Candidate *candidate = &kernel->candidate;
    if (has_fast_epilogue(&kernel->convolution))
        return CUDA_OK(candidate->launch(queue, &kernel->convolution, candidate), error);
    Convolution bare = kernel->convolution, rest = kernel->convolution;
    bare.activation = bare.final_activation = ACTIVATION_LINEAR;
    bare.residual.data = NULL;
    rest.shift = NULL;
    return CUDA_OK(candidate->launch(queue, &bare, candidate), error) &&
           CUDA_OK(launch_slow_epilogue(queue, &rest), error);
}

static bool launch_plan(GpuStream *stream, const ConvolutionKernel *kernel, Error *error) {
    const Convolution *convolution = &kernel->convolution;
    void *operands[] = {convolution->input.data, (void *)convolution->weights,
                        convolution->outputs[0].data, (void *)convolution->shift,
                        convolution->residual.data};
    int count = kernel->candidate.provider == PROVIDER_CUDNN ? 3
                : convolution->residual.data                 ? 5
                                                             : 4;
    return cudnn_plan_run(&kernel->plan, stream, operands, count, error);
}

bool kernel_launch_bare(Gpu *gpu, GpuStream *stream, const void *kernel, Error *error) {
    (void)gpu;
    return launch_plan(stream, kernel, error);
}

bool kernel_launch(Gpu *gpu, GpuStream *stream, const void *context, Error *error) {
    (void)gpu;
    const ConvolutionKernel *kernel = context;
    if (kernel->runs_in_reader || kernel->runs_in_writer)
        return true;
    if (kernel->candidate.provider == PROVIDER_NN)
        return launch_own(stream->queue, kernel, error);
    return launch_plan(stream, kernel, error) &&
           (kernel->candidate.provider == PROVIDER_CUDNN_FUSED ||
            CUDA_OK(launch_slow_epilogue(stream->queue, &kernel->convolution), error));
}

void kernel_free(Gpu *gpu, ConvolutionKernel *kernel) {
    cudnn_plan_free(&kernel->plan);
    free_constants(gpu, kernel);
    free(kernel);
}
