// An inverted residual widens its tensor for a depthwise convolution, then narrows it again. Row
// by row, the wide tensors never leave the CPU's cache.
#include "base/alloc.h"
#include "ops/convolutional.h"
#include "passes/passes.h"

enum { LEAST_VALUES = 1 << 17 }; // a smaller tensor stays in the cache anyway
enum { MOST_CHAINED_WINDOW = 8 };

static const Window *window_of(const Node *node) {
    const FusedConvolution *fused = node->settings;
    bool suits = node->op == &fused_convolution_op && node->precision == PRECISION_FP32 &&
                 node->output_count == 1 && fused->window.dilation == 1;
    return suits ? &fused->window : NULL;
}

static bool is_depthwise(const Node *node) {
    const Window *window = window_of(node);
    return window && window->groups > 1 && window->groups == node->outputs[0].channels &&
           window->groups == node->inputs[CONVOLUTION_INPUT].channels &&
           window->size <= MOST_CHAINED_WINDOW;
}

static bool is_pointwise(const Node *node) {
    const Window *window = window_of(node);
    return window && window->groups == 1 && window_is_pointwise(window);
}

static int *count_uses(const Graph *graph) {
    int *uses = NEW_ARRAY(int, graph->storage_count);
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (int i = 0; i < node_tensor_count(node); i++)
            uses[node_tensor(node, i)->storage]++;
    return uses;
}

static bool has_few_pixels(const Graph *graph, const Node *node) {
    Shape shape = tensor_shape(graph, node->outputs[0]);
    return (size_t)graph->batch * shape.height * shape.width <= MOST_VECTOR_PIXELS;
}

static bool can_chain(const Graph *graph, const int *uses, const Node *first, const Node *second) {
    Tensor between = first->outputs[0];
    return !has_residual(first) && has_few_pixels(graph, first) && has_few_pixels(graph, second) &&
           same_tensor(between, second->inputs[CONVOLUTION_INPUT]) &&
           graph->storages[between.storage].kind == STORAGE_TRANSIENT &&
           uses[between.storage] == 2 && shape_size(tensor_shape(graph, between)) >= LEAST_VALUES;
}

void graph_chain_depthwise(Graph *graph) {
    int *uses = count_uses(graph);
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        if (!is_depthwise(node))
            continue;
        // A convolution between two depthwise ones joins only the first.
        if (i > 0 && is_pointwise(node - 1) && (i == 1 || !node[-2].is_chained))
            node[-1].is_chained = can_chain(graph, uses, node - 1, node);
        if (i + 1 < graph->node_count && is_pointwise(node + 1))
            node->is_chained = can_chain(graph, uses, node, node + 1);
    }
    free(uses);
}
