#include "base/alloc.h"
#include "cli/steps.h"

static const char *place_of(const Node *node, const Target *target) {
    return target->is_gpu && !node->on_host ? "gpu" : "cpu";
}

static int count_waits(const Graph *graph) {
    int waits = 0;
    for (int i = 0; i < graph->node_count; i++)
        waits += graph->nodes[i].wait_count;
    return waits;
}

static size_t bytes_without_reuse(const Graph *graph) {
    bool *counted = NEW_ARRAY(bool, graph->storage_count);
    size_t bytes = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int j = 0; j < node->output_count; j++) {
            int index = node->outputs[j].storage;
            if (!counted[index] && graph->storages[index].kind == STORAGE_TRANSIENT)
                bytes += storage_bytes(&graph->storages[index]);
            counted[index] = true;
        }
    }
    free(counted);
    return bytes;
}

static size_t arena_bytes(const Graph *graph) {
    return graph->arena_bytes[ARENA_DEVICE] + graph->arena_bytes[ARENA_HOST];
}

static void print_step(FILE *stream, const Graph *graph, const Target *target, int index) {
    const Node *node = &graph->nodes[index];
    const Storage *storage = &graph->storages[node->outputs[0].storage];
    char offset[24] = "output";
    if (storage->kind == STORAGE_TRANSIENT)
        snprintf(offset, sizeof offset, "%zu", storage->offset);
    fprintf(stream, "%4d  %-8s %-20s %-6s %-9s %-14s %11s %6d", index, layer_range(node).text,
            node->op->name, place_of(node, target), precision_names[node->precision],
            shape_text(tensor_shape(graph, node->outputs[0])).text, offset, node->stream);
    for (int i = 0; i < node->wait_count; i++)
        fprintf(stream, "%s%d", i ? ", " : "  ", node->waits[i]);
    fputc('\n', stream);
}

void print_plan(FILE *stream, const Graph *graph, const Target *target) {
    fprintf(stream, "%4s  %-8s %-20s %-6s %-9s %-14s %11s %6s  %s\n", "step", "layers", "op",
            "device", "precision", "output", "offset", "stream", "waits for steps");
    for (int i = 0; i < graph->node_count; i++)
        print_step(stream, graph, target, i);
    fprintf(stream, "\nsteps: %d, streams: %d, waits: %d\n", graph->node_count, graph->stream_count,
            count_waits(graph));
    fprintf(stream,
            "memory at batch %d: %.1f MiB; %.1f MiB of it holds %.1f MiB of tensors in turn\n",
            graph->batch, mebibytes(graph_memory_bytes(graph)), mebibytes(arena_bytes(graph)),
            mebibytes(bytes_without_reuse(graph)));
}

cJSON *plan_json(const Graph *graph, const Target *target) {
    cJSON *plan = cJSON_CreateObject();
    cJSON_AddNumberToObject(plan, "streams", graph->stream_count);
    cJSON_AddNumberToObject(plan, "waits", count_waits(graph));
    json_add_rounded(plan, "arena_mib", mebibytes(arena_bytes(graph)));
    json_add_rounded(plan, "tensors_mib", mebibytes(bytes_without_reuse(graph)));
    cJSON *steps = cJSON_AddArrayToObject(plan, "steps");
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        cJSON *step = step_json(graph, i);
        cJSON_AddStringToObject(step, "device", place_of(node, target));
        cJSON_AddNumberToObject(step, "stream", node->stream);
        cJSON_AddItemToObject(step, "waits", cJSON_CreateIntArray(node->waits, node->wait_count));
        cJSON_AddItemToArray(steps, step);
    }
    return plan;
}

static bool feeds(const Node *writer, const Node *reader) {
    for (int i = 0; i < writer->output_count; i++)
        for (int j = 0; j < reader->input_count; j++)
            if (tensors_overlap(writer->outputs[i], reader->inputs[j]))
                return true;
    return false;
}

static bool waits_for(const Node *node, int awaited) {
    for (int i = 0; i < node->wait_count; i++)
        if (node->waits[i] == awaited)
            return true;
    return false;
}

// A colour is a stream, and a red arrow is a wait.
void print_plan_as_dot(FILE *stream, const Graph *graph) {
    enum { SCHEME_COLOURS = 12 };
    fputs("digraph plan {\n  node [shape=box, style=filled, colorscheme=set312, fontname=sans];\n",
          stream);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        fprintf(stream, "  step%d [label=\"%s %s\\n%s %s\\nstream %d%s\", fillcolor=%d];\n", i,
                layer_range(node).text, node->op->name,
                shape_text(tensor_shape(graph, node->outputs[0])).text,
                precision_names[node->precision], node->stream, node->on_host ? ", on the CPU" : "",
                node->stream % SCHEME_COLOURS + 1);
        for (int j = 0; j < i; j++) {
            if (waits_for(node, j))
                fprintf(stream, "  step%d -> step%d [color=red, label=wait];\n", j, i);
            else if (feeds(&graph->nodes[j], node))
                fprintf(stream, "  step%d -> step%d;\n", j, i);
        }
    }
    fputs("}\n", stream);
}
