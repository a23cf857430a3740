#include "ops/convolutional.h"
#include "passes/passes.h"

// With less, a convolution's time goes into memory and not into products. That includes the first
// one, whose input is the picture.
enum { LEAST_CHANNELS = 8, LEAST_DEPTH = 32 };
enum { MOST_DEPTH = 1 << 16 }; // so many products of bytes fit 32 bits

bool can_round_operands(const Graph *graph, const Node *node) {
    if (node->op != &fused_convolution_op && node->op != &convolution_op)
        return false;
    const Window *window = node->op == &convolution_op
                               ? node->settings
                               : &((const FusedConvolution *)node->settings)->window;
    Shape filter = tensor_shape(graph, node->inputs[CONVOLUTION_WEIGHTS]);
    return window->groups == 1 && window->dilation == 1 && filter.channels >= LEAST_CHANNELS &&
           shape_size(filter) >= LEAST_DEPTH && shape_size(filter) <= MOST_DEPTH;
}

bool rounds_operands_to(const Graph *graph, const Node *node, Precision precision) {
    const Origin *origin = node->origin;
    return can_round_operands(graph, node) &&
           (!origin->precision || origin->precision == precision) &&
           (precision != PRECISION_INT8 || interval_is_set(origin->int8_range));
}

// On the CPU, a narrow 1x1 convolution gains more from being chained to the depthwise one before
// it.
static bool is_better_chained(const Graph *graph, const Node *node) {
    enum { MOST_FILTERS = 16 };
    if (node == graph->nodes || node[-1].op != &fused_convolution_op)
        return false;
    const FusedConvolution *before = node[-1].settings, *own = node->settings;
    return node->precision == PRECISION_FP32 && window_is_pointwise(&own->window) &&
           node->outputs->channels <= MOST_FILTERS &&
           before->window.groups == node->inputs[CONVOLUTION_INPUT].channels;
}

bool graph_round_operands(Graph *graph, Precision precision, Error *error) {
    bool has_ranges = false, needs_ranges = false;
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->op != &fused_convolution_op || !can_round_operands(graph, node))
            continue;
        needs_ranges = precision == PRECISION_INT8;
        has_ranges |= interval_is_set(node->origin->int8_range);
        if (node->on_host || !rounds_operands_to(graph, node, precision) ||
            is_better_chained(graph, node))
            continue;
        FusedConvolution *settings = graph_allocate(graph, sizeof *settings);
        *settings = *(const FusedConvolution *)node->settings;
        settings->operands = precision;
        if (node->precision == PRECISION_FP32)
            node->precision = precision;
        settings->input_range = node->origin->int8_range;
        node->settings = settings;
    }
    return has_ranges || !needs_ranges ||
           FAIL_AS(error, ERROR_USAGE,
                   "%s has no int8 calibration; add --calibrate PICTURES, or save one with nn "
                   "export --calibrate",
                   graph->name);
}
