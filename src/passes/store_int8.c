// Copies, max pools and upsampling pass bytes on as they are, so the storages that they link share
// one range: the union of their readers' ranges. Nothing is ever converted in a step of its own. A
// convolution reads whichever type its input has, and quantises as it writes.
#include "base/alloc.h"
#include "ops/convolutional.h"
#include "ops/layers.h"
#include "ops/maxpool.h"
#include "ops/upsample.h"
#include "passes/passes.h"

enum { VECTOR_BYTES = 16 };

// Of one storage. The first two are parents in disjoint sets, whose roots hold the rest.
typedef struct {
    int same_range, same_type;
    Interval range;
    bool needs_fp16;
    Tensor calibrated; // the part that a convolution with a range read last; not kept in the root
} Entry;

static int range_root(Entry *entries, int storage) {
    while (entries[storage].same_range != storage)
        storage = entries[storage].same_range = entries[entries[storage].same_range].same_range;
    return storage;
}

static int type_root(Entry *entries, int storage) {
    while (entries[storage].same_type != storage)
        storage = entries[storage].same_type = entries[entries[storage].same_type].same_type;
    return storage;
}

static void share_type(Entry *entries, Tensor a, Tensor b) {
    int root = type_root(entries, b.storage);
    entries[type_root(entries, a.storage)].same_type = root;
}

static void share_range(Entry *entries, Tensor a, Tensor b) {
    int root = range_root(entries, b.storage);
    entries[range_root(entries, a.storage)].same_range = root;
    share_type(entries, a, b);
}

static void widen(Interval *range, Interval other) {
    *range = (Interval){fminf(range->low, other.low), fmaxf(range->high, other.high)};
}

static bool contains(Tensor outer, Tensor inner) {
    return outer.first_channel <= inner.first_channel &&
           inner.first_channel + inner.channels <= outer.first_channel + outer.channels;
}

static bool passes_bytes_on(const Node *node) {
    const UpsampleSettings *upsample = node->op == &upsample_op ? node->settings : NULL;
    return node->op == &copy_op || node->op == &maxpool_op ||
           (upsample && upsample->stride > 0 && upsample->scale == 1);
}

// A residual that no convolution reads has no range of its own. In fp16 it can still be added to an
// int8 output, if no activation comes first.
static void constrain_convolution(Entry *entries, const Node *node) {
    const FusedConvolution *settings = node->settings;
    Entry *input = &entries[node->inputs[CONVOLUTION_INPUT].storage];
    if (settings->operands == PRECISION_INT8) {
        widen(&input->range, settings->input_range);
        input->calibrated = node->inputs[CONVOLUTION_INPUT];
    } else {
        input->needs_fp16 = true;
    }
    share_type(entries, node->outputs[0], node->outputs[node->output_count - 1]);
    if (!has_residual(node))
        return;
    Tensor residual = node->inputs[CONVOLUTION_RESIDUAL];
    bool is_calibrated = contains(entries[residual.storage].calibrated, residual);
    entries[residual.storage].needs_fp16 |= !is_calibrated;
    if (is_calibrated || settings->activation != ACTIVATION_LINEAR)
        share_type(entries, residual, node->outputs[0]);
}

static void constrain(Entry *entries, const Graph *graph, const Target *target, const Node *node) {
    bool is_fp16 = !node->on_host && node->precision == PRECISION_FP16;
    bool links = is_fp16 && passes_bytes_on(node);
    bool convolves =
        is_fp16 && node->op == &fused_convolution_op && target->takes_int8(graph, node);
    for (int i = 0; i < node_tensor_count(node); i++) {
        Tensor tensor = *node_tensor(node, i);
        entries[tensor.storage].needs_fp16 |=
            !(links || convolves) || !tensor_is_aligned(tensor, VECTOR_BYTES);
        if (links)
            share_range(entries, tensor, node->inputs[0]);
    }
    if (convolves)
        constrain_convolution(entries, node);
}

static void choose_types(Graph *graph, Entry *entries) {
    for (int i = 0; i < graph->storage_count; i++)
        widen(&entries[range_root(entries, i)].range, entries[i].range);
    for (int i = 0; i < graph->storage_count; i++) {
        const Storage *storage = &graph->storages[i];
        entries[type_root(entries, i)].needs_fp16 |=
            entries[i].needs_fp16 || storage->kind != STORAGE_TRANSIENT ||
            storage->type != VALUE_FP16 || storage->pitch % VECTOR_BYTES ||
            !interval_is_set(entries[range_root(entries, i)].range);
    }
    for (int i = 0; i < graph->storage_count; i++)
        if (!entries[type_root(entries, i)].needs_fp16)
            graph->storages[i].type = VALUE_INT8;
}

static Quantiser quantiser_of(Entry *entries, Tensor tensor) {
    return quantiser_for_range(entries[range_root(entries, tensor.storage)].range);
}

static void settle_convolution(Graph *graph, Entry *entries, Node *node) {
    Int8Tensors *int8 = graph_allocate(graph, sizeof *int8);
    int8->input = quantiser_of(entries, node->inputs[CONVOLUTION_INPUT]);
    for (int i = 0; i < node->output_count; i++)
        int8->outputs[i] = quantiser_of(entries, node->outputs[i]);
    if (has_residual(node))
        int8->residual = quantiser_of(entries, node->inputs[CONVOLUTION_RESIDUAL]);
    FusedConvolution *settings = graph_allocate(graph, sizeof *settings);
    *settings = *(const FusedConvolution *)node->settings;
    settings->operands = node->precision == PRECISION_INT8 ? PRECISION_INT8 : PRECISION_AUTO;
    settings->int8 = int8;
    node->settings = settings;
}

void graph_store_int8(Graph *graph, const Target *target) {
    Entry *entries = NEW_ARRAY(Entry, graph->storage_count);
    for (int i = 0; i < graph->storage_count; i++)
        entries[i].same_range = entries[i].same_type = i;
    for (int i = 0; i < graph->node_count; i++)
        constrain(entries, graph, target, &graph->nodes[i]);
    choose_types(graph, entries);
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->input_count && graph->storages[node->inputs[0].storage].type == VALUE_INT8)
            node->precision = PRECISION_INT8;
        if (node->op == &fused_convolution_op)
            settle_convolution(graph, entries, node);
    }
    free(entries);
}
