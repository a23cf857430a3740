// SPPF pools one tensor three times in a row. As one node, a GPU keeps it in shared memory.
#include <string.h>

#include "ops/maxpool.h"
#include "passes/passes.h"

static bool keeps_size(const Graph *graph, const Node *pool) {
    return same_shape(tensor_shape(graph, pool->inputs[0]), tensor_shape(graph, pool->outputs[0]));
}

// SPP's windows of 5, 9 and 13 on one tensor give what a window of 5 gives in a row.
static bool continues(const Graph *graph, const Node *chain, const Node *next) {
    if (next->op != &maxpool_op || next->on_host || next->precision != chain->precision ||
        chain->output_count == MAX_CHAINED_POOLS)
        return false;
    PoolWindow window = *(const PoolWindow *)chain->settings;
    bool is_wider = same_tensor(next->inputs[0], chain->inputs[0]);
    if (is_wider && !(keeps_size(graph, chain) && keeps_size(graph, next) &&
                      window.size == 2 * window.offset + 1))
        return false;
    window.offset *= is_wider ? chain->output_count + 1 : 1;
    window.size = is_wider ? 2 * window.offset + 1 : window.size;
    return (is_wider || same_tensor(next->inputs[0], chain->outputs[chain->output_count - 1])) &&
           memcmp(next->settings, &window, sizeof window) == 0 && window.stride_x == 1 &&
           window.stride_y == 1;
}

void graph_chain_pools(Graph *graph) {
    Node *chain = NULL;
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (chain && continues(graph, chain, node)) {
            node_add_output(chain, node->outputs[0]);
            chain->last_layer = node->last_layer;
            node_mark_removed(node);
        } else {
            chain = node->op == &maxpool_op && !node->on_host ? node : NULL;
        }
    }
    graph_drop_removed(graph);
}
