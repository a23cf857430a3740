#include <string.h>

#include "base/alloc.h"
#include "ops/convolutional.h"
#include "passes/passes.h"

// Plain C reads the weights as they are.
static void run_pack_weights(const Step *step) {
    (void)step;
}

const Op pack_weights_op = {.name = "pack weights", .run = run_pack_weights};

void graph_pack_weights(Graph *graph) {
    Node packing = {.op = &pack_weights_op, .precision = PRECISION_FP32};
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->op != &convolution_op || node->on_host)
            continue;
        packing.origin = packing.origin ? packing.origin : node->origin;
        node_add_input(&packing, node->inputs[CONVOLUTION_WEIGHTS]);
        node_add_output(&packing, node->inputs[CONVOLUTION_WEIGHTS]);
    }
    if (!packing.origin)
        return;
    APPEND(graph->nodes, graph->node_count, packing);
    memmove(graph->nodes + 1, graph->nodes, sizeof packing * (graph->node_count - 1));
    graph->nodes[0] = packing;
}
