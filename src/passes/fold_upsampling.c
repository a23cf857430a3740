// A feature pyramid upsamples a tensor, joins it to a larger one, and mixes the two with a 1x1
// convolution. That convolution commutes with upsampling, so the small tensor's share of it is
// computed first and added as a residual. The upsampled tensor is then never written.
#include <string.h>

#include "base/alloc.h"
#include "ops/convolutional.h"
#include "ops/layers.h"
#include "ops/upsample.h"
#include "passes/passes.h"

enum { PARTS = 2 };

// The nodes that write and read a storage, as far as there are few.
typedef struct {
    Node *writers[PARTS];
    int writer_count, reader_count;
} Uses;

static Uses *find_uses(const Graph *graph) {
    Uses *uses = NEW_ARRAY(Uses, graph->storage_count);
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int i = 0; i < node->input_count; i++)
            uses[node->inputs[i].storage].reader_count++;
        for (int i = 0; i < node->output_count; i++) {
            Uses *own = &uses[node->outputs[i].storage];
            if (own->writer_count < PARTS)
                own->writers[own->writer_count] = node;
            own->writer_count++;
        }
    }
    return uses;
}

static bool is_private(const Graph *graph, const Uses *uses, Tensor tensor, int writers) {
    return graph->storages[tensor.storage].kind == STORAGE_TRANSIENT &&
           tensor_is_whole(graph, tensor) && uses[tensor.storage].reader_count == 1 &&
           uses[tensor.storage].writer_count == writers;
}

// Only these kernels upsample a residual.
static bool suits_precision(const Target *target, Precision precision) {
    return target->is_gpu ? precision == PRECISION_FP16 || precision == PRECISION_BF16
                          : precision == PRECISION_FP32;
}

static bool is_plain_pointwise(const Node *node) {
    if (node->op != &fused_convolution_op || has_residual(node))
        return false;
    const Window *window = &((const FusedConvolution *)node->settings)->window;
    return window->size == 1 && window->padding == 0 && window->groups == 1 &&
           window->stride_x * window->stride_y == 1;
}

static bool is_plain_copy(const Node *node, const Node *reader, int alignment) {
    return node->op == &copy_op && node->precision == reader->precision &&
           tensor_is_aligned(node->inputs[0], alignment);
}

static bool has_one_type(const Graph *graph, const Node *copy) {
    return graph->storages[copy->inputs[0].storage].type ==
           graph->storages[copy->outputs[0].storage].type;
}

// The node that doubles the size of what a copy reads, or NULL.
static Node *upsample_before(const Graph *graph, const Uses *uses, const Node *copy) {
    Node *node = uses[copy->inputs[0].storage].writers[0];
    if (!is_private(graph, uses, copy->inputs[0], 1) || node->op != &upsample_op)
        return NULL;
    const UpsampleSettings *settings = node->settings;
    return settings->stride == 2 && settings->scale == 1 ? node : NULL;
}

static Tensor weights_for_channels(Graph *graph, Tensor weights, Tensor part) {
    Storage all = graph->storages[weights.storage], own = all;
    own.shape.channels = own.pitch = part.channels;
    own.values = all.values ? graph_allocate(graph, storage_bytes(&own)) : NULL;
    for (size_t filter = 0; all.values && filter < (size_t)all.batch; filter++)
        memcpy(own.values + filter * part.channels,
               all.values + filter * all.shape.channels + part.first_channel,
               sizeof(float) * part.channels);
    return graph_add_storage(graph, own);
}

// The upsample node becomes the convolution of its input.
static void convolve_small_part(Graph *graph, const Node *reader, Node *upsample, Tensor part,
                                int alignment) {
    FusedConvolution *settings = graph_allocate(graph, sizeof *settings);
    *settings = *(const FusedConvolution *)reader->settings;
    settings->activation = ACTIVATION_LINEAR;
    upsample->op = &fused_convolution_op;
    upsample->settings = settings;
    Storage zeros = graph->storages[reader->inputs[CONVOLUTION_SHIFT].storage];
    zeros.values = graph_allocate(graph, storage_bytes(&zeros));
    node_add_input(upsample,
                   weights_for_channels(graph, reader->inputs[CONVOLUTION_WEIGHTS], part));
    node_add_input(upsample, reader->inputs[CONVOLUTION_SCALE]);
    node_add_input(upsample, graph_add_storage(graph, zeros));

    Storage sums = graph->storages[upsample->outputs[0].storage];
    sums.shape = (Shape){zeros.shape.channels, sums.shape.height / 2, sums.shape.width / 2};
    upsample->outputs[0] = graph_add_storage(graph, sums);
    graph->storages[upsample->outputs[0].storage].pitch = round_up(sums.shape.channels, alignment);
}

static void convolve_large_part(Graph *graph, Node *reader, const Node *copy, Tensor sums) {
    FusedConvolution *settings = graph_allocate(graph, sizeof *settings);
    *settings = *(const FusedConvolution *)reader->settings;
    settings->final_activation = settings->activation;
    settings->activation = ACTIVATION_LINEAR;
    reader->settings = settings;
    reader->inputs[CONVOLUTION_INPUT] = copy->inputs[0];
    reader->inputs[CONVOLUTION_WEIGHTS] =
        weights_for_channels(graph, reader->inputs[CONVOLUTION_WEIGHTS], copy->outputs[0]);
    node_add_input(reader, sums);
}

static void fold_into(Graph *graph, const Uses *uses, Node *reader, int alignment) {
    Tensor joined = reader->inputs[CONVOLUTION_INPUT];
    Node *const *copies = uses[joined.storage].writers;
    if (!is_private(graph, uses, joined, PARTS))
        return;
    for (int i = 0; i < PARTS; i++)
        if (!is_plain_copy(copies[i], reader, alignment) || !has_one_type(graph, copies[i]))
            return;
    for (int i = 0; i < PARTS; i++) {
        Node *upsample = upsample_before(graph, uses, copies[i]);
        if (!upsample)
            continue;
        convolve_small_part(graph, reader, upsample, copies[i]->outputs[0], alignment);
        convolve_large_part(graph, reader, copies[1 - i], upsample->outputs[0]);
        node_mark_removed(copies[0]);
        node_mark_removed(copies[1]);
        return;
    }
}

void graph_fold_upsampling(Graph *graph, const Target *target) {
    Uses *uses = find_uses(graph);
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (is_plain_pointwise(node) && suits_precision(target, node->precision))
            fold_into(graph, uses, node, target->channel_alignment);
    graph_drop_removed(graph);
    free(uses);
}
