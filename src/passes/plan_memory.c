#include "base/alloc.h"
#include "passes/order.h"
#include "passes/passes.h"

// Packing compares each tensor with all that were placed before it. To keep that linear, a very
// long graph is packed a stretch at a time, and forgets the tensors that have ended in between.
enum { STORAGE_ALIGNMENT = 256, STRETCH_TENSORS = 2048 };

typedef struct {
    Storage *storage;
    size_t bytes;
    int first_user;
    Clock last_uses;    // its last user on each stream
    Clock before_first; // what has finished before any of its users starts
} Lifetime;

static void keep_common(Clock *clock, const Clock *other) {
    for (int i = 0; i < MAX_STREAMS; i++)
        clock->finished[i] = min_int(clock->finished[i], other->finished[i]);
}

static void add_use(Lifetime *lifetime, Storage *storage, int node, int stream,
                    const Clock *start) {
    if (!lifetime->storage)
        *lifetime = (Lifetime){storage, round_up_size(storage_bytes(storage), STORAGE_ALIGNMENT),
                               node, clock_at_start(), *start};
    lifetime->last_uses.finished[stream] = node;
    keep_common(&lifetime->before_first, start);
}

static int earliest_first(const void *left, const void *right) {
    return ((const Lifetime *)left)->first_user - ((const Lifetime *)right)->first_user;
}

// Of the storages that an arena holds, in the order of their first use.
static Lifetime *find_lifetimes(Graph *graph, int *count) {
    Lifetime *lifetimes = NEW_ARRAY(Lifetime, graph->storage_count);
    Clock *starts = graph_start_clocks(graph);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        int last = i; // chained nodes run together
        while (graph->nodes[last].is_chained || graph->nodes[last].may_run_next)
            last++;
        for (int j = 0; j < node_tensor_count(node); j++) {
            int storage = node_tensor(node, j)->storage;
            if (graph->storages[storage].kind == STORAGE_TRANSIENT)
                add_use(&lifetimes[storage], &graph->storages[storage], last, node->stream,
                        &starts[i]);
        }
    }
    free(starts);
    *count = 0;
    for (int i = 0; i < graph->storage_count; i++)
        if (lifetimes[i].storage)
            lifetimes[(*count)++] = lifetimes[i];
    qsort(lifetimes, (size_t)*count, sizeof *lifetimes, earliest_first);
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

static void place(Graph *graph, const Lifetime *lifetime, const Lifetime **placed, int count) {
    Storage *storage = lifetime->storage;
    storage->offset = lowest_free_offset(lifetime, placed, count);
    size_t *arena = &graph->arena_bytes[storage->on_host ? ARENA_HOST : ARENA_DEVICE];
    *arena = max_size(*arena, storage->offset + lifetime->bytes);
    int slot = count;
    for (; slot > 0 && placed[slot - 1]->storage->offset > storage->offset; slot--)
        placed[slot] = placed[slot - 1];
    placed[slot] = lifetime;
}

// Keeps in `placed` those that may meet one of `later`, and returns how many that is.
static int forget_ended(const Lifetime **placed, int count, const Lifetime *later,
                        int later_count) {
    Lifetime future = later[0];
    for (int i = 1; i < later_count; i++)
        keep_common(&future.before_first, &later[i].before_first);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!ends_before(placed[i], &future))
            placed[kept++] = placed[i];
    return kept;
}

void graph_plan_memory(Graph *graph) {
    int count, placed_count = 0;
    Lifetime *lifetimes = find_lifetimes(graph, &count);
    const Lifetime **placed = NEW_ARRAY(const Lifetime *, count);
    graph->arena_bytes[ARENA_DEVICE] = graph->arena_bytes[ARENA_HOST] = 0;
    for (int i = 0; i < count; i++) {
        if (i % STRETCH_TENSORS == 0) {
            placed_count = forget_ended(placed, placed_count, &lifetimes[i], count - i);
            qsort(&lifetimes[i], (size_t)min_int(STRETCH_TENSORS, count - i), sizeof *lifetimes,
                  largest_first);
        }
        place(graph, &lifetimes[i], placed, placed_count++);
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
            if (storage.kind == STORAGE_CONSTANT) // a kernel packs it in the type of its input
                storage.type = graph->storages[node->inputs[0].storage].type;
            if (storage.kind != STORAGE_TRANSIENT && !storage.on_host && !counted[index])
                bytes += storage_bytes(&storage);
            counted[index] = true;
        }
    }
    free(counted);
    return bytes;
}
