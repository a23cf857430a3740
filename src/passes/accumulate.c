// Adding gradients up in place, which spares a GPU some memory traffic.
#include "base/alloc.h"
#include "graph/tape.h"
#include "ops/convolutional.h"
#include "ops/layers.h"
#include "passes/passes.h"

enum { NO_NODE = -1 };

typedef struct {
    Graph *graph;
    int alignment;
    IntList *users; // by storage: the nodes that read or write it, as they were
    Tensor *homes;  // by storage: where a sum has moved to, or no channels
} Accumulator;

// Whether any node from `first` on, other than `except`, touches the tensor.
static bool is_used_from(const Accumulator *accumulator, Tensor tensor, int first, int except) {
    const IntList *users = &accumulator->users[tensor.storage];
    for (int i = users->count - 1; i >= 0 && users->items[i] >= first; i--) {
        const Node *node = &accumulator->graph->nodes[users->items[i]];
        for (int j = 0; users->items[i] != except && j < node_tensor_count(node); j++)
            if (tensors_overlap(*node_tensor(node, j), tensor))
                return true;
    }
    return false;
}

// The convolution gradient that writes the second term of a sum, if it may add to the first.
static int find_accumulating_node(const Accumulator *accumulator, int sum_index) {
    const Graph *graph = accumulator->graph;
    const Node *sum = &graph->nodes[sum_index];
    if (sum->op != &gradient_sum_op || sum->on_host)
        return NO_NODE;
    if (!tensor_is_whole(graph, sum->inputs[0]) &&
        !tensor_is_aligned(sum->inputs[0], accumulator->alignment))
        return NO_NODE;
    const IntList *users = &accumulator->users[sum->inputs[1].storage];
    int index = users->items[0];
    const Node *writer = &graph->nodes[index];
    bool fits = users->count == 2 && writer->op == &convolution_input_gradient_op &&
                same_tensor(writer->outputs[0], sum->inputs[1]);
    return fits && !is_used_from(accumulator, sum->inputs[0], index, sum_index) ? index : NO_NODE;
}

static Tensor at_home(const Accumulator *accumulator, Tensor tensor) {
    Tensor home = accumulator->homes[tensor.storage];
    return home.channels ? tensor_slice(home, tensor.first_channel, tensor.channels) : tensor;
}

void graph_accumulate_in_place(Graph *graph, const Target *target) {
    Accumulator accumulator = {graph, target->channel_alignment,
                               NEW_ARRAY(IntList, graph->storage_count),
                               NEW_ARRAY(Tensor, graph->storage_count)};
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < node_tensor_count(&graph->nodes[i]); j++) {
            IntList *users = &accumulator.users[node_tensor(&graph->nodes[i], j)->storage];
            APPEND(users->items, users->count, i);
        }
    }
    for (int i = 0; i < graph->node_count; i++) {
        int writer = find_accumulating_node(&accumulator, i);
        if (writer == NO_NODE)
            continue;
        Node *sum = &graph->nodes[i];
        accumulator.homes[sum->outputs[0].storage] = at_home(&accumulator, sum->inputs[0]);
        graph->nodes[writer].outputs[0] = sum->inputs[0];
        node_add_input(&graph->nodes[writer], sum->inputs[0]);
        sum->op = NULL;
    }
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int j = 0; j < node_tensor_count(node); j++)
            *node_tensor(node, j) = at_home(&accumulator, *node_tensor(node, j));
        if (!node->op)
            node_mark_removed(node);
    }
    graph_drop_removed(graph);
    for (int i = 0; i < graph->storage_count; i++)
        free(accumulator.users[i].items);
    free(accumulator.users);
    free(accumulator.homes);
}
