#include "support/plan_checker.h"

#include <limits.h>

#include "support/test.h"

// precedes[b][a] says whether node a has surely finished when node b starts.
typedef bool **Precedence;

static void follow(Precedence precedes, int later, int earlier) {
    for (int i = 0; i <= earlier; i++)
        precedes[later][i] |= i == earlier || precedes[earlier][i];
}

static int previous_on_stream(const Graph *graph, int index) {
    int previous = index - 1;
    while (previous >= 0 && graph->nodes[previous].stream != graph->nodes[index].stream)
        previous--;
    return previous;
}

static Precedence find_precedence(const Graph *graph) {
    Precedence precedes = scratch(graph->node_count, sizeof *precedes);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        precedes[i] = scratch(graph->node_count, sizeof **precedes);
        assert_in_range(node->stream, 0, graph->stream_count - 1);
        follow(precedes, i, previous_on_stream(graph, i));
        for (int j = 0; j < node->wait_count; j++) {
            CHECK(node->waits[j] >= 0 && node->waits[j] < i);
            follow(precedes, i, node->waits[j]);
        }
    }
    return precedes;
}

static bool touches(const Node *node, int storage, int first_channel, int end_channel) {
    for (int i = 0; i < node_tensor_count(node); i++) {
        const Tensor *tensor = node_tensor(node, i);
        if (tensor->storage == storage && tensor->first_channel < end_channel &&
            tensor->first_channel + tensor->channels > first_channel)
            return true;
    }
    return false;
}

static bool writes_under(const Node *writer, const Node *other) {
    for (const Tensor *out = writer->outputs; out < writer->outputs + writer->output_count; out++)
        if (touches(other, out->storage, out->first_channel, out->first_channel + out->channels))
            return true;
    return false;
}

const char *find_unordered_edge(const Graph *graph) {
    Precedence precedes = find_precedence(graph);
    const Node *nodes = graph->nodes;
    for (int b = 0; b < graph->node_count; b++)
        for (int a = 0; a < b; a++)
            if (!precedes[b][a] &&
                (writes_under(&nodes[a], &nodes[b]) || writes_under(&nodes[b], &nodes[a])))
                return text_of("node %d may start before node %d ends", b, a);
    return NULL;
}

const char *find_redundant_wait(const Graph *graph) {
    Precedence precedes = find_precedence(graph);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        for (int j = 0; j < node->wait_count; j++) {
            for (int k = 0; k < node->wait_count; k++) {
                int other = k == j ? previous_on_stream(graph, i) : node->waits[k];
                if (other == node->waits[j] || (other >= 0 && precedes[other][node->waits[j]]))
                    return text_of("node %d need not wait for node %d", i, node->waits[j]);
            }
        }
    }
    return NULL;
}

static IntList users_of(const Graph *graph, int storage) {
    IntList users = {scratch(graph->node_count, sizeof(int)), 0};
    for (int i = 0; i < graph->node_count; i++)
        if (touches(&graph->nodes[i], storage, 0, INT_MAX))
            users.items[users.count++] = i;
    return users;
}

static bool all_precede(Precedence precedes, IntList earlier, IntList later) {
    for (int i = 0; i < earlier.count; i++)
        for (int j = 0; j < later.count; j++)
            if (!precedes[later.items[j]][earlier.items[i]])
                return false;
    return true;
}

static size_t end_of(const Storage *storage) {
    return storage->offset + storage_bytes(storage);
}

const char *find_shared_live_bytes(const Graph *graph) {
    Precedence precedes = find_precedence(graph);
    IntList *users = scratch(graph->storage_count, sizeof *users);
    for (int i = 0; i < graph->storage_count; i++) {
        const Storage *a = &graph->storages[i];
        if (a->kind == STORAGE_TRANSIENT)
            users[i] = users_of(graph, i);
        if (users[i].count &&
            end_of(a) > graph->arena_bytes[a->on_host ? ARENA_HOST : ARENA_DEVICE])
            return text_of("storage %d runs past its arena", i);
        for (int j = 0; j < i; j++) {
            const Storage *b = &graph->storages[j];
            if (a->on_host == b->on_host && a->offset < end_of(b) && b->offset < end_of(a) &&
                !all_precede(precedes, users[i], users[j]) &&
                !all_precede(precedes, users[j], users[i]))
                return text_of("storages %d and %d share bytes while both are live", j, i);
        }
    }
    return NULL;
}

void check_plan(const Graph *graph) {
    const char *fault = find_unordered_edge(graph);
    fault = fault ? fault : find_redundant_wait(graph);
    fault = fault ? fault : find_shared_live_bytes(graph);
    if (fault)
        FAIL_TEST("%s", fault);
}
