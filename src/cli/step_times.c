#include "base/alloc.h"
#include "base/file.h"
#include "cli/steps.h"
#include "ops/flops.h"
#include "runtime/timing.h"

static const char *kernel_of(const Program *program, int index) {
    const Backend *backend = program->device->backend;
    const char *name = backend->kernel_name ? backend->kernel_name(&program->steps[index]) : NULL;
    return name ? name : "plain C";
}

static int stream_of(const Program *program, int index) {
    return program->serial ? 0 : program->graph->nodes[index].stream;
}

// A step that runs in another's kernel takes no time, and so has no rate.
static double step_rate(double amount, double seconds) {
    return seconds > 0.2e-6 ? amount / seconds : 0;
}

// The last step of a chain does the work of all, and only its ends touch memory.
static double step_flops(const Graph *graph, const Node *node) {
    if (node->is_chained)
        return 0;
    double flops = node_flops(graph, node);
    while (node > graph->nodes && (--node)->is_chained)
        flops += node_flops(graph, node);
    return flops;
}

static double step_bytes(const Graph *graph, const Node *node) {
    if (node->is_chained)
        return 0;
    double bytes = node_bytes(graph, node);
    while (node > graph->nodes && (--node)->is_chained)
        bytes += node_bytes(graph, node) -
                 2.0 * (double)storage_bytes(&graph->storages[node->outputs[0].storage]);
    return bytes;
}

void print_step_times(FILE *stream, const Program *program, const double *seconds) {
    const Graph *graph = program->graph;
    double total = 0;
    for (int i = 0; i < graph->node_count; i++)
        total += seconds[i];
    fprintf(stream, "%-8s %-20s %-14s %-14s %6s %10s %6s %9s %7s  %s\n", "layers", "op", "input",
            "output", "stream", "us", "share", "GFLOP/s", "GB/s", "kernel");
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        fprintf(stream, "%-8s %-20s %-14s %-14s %6d %10.1f %5.1f%% %9.1f %7.1f  %s\n",
                layer_range(node).text, node->op->name,
                node->input_count ? shape_text(tensor_shape(graph, node->inputs[0])).text : "",
                shape_text(tensor_shape(graph, node->outputs[0])).text, stream_of(program, i),
                1e6 * seconds[i], total > 0 ? 100 * seconds[i] / total : 0,
                1e-9 * step_rate(step_flops(graph, node), seconds[i]),
                1e-9 * step_rate(step_bytes(graph, node), seconds[i]), kernel_of(program, i));
    }
    fprintf(stream, "%d steps, each timed alone, add up to %.3f ms\n\n", graph->node_count,
            1e3 * total);
}

cJSON *step_times_json(const Program *program, const double *seconds) {
    const Graph *graph = program->graph;
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        cJSON *step = step_json(graph, i);
        cJSON_AddStringToObject(step, "kernel", kernel_of(program, i));
        cJSON_AddNumberToObject(step, "stream", stream_of(program, i));
        json_add_rounded(step, "ms", 1e3 * seconds[i]);
        json_add_rounded(step, "flops_per_second", step_rate(step_flops(graph, node), seconds[i]));
        json_add_rounded(step, "bytes_per_second", step_rate(step_bytes(graph, node), seconds[i]));
        cJSON_AddItemToArray(list, step);
    }
    return list;
}

static cJSON *add_event(cJSON *events, const char *phase, const char *name, int stream) {
    cJSON *event = cJSON_CreateObject();
    cJSON_AddStringToObject(event, "ph", phase);
    cJSON_AddStringToObject(event, "name", name);
    cJSON_AddNumberToObject(event, "pid", 1);
    cJSON_AddNumberToObject(event, "tid", stream + 1); // Perfetto reserves thread 0
    cJSON_AddItemToArray(events, event);
    return event;
}

static cJSON *trace_json(const Program *program, const Span *spans) {
    cJSON *trace = cJSON_CreateObject(), *events = cJSON_AddArrayToObject(trace, "traceEvents");
    char name[128];
    for (int stream = 0; stream < program_stream_count(program); stream++) {
        snprintf(name, sizeof name, "stream %d", stream);
        cJSON *event = add_event(events, "M", "thread_name", stream);
        cJSON_AddStringToObject(cJSON_AddObjectToObject(event, "args"), "name", name);
    }
    for (int i = 0; i < program->graph->node_count; i++) {
        const Node *node = &program->graph->nodes[i];
        snprintf(name, sizeof name, "%s %s", layer_range(node).text, node->op->name);
        cJSON *event = add_event(events, "X", name, stream_of(program, i));
        cJSON_AddNumberToObject(event, "ts", round(1e9 * spans[i].start) / 1e3);
        cJSON_AddNumberToObject(event, "dur", round(1e9 * (spans[i].end - spans[i].start)) / 1e3);
        cJSON_AddStringToObject(cJSON_AddObjectToObject(event, "args"), "kernel",
                                kernel_of(program, i));
    }
    return trace;
}

bool write_trace(Program *program, const char *path, Error *error) {
    Span *spans = NEW_ARRAY(Span, program->graph->node_count);
    AtomicFile file;
    bool ok = program_trace(program, spans, error) && make_folders_above(path, error) &&
              atomic_file_open(&file, path, error);
    if (ok)
        json_print_document(file.stream, trace_json(program, spans));
    free(spans);
    return ok && atomic_file_commit(&file, FILE_ORDINARY, error);
}
