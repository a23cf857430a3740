#include "base/alloc.h"
#include "ops/layers.h"
#include "passes/passes.h"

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

static int *find_last_writers(const Graph *graph) {
    int *writers = NEW_ARRAY(int, graph->storage_count);
    for (int i = 0; i < graph->node_count; i++)
        for (int j = 0; j < graph->nodes[i].output_count; j++)
            writers[graph->nodes[i].outputs[j].storage] = i;
    return writers;
}

// The slice that a copy's whole storage would be if it lay where the copy reads, or no channels.
static Tensor slice_around_source(const Graph *graph, const Node *copy, int alignment) {
    Tensor from = copy->inputs[0], to = copy->outputs[0];
    const Storage *source = &graph->storages[from.storage];
    Tensor whole = {to.storage, 0, graph->storages[to.storage].shape.channels};
    Tensor slice = tensor_slice(from, -to.first_channel, whole.channels);
    bool fits =
        slice.first_channel >= 0 && slice.first_channel + slice.channels <= source->shape.channels;
    return fits && source->kind == STORAGE_TRANSIENT && can_move(graph, whole, slice, alignment)
               ? slice
               : (Tensor){0};
}

// A concatenation of slices that lie side by side already, and stay as they are, needs no copies.
// That is the gradient of a tensor whose halves had different readers.
static void elide_rejoinings(Graph *graph, Tensor *homes, int alignment) {
    int *last_writers = find_last_writers(graph);
    bool *written = NEW_ARRAY(bool, graph->storage_count);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        bool reads_final = node->op == &copy_op && last_writers[node->inputs[0].storage] < i;
        Tensor slice = reads_final ? slice_around_source(graph, node, alignment) : (Tensor){0};
        for (int j = 0; j < node->output_count; j++) {
            int to = node->outputs[j].storage;
            homes[to] = !written[to] || same_tensor(homes[to], slice) ? slice : (Tensor){0};
            written[to] = true;
        }
    }
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->op == &copy_op && homes[node->outputs[0].storage].channels)
            node_mark_removed(node);
    free(written);
    free(last_writers);
}

void graph_elide_copies(Graph *graph, const Target *target) {
    Tensor *homes = NEW_ARRAY(Tensor, graph->storage_count);
    bool *rewritten = find_rewritten(graph);
    if (graph->training)
        elide_rejoinings(graph, homes, target->channel_alignment);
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
