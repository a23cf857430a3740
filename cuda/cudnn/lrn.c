// [local_response_norm] and its gradient, on cuDNN.
#include "ops/lrn.h"

#include "base/alloc.h"
#include "cudnn/library.h"
#include "layers/library_ops.h"

enum { MOST_TENSORS = LRN_OUTPUT + 2, STAGE_ALIGNMENT = 256 };

typedef struct {
    cudnnLRNDescriptor_t window;
    cudnnTensorDescriptor_t layout; // of every tensor
    bool staged;                    // cuDNN works on fp32 copies in the workspace
} LrnKernel;

// cuDNN's LRN has no bf16, and takes the strides of one tensor for those of the others.
static bool needs_staging(const Step *step) {
    bool ragged = false;
    for (int i = 0; i < step->node->input_count; i++)
        ragged |= step->inputs[i].pitch != step->outputs[0].pitch;
    return ragged || step->outputs[0].type == VALUE_BF16;
}

static size_t stage_bytes(const Step *step) {
    return round_up_size(view_bytes(packed_like(step->outputs[0], VALUE_FP32, NULL)),
                         STAGE_ALIGNMENT);
}

static bool describe(LrnKernel *kernel, const LrnSettings *lrn, View view, Error *error) {
    cudnnDataType_t type = view.type == VALUE_FP16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    int row = view.width * view.pitch;
    return CUDNN_OK(cudnn.CreateLRNDescriptor(&kernel->window), error) &&
           CUDNN_OK(cudnn.SetLRNDescriptor(kernel->window, (unsigned)lrn->size, lrn->alpha,
                                           lrn->beta, lrn->k),
                    error) &&
           CUDNN_OK(cudnn.CreateTensorDescriptor(&kernel->layout), error) &&
           CUDNN_OK(cudnn.SetTensor4dDescriptorEx(kernel->layout, type, view.batch, view.channels,
                                                  view.height, view.width, view.height * row, 1,
                                                  row, view.pitch),
                    error);
}

static bool prepare(Gpu *gpu, Program *program, Step *step, Error *error) {
    (void)program;
    int stream = step->node->stream;
    if (!cudnn_open_stream(gpu, 0, error) || !cudnn_open_stream(gpu, stream, error))
        return false;
    LrnKernel *kernel = step->kernel = NEW(LrnKernel);
    kernel->staged = needs_staging(step);
    if (!kernel->staged)
        return describe(kernel, step->settings, step->outputs[0], error);
    return gpu_reserve_workspace(gpu, stream, node_tensor_count(step->node) * stage_bytes(step),
                                 error) &&
           describe(kernel, step->settings, packed_like(step->outputs[0], VALUE_FP32, NULL), error);
}

static void discard(Gpu *gpu, Step *step) {
    (void)gpu;
    LrnKernel *kernel = step->kernel;
    Error ignored; // nothing could be done about it
    if (kernel->window)
        CUDNN_OK(cudnn.DestroyLRNDescriptor(kernel->window), &ignored);
    if (kernel->layout)
        CUDNN_OK(cudnn.DestroyTensorDescriptor(kernel->layout), &ignored);
    free(kernel);
}

static bool call_cudnn(cudnnHandle_t handle, const Step *step, const View *inputs, void *output,
                       Error *error) {
    const LrnKernel *kernel = step->kernel;
    cudnnTensorDescriptor_t layout = kernel->layout;
    const float one = 1, zero = 0;
    if (step->node->op == &lrn_op)
        return CUDNN_OK(cudnn.LRNCrossChannelForward(handle, kernel->window,
                                                     CUDNN_LRN_CROSS_CHANNEL_DIM1, &one, layout,
                                                     inputs[0].data, &zero, layout, output),
                        error);
    return CUDNN_OK(cudnn.LRNCrossChannelBackward(
                        handle, kernel->window, CUDNN_LRN_CROSS_CHANNEL_DIM1, &one, layout,
                        inputs[LRN_OUTPUT].data, layout, inputs[LRN_GRADIENT].data, layout,
                        inputs[LRN_INPUT].data, &zero, layout, output),
                    error);
}

static bool launch(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    (void)gpu;
    if (!((const LrnKernel *)step->kernel)->staged)
        return call_cudnn(stream->cudnn, step, step->inputs, step->outputs[0].data, error);
    int count = step->node->input_count;
    View stages[MOST_TENSORS] = {0};
    for (int i = 0; i <= count; i++) {
        stages[i] = packed_like(step->outputs[0], VALUE_FP32,
                                (char *)stream->workspace + i * stage_bytes(step));
        if (i < count && !queue_conversion(stream->queue, stages[i], step->inputs[i], error))
            return false;
    }
    return call_cudnn(stream->cudnn, step, stages, stages[count].data, error) &&
           queue_conversion(stream->queue, step->outputs[0], stages[count], error);
}

static const char *kernel_name(const Step *step) {
    return ((const LrnKernel *)step->kernel)->staged ? "cuDNN, through fp32" : "cuDNN";
}

static bool has_cudnn(const Graph *graph, const Node *node) {
    (void)node;
    Error reason;
    if (cudnn_load(&reason))
        return true;
    if (once_set_add(graph->messages_given, cudnn_ops))
        warning("without cuDNN, [local_response_norm] is many times slower: %s", reason.message);
    return false;
}

#define LRN_FUNCTIONS                                                                              \
    .runs = has_cudnn, .prepare = prepare, .discard = discard, .launch = launch,                   \
    .kernel_name = kernel_name

const GpuOp cudnn_ops[] = {
    {.op = &lrn_op, LRN_FUNCTIONS},
    {.op = &lrn_gradient_op, LRN_FUNCTIONS},
    {0},
};
