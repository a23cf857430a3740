// The GPU ops of the layers that Darknet's YOLO networks do without.
#include "layers/kernels.h"
#include "layers/library_ops.h"
#include "ops/attention.h"
#include "ops/connected.h"
#include "ops/crop.h"
#include "ops/deconvolutional.h"
#include "ops/implicit.h"
#include "ops/local_avgpool.h"
#include "ops/lrn.h"
#include "ops/region_loss.h"
#include "ops/reorg.h"
#include "ops/shortcut.h"
#include "ops/softmax.h"

static bool has_few_inputs(const Graph *graph, const Node *node) {
    (void)graph;
    return node->input_count <= MAX_ELEMENT_INPUTS;
}

static bool reserve_partial_sums(Gpu *gpu, Program *program, Step *step, Error *error) {
    (void)program;
    int count = step->node->op->is_loss ? LOSS_PARTIAL_SUMS
                                        : step->outputs[0].batch * step->inputs[0].channels;
    return gpu_reserve_workspace(gpu, step->node->stream, sizeof(float) * count, error);
}

static bool launch_sums(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    (void)gpu;
    const Op *op = step->node->op;
    cudaError_t (*launch_sum)(Queue, const Step *, float *) =
        op == &cost_loss_op      ? launch_cost_loss
        : op == &region_loss_op  ? launch_region_loss
        : op == &softmax_loss_op ? launch_softmax_loss
                                 : launch_shortcut_weight_gradient;
    return CUDA_OK(launch_sum(stream->queue, step, stream->workspace), error);
}

static bool attend(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    return CUDA_OK(
        launch_attention(stream->queue, step, has_features(&gpu->capabilities, FEATURE_MMA)),
        error);
}

#define IN_TWO_STAGES .prepare = reserve_partial_sums, .launch = launch_sums
#define ON_LIBRARY(name)                                                                           \
    .prepare = name##_prepare, .discard = name##_discard, .launch = name##_launch,                 \
    .kernel_name = name##_kernel_name

const GpuOp layer_ops[] = {
    {.op = &attention_op, .launch = attend},
    {.op = &col2im_op, .kernel = launch_col2im},
    {.op = &connected_op, ON_LIBRARY(connected)},
    {.op = &connected_input_gradient_op, ON_LIBRARY(connected)},
    {.op = &connected_weight_gradient_op, ON_LIBRARY(connected)},
    {.op = &cost_loss_op, IN_TWO_STAGES},
    {.op = &crop_op, .kernel = launch_crop},
    {.op = &depth_maxpool_op, .kernel = launch_depth_maxpool},
    {.op = &depth_maxpool_gradient_op, .kernel = launch_depth_maxpool_gradient},
    {.op = &head_output_op, .kernel = launch_head_output},
    {.op = &im2col_op, .kernel = launch_im2col},
    {.op = &implicit_op, .kernel = launch_implicit},
    {.op = &implicit_gradient_op, .kernel = launch_implicit_gradient},
    {.op = &local_avgpool_gradient_op, .kernel = launch_local_avgpool_gradient},
    {.op = &normalization_op, .kernel = launch_normalization},
    {.op = &normalization_gradient_op, .kernel = launch_normalization_gradient},
    {.op = &random_crop_op, .kernel = launch_random_crop},
    {.op = &random_crop_gradient_op, .kernel = launch_random_crop_gradient},
    {.op = &region_loss_op, IN_TWO_STAGES},
    {.op = &reorg_op, .kernel = launch_reorg},
    {.op = &reshape_op, .kernel = launch_reshape},
    {.op = &scored_softmax_op, .kernel = launch_softmax},
    {.op = &shortcut_weight_gradient_op, .runs = has_few_inputs, IN_TWO_STAGES},
    {.op = &softmax_op, .kernel = launch_softmax},
    {.op = &softmax_gradient_op, .kernel = launch_softmax_gradient},
    {.op = &softmax_loss_op, IN_TWO_STAGES},
    {.op = &term_gradient_op, .kernel = launch_term_gradient},
    {.op = &weighted_sum_op, .runs = has_few_inputs, .kernel = launch_weighted_sum},
    {0},
};
