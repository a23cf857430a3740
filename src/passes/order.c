#include "passes/order.h"

#include "base/alloc.h"

typedef struct {
    int node;
    Tensor tensor;
} Access;

typedef struct {
    Access *items;
    int count;
} Accesses;

static void add_edges(IntList *edges, const Accesses *earlier, Tensor tensor) {
    for (int i = 0; i < earlier->count; i++)
        if (tensors_overlap(earlier->items[i].tensor, tensor))
            APPEND(edges->items, edges->count, earlier->items[i].node);
}

IntList *graph_find_edges(const Graph *graph) {
    IntList *edges = NEW_ARRAY(IntList, graph->node_count);
    Accesses *reads = NEW_ARRAY(Accesses, graph->storage_count);
    Accesses *writes = NEW_ARRAY(Accesses, graph->storage_count);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        for (int j = 0; j < node_tensor_count(node); j++) {
            Tensor tensor = *node_tensor(node, j);
            add_edges(&edges[i], &writes[tensor.storage], tensor);
            if (j >= node->input_count)
                add_edges(&edges[i], &reads[tensor.storage], tensor);
        }
        for (int j = 0; j < node_tensor_count(node); j++) {
            Tensor tensor = *node_tensor(node, j);
            Accesses *list = &(j < node->input_count ? reads : writes)[tensor.storage];
            APPEND(list->items, list->count, (Access){i, tensor});
        }
    }
    for (int i = 0; i < graph->storage_count; i++) {
        free(reads[i].items);
        free(writes[i].items);
    }
    free(reads);
    free(writes);
    return edges;
}

void graph_free_edges(const Graph *graph, IntList *edges) {
    for (int i = 0; i < graph->node_count; i++)
        free(edges[i].items);
    free(edges);
}

Clock clock_at_start(void) {
    Clock clock;
    for (int stream = 0; stream < MAX_STREAMS; stream++)
        clock.finished[stream] = -1;
    return clock;
}

void clock_include(Clock *clock, const Graph *graph, int node, const Clock *its_start) {
    for (int stream = 0; stream < MAX_STREAMS; stream++)
        clock->finished[stream] = max_int(clock->finished[stream], its_start->finished[stream]);
    int *own = &clock->finished[graph->nodes[node].stream];
    *own = max_int(*own, node);
}

Clock *graph_start_clocks(const Graph *graph) {
    Clock *clocks = NEW_ARRAY(Clock, graph->node_count), tails = clock_at_start();
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        clocks[i] = clock_at_start();
        int previous = tails.finished[node->stream];
        if (previous >= 0)
            clock_include(&clocks[i], graph, previous, &clocks[previous]);
        for (int j = 0; j < node->wait_count; j++)
            clock_include(&clocks[i], graph, node->waits[j], &clocks[node->waits[j]]);
        tails.finished[node->stream] = i;
    }
    return clocks;
}
