#include "base/alloc.h"
#include "graph/order.h"
#include "graph/passes.h"

enum { STORAGE_ALIGNMENT = 256 };

typedef struct {
    Storage *storage;
    size_t bytes;
    Clock last_uses;    // its last user on each stream
    Clock before_first; // what has finished before any of its users starts
} Lifetime;

static void add_use(Lifetime *lifetime, Storage *storage, int node, int stream,
                    const Clock *start) {
    if (!lifetime->storage)
        *lifetime = (Lifetime){storage, round_up_size(storage_bytes(storage), STORAGE_ALIGNMENT),
                               clock_at_start(), *start};
    lifetime->last_uses.finished[stream] = node;
    for (int i = 0; i < MAX_STREAMS; i++)
        lifetime->before_first.finished[i] =
            min_int(lifetime->before_first.finished[i], start->finished[i]);
}

// Indexed by storage. Those that no arena holds have no bytes.
static Lifetime *find_lifetimes(Graph *graph) {
    Lifetime *lifetimes = NEW_ARRAY(Lifetime, graph->storage_count);
    Clock *starts = graph_start_clocks(graph);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        for (int j = 0; j < node_tensor_count(node); j++) {
            int storage = node_tensor(node, j)->storage;
            if (graph->storages[storage].kind == STORAGE_TRANSIENT)
                add_use(&lifetimes[storage], &graph->storages[storage], i, node->stream,
                        &starts[i]);
        }
    }
    free(starts);
    return lifetimes;
}

static bool ends_before(const Lifetime *a, const Lifetime *b) {
    int late = 0;
    for (int i = 0; i < MAX_STREAMS; i++)
        late |= a->last_uses.finished[i] > b->before_first.finished[i];
    return !late;
}

static int largest_first(const void *left, const void *right) {
    const Lifetime *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->storage > b->storage) - (a->storage < b->storage);
}

// `placed` is in order of offset.
static size_t lowest_free_offset(const Lifetime *lifetime, const Lifetime *const *placed,
                                 int count) {
    size_t offset = 0;
    for (int i = 0; i < count && placed[i]->storage->offset < offset + lifetime->bytes; i++) {
        const Lifetime *other = placed[i];
        if (other->storage->on_host == lifetime->storage->on_host &&
            !ends_before(other, lifetime) && !ends_before(lifetime, other))
            offset = max_size(offset, other->storage->offset + other->bytes);
    }
    return offset;
}

void graph_plan_memory(Graph *graph) {
    Lifetime *lifetimes = find_lifetimes(graph);
    qsort(lifetimes, (size_t)graph->storage_count, sizeof *lifetimes, largest_first);
    const Lifetime **placed = NEW_ARRAY(const Lifetime *, graph->storage_count);
    graph->arena_bytes[ARENA_DEVICE] = graph->arena_bytes[ARENA_HOST] = 0;
    for (int i = 0; i < graph->storage_count && lifetimes[i].bytes; i++) {
        Storage *storage = lifetimes[i].storage;
        storage->offset = lowest_free_offset(&lifetimes[i], placed, i);
        size_t *arena = &graph->arena_bytes[storage->on_host ? ARENA_HOST : ARENA_DEVICE];
        *arena = max_size(*arena, storage->offset + lifetimes[i].bytes);
        int slot = i;
        for (; slot > 0 && placed[slot - 1]->storage->offset > storage->offset; slot--)
            placed[slot] = placed[slot - 1];
        placed[slot] = &lifetimes[i];
    }
    free(placed);
    free(lifetimes);
}

size_t graph_memory_bytes(const Graph *graph) {
    bool *counted = NEW_ARRAY(bool, graph->storage_count);
    size_t bytes = graph->arena_bytes[ARENA_DEVICE];
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        for (int j = 0; !node->on_host && j < node_tensor_count(node); j++) {
            int index = node_tensor(node, j)->storage;
            Storage storage = graph->storages[index];
            if (storage.kind == STORAGE_CONSTANT) // a kernel packs it in the type of its output
                storage.type = graph->storages[node->outputs[0].storage].type;
            if (storage.kind != STORAGE_TRANSIENT && !storage.on_host && !counted[index])
                bytes += storage_bytes(&storage);
            counted[index] = true;
        }
    }
    free(counted);
    return bytes;
}
