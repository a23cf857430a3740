#include "base/alloc.h"
#include "graph/passes.h"
#include "ops/layers.h"

// `homes` has, for each storage, the slice of another that it has moved into, or no channels.
static Tensor resolve(const Tensor *homes, Tensor tensor) {
    while (homes[tensor.storage].channels) {
        tensor.first_channel += homes[tensor.storage].first_channel;
        tensor.storage = homes[tensor.storage].storage;
    }
    return tensor;
}

static bool can_move(const Graph *graph, Tensor from, Tensor to, int alignment) {
    const Storage *source = &graph->storages[from.storage], *home = &graph->storages[to.storage];
    return source->kind == STORAGE_TRANSIENT && tensor_is_whole(graph, from) &&
           tensor_is_aligned(to, alignment) && source->type == home->type &&
           source->on_host == home->on_host;
}

// Moving is safe when nothing writes either side after the copy, and the copy alone writes its
// slice.
static bool *find_rewritten(const Graph *graph) {
    bool *touched = NEW_ARRAY(bool, graph->storage_count);
    bool *rewritten = NEW_ARRAY(bool, graph->storage_count);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        for (int j = 0; j < node->input_count; j++)
            touched[node->inputs[j].storage] = true;
        for (int j = 0; j < node->output_count; j++)
            rewritten[node->outputs[j].storage] |= touched[node->outputs[j].storage];
    }
    free(touched);
    return rewritten;
}

void graph_elide_copies(Graph *graph, const Target *target) {
    Tensor *homes = NEW_ARRAY(Tensor, graph->storage_count);
    bool *rewritten = find_rewritten(graph);
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        if (node->op != &copy_op)
            continue;
        Tensor from = node->inputs[0], to = node->outputs[0];
        if (homes[from.storage].channels || rewritten[from.storage] || rewritten[to.storage] ||
            !can_move(graph, from, to, target->channel_alignment))
            continue;
        homes[from.storage] = to;
        node_mark_removed(node);
    }
    graph_drop_removed(graph);
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < node_tensor_count(&graph->nodes[i]); j++) {
            Tensor *tensor = node_tensor(&graph->nodes[i], j);
            *tensor = resolve(homes, *tensor);
        }
    }
    free(rewritten);
    free(homes);
}
