#include <math.h>

#include "base/alloc.h"
#include "ops/flops.h"
#include "passes/order.h"
#include "passes/passes.h"

enum { AUTOMATIC_STREAM_LIMIT = 8, TRAINING_STREAM_LIMIT = 3, NO_NODE = -1 };

// In training no stream falls more than twice this many nodes behind. Nothing else waits for a
// weight gradient, so the memory of what it reads could not be used again.
enum { TRAINING_LAG = 8 };

// A rough GPU. Only the ratios matter: they decide which branch is the critical one.
#define LAUNCH_SECONDS 3e-6
#define FLOPS_PER_SECOND 4e14
#define BYTES_PER_SECOND 2e12

typedef struct {
    Graph *graph;
    int stream_limit;
    IntList *edges;
    Clock *starts;
    int tails[MAX_STREAMS]; // the last node on each stream
    int *successors;        // each node's successor with the most work after it
    double *finish_times;
} Scheduler;

static double node_seconds(const Graph *graph, const Node *node) {
    return LAUNCH_SECONDS + fmax(node_flops(graph, node) / FLOPS_PER_SECOND,
                                 node_bytes(graph, node) / BYTES_PER_SECOND);
}

static int *find_successors(const Graph *graph, const IntList *edges) {
    int *successors = NEW_ARRAY(int, graph->node_count);
    double *remaining = NEW_ARRAY(double, graph->node_count);
    for (int i = 0; i < graph->node_count; i++)
        successors[i] = NO_NODE;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        remaining[i] += node_seconds(graph, &graph->nodes[i]);
        for (int j = 0; j < edges[i].count; j++) {
            int before = edges[i].items[j];
            if (remaining[i] >= remaining[before]) {
                remaining[before] = remaining[i];
                successors[before] = i;
            }
        }
    }
    free(remaining);
    return successors;
}

static Clock clock_after(const Scheduler *scheduler, const IntList *nodes) {
    Clock clock = clock_at_start();
    for (int i = 0; i < nodes->count; i++)
        clock_include(&clock, scheduler->graph, nodes->items[i],
                      &scheduler->starts[nodes->items[i]]);
    return clock;
}

// A node continues the stream of the predecessor whose main successor it is, so the critical path
// never changes streams. Failing that it takes a stream that would delay it by nothing.
static int choose_stream(const Scheduler *scheduler, int index) {
    Clock ancestors = clock_after(scheduler, &scheduler->edges[index]);
    const double *finish = scheduler->finish_times;
    int inherited = NO_NODE, idle = -1, soonest = 0;
    for (int stream = 0; stream < scheduler->stream_limit; stream++) {
        int tail = scheduler->tails[stream];
        if (tail != NO_NODE && scheduler->successors[tail] == index &&
            (inherited == NO_NODE || finish[tail] > finish[inherited]))
            inherited = tail;
        if (idle < 0 && (tail == NO_NODE || (ancestors.finished[stream] == tail &&
                                             scheduler->successors[tail] <= index)))
            idle = stream;
        if (idle < 0 && finish[tail] < finish[scheduler->tails[soonest]])
            soonest = stream;
    }
    if (inherited != NO_NODE)
        return scheduler->graph->nodes[inherited].stream;
    return idle >= 0 ? idle : soonest;
}

// Waits for what `needed` has and the node's clock lacks. Taking the latest node first leaves out
// every wait that another implies.
static void add_waits(Scheduler *scheduler, int index, const Clock *needed) {
    Node *node = &scheduler->graph->nodes[index];
    Clock *clock = &scheduler->starts[index];
    for (;;) {
        int latest = NO_NODE;
        for (int stream = 0; stream < MAX_STREAMS; stream++)
            if (needed->finished[stream] > clock->finished[stream])
                latest = max_int(latest, needed->finished[stream]);
        if (latest == NO_NODE)
            return;
        node->waits[node->wait_count++] = latest;
        clock_include(clock, scheduler->graph, latest, &scheduler->starts[latest]);
    }
}

// `requested` is what the node must wait for, beyond its edges.
static void enqueue(Scheduler *scheduler, int index, int stream, const Clock *requested) {
    Graph *graph = scheduler->graph;
    Node *node = &graph->nodes[index];
    int tail = scheduler->tails[stream];
    node->stream = stream;
    node->wait_count = 0;
    scheduler->starts[index] = clock_after(scheduler, &(IntList){&tail, tail != NO_NODE});
    Clock needed = clock_after(scheduler, &scheduler->edges[index]);
    for (int i = 0; i < MAX_STREAMS; i++)
        needed.finished[i] = max_int(needed.finished[i], requested->finished[i]);
    add_waits(scheduler, index, &needed);

    double start = tail == NO_NODE ? 0 : scheduler->finish_times[tail];
    for (int i = 0; i < node->wait_count; i++)
        start = fmax(start, scheduler->finish_times[node->waits[i]]);
    scheduler->finish_times[index] = start + node_seconds(graph, node);
    scheduler->tails[stream] = index;
    graph->stream_count = max_int(graph->stream_count, stream + 1);
}

static void warn_of_forgotten_waits(const Graph *graph, const Node *node, const Clock *requested) {
    for (int i = 0; i < node->wait_count; i++) {
        const Node *awaited = &graph->nodes[node->waits[i]];
        if (!clock_has_finished(requested, graph, node->waits[i]))
            warning(
                "%s: layer %d on stream %d needs layer %d from stream %d, and nothing waits for "
                "it; nn adds the wait (write wait_stream=%d)",
                node->origin->place, node->origin->index, node->stream, awaited->last_layer,
                awaited->stream, awaited->stream);
    }
}

// As in Darknet, stream=N holds until the next one, and wait_stream=K waits for all that K has been
// given so far. A route has no node of its own, so its wait passes to its stream's next node.
static void follow_cfg(Scheduler *scheduler) {
    Graph *graph = scheduler->graph;
    Clock requested[MAX_STREAMS];
    for (int i = 0; i < MAX_STREAMS; i++)
        requested[i] = clock_at_start();
    int stream = 0, next_layer = 0;
    for (int i = 0; i < graph->node_count; i++) {
        for (; next_layer <= graph->nodes[i].origin->index; next_layer++) {
            const Origin *origin = &graph->origins[next_layer];
            if (origin->stream >= 0)
                stream = origin->stream % scheduler->stream_limit;
            if (origin->wait_stream < 0)
                continue;
            int other = origin->wait_stream % scheduler->stream_limit,
                tail = scheduler->tails[other];
            if (tail != NO_NODE)
                clock_include(&requested[stream], graph, tail, &scheduler->starts[tail]);
            for (int j = 0; j < MAX_STREAMS; j++) // and for what that stream is waiting for
                requested[stream].finished[j] =
                    max_int(requested[stream].finished[j], requested[other].finished[j]);
        }
        enqueue(scheduler, i, stream, &requested[stream]);
        warn_of_forgotten_waits(graph, &graph->nodes[i], &requested[stream]);
    }
}

static bool has_exchange(const Graph *graph) {
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].is_exchange)
            return true;
    return false;
}

// An all-reduce lasts as long as the slowest rank takes, so the other streams never wait for its
// own.
static void schedule_automatically(Scheduler *scheduler) {
    const Graph *graph = scheduler->graph;
    int exchange_stream =
        has_exchange(graph) && scheduler->stream_limit > 1 ? --scheduler->stream_limit : 0;
    Clock overdue = clock_at_start(), tails = clock_at_start();
    for (int i = 0; i < graph->node_count; i++) {
        if (graph->training && i % TRAINING_LAG == 0) {
            overdue = tails;
            memcpy(tails.finished, scheduler->tails, sizeof(int) * scheduler->stream_limit);
        }
        int stream = graph->nodes[i].is_exchange ? exchange_stream : choose_stream(scheduler, i);
        enqueue(scheduler, i, stream, &overdue);
    }
}

void graph_schedule(Graph *graph, int streams) {
    // The cfg's keys speak of the forward pass alone.
    bool by_cfg = streams == STREAMS_CFG || (graph_names_streams(graph) && !graph->training);
    int unlimited = by_cfg            ? MAX_STREAMS
                    : graph->training ? TRAINING_STREAM_LIMIT + has_exchange(graph)
                                      : AUTOMATIC_STREAM_LIMIT;
    Scheduler scheduler = {.graph = graph,
                           .stream_limit = streams > 0 ? min_int(streams, MAX_STREAMS) : unlimited,
                           .edges = graph_find_edges(graph),
                           .starts = NEW_ARRAY(Clock, graph->node_count),
                           .finish_times = NEW_ARRAY(double, graph->node_count)};
    scheduler.successors = find_successors(graph, scheduler.edges);
    for (int i = 0; i < MAX_STREAMS; i++)
        scheduler.tails[i] = NO_NODE;
    graph->stream_count = 1;
    if (by_cfg)
        follow_cfg(&scheduler);
    else
        schedule_automatically(&scheduler);
    graph_free_edges(graph, scheduler.edges);
    free(scheduler.starts);
    free(scheduler.finish_times);
    free(scheduler.successors);
}
