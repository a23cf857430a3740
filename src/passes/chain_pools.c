// SPPF pools one tensor three times in a row. As one node, a GPU keeps it in shared memory.
#include <string.h>

#include "ops/maxpool.h"
#include "passes/passes.h"

static bool continues(const Node *chain, const Node *next) {
    const PoolWindow *window = chain->settings;
    return next->op == &maxpool_op && !next->on_host && next->precision == chain->precision &&
           chain->output_count < MAX_CHAINED_POOLS &&
           same_tensor(next->inputs[0], chain->outputs[chain->output_count - 1]) &&
           memcmp(next->settings, window, sizeof *window) == 0 && window->stride_x == 1 &&
           window->stride_y == 1;
}

void graph_chain_pools(Graph *graph) {
    Node *chain = NULL;
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (chain && continues(chain, node)) {
            node_add_output(chain, node->outputs[0]);
            chain->last_layer = node->last_layer;
            node_mark_removed(node);
        } else {
            chain = node->op == &maxpool_op && !node->on_host ? node : NULL;
        }
    }
    graph_drop_removed(graph);
}
