// Every CSP block opens with two convolutions of one tensor. Merged, they read it once.
#include <string.h>

#include "ops/convolutional.h"
#include "passes/passes.h"

// Siblings stand close together in a cfg; a bound keeps the pass linear.
enum { SEARCH_DISTANCE = 8 };

bool can_have_two_outputs(const Node *node) {
    if (node->op != &fused_convolution_op || node->output_count > 1 || has_residual(node))
        return false;
    const Window *window = &((const FusedConvolution *)node->settings)->window;
    return (node->precision == PRECISION_FP16 || node->precision == PRECISION_BF16) &&
           window->groups == 1 && node->outputs[0].channels % MERGED_FILTER_MULTIPLE == 0;
}

static bool are_siblings(const Node *a, const Node *b) {
    return can_have_two_outputs(b) && same_tensor(a->inputs[0], b->inputs[0]) &&
           memcmp(a->settings, b->settings, sizeof(FusedConvolution)) == 0;
}

static Tensor join_constants(Graph *graph, Tensor first, Tensor second, bool along_batch) {
    Storage a = graph->storages[first.storage], b = graph->storages[second.storage], joined = a;
    if (along_batch)
        joined.batch += b.batch;
    else
        joined.shape.channels += b.shape.channels;
    if (a.values && b.values) {
        joined.values = graph_allocate(graph, storage_bytes(&a) + storage_bytes(&b));
        memcpy(joined.values, a.values, storage_bytes(&a));
        memcpy((char *)joined.values + storage_bytes(&a), b.values, storage_bytes(&b));
    }
    return graph_add_storage(graph, joined);
}

static void merge(Graph *graph, Node *first, Node *second) {
    for (int i = CONVOLUTION_WEIGHTS; i <= CONVOLUTION_SHIFT; i++)
        first->inputs[i] =
            join_constants(graph, first->inputs[i], second->inputs[i], i == CONVOLUTION_WEIGHTS);
    node_add_output(first, second->outputs[0]);
    first->last_layer = second->last_layer;
    node_mark_removed(second);
}

void graph_merge_siblings(Graph *graph) {
    for (int i = 0; i < graph->node_count; i++) {
        Node *first = &graph->nodes[i];
        int end = min_int(graph->node_count, i + 1 + SEARCH_DISTANCE);
        for (int j = i + 1; j < end && can_have_two_outputs(first); j++)
            if (are_siblings(first, &graph->nodes[j]))
                merge(graph, first, &graph->nodes[j]);
    }
    graph_drop_removed(graph);
}
