#include <string.h>

#include "base/alloc.h"
#include "ops/layers.h"
#include "passes/passes.h"

// A picture's three channels are padded to four, not to a whole vector.
enum { PICTURE_PITCH = 4 };

typedef struct {
    Tensor source, copy;
} Conversion;

typedef struct {
    Graph *graph;
    const Target *target;
    Precision precision;
    bool has_int8;           // later passes will take it from here
    Conversion *conversions; // those that still match their source
    int conversion_count;
} Placer;

static ValueType type_of(Precision precision) {
    return precision == PRECISION_FP16   ? VALUE_FP16
           : precision == PRECISION_BF16 ? VALUE_BF16
                                         : VALUE_FP32;
}

static Precision available_precision(const Placer *placer, Precision wanted) {
    const Target *target = placer->target;
    if (wanted == PRECISION_INT8) {
        if (!placer->has_int8 &&
            once_set_add(placer->graph->messages_given, precision_names[wanted]))
            warning("%s; using %s",
                    target->takes_int8 ? "a layer's precision=int8 needs --precision int8"
                                       : "this GPU does not compute in int8",
                    precision_names[target->default_precision]);
        return target->default_precision;
    }
    bool missing = (wanted == PRECISION_FP16 && !target->has_fp16) ||
                   (wanted == PRECISION_BF16 && !target->has_bf16);
    if (missing && once_set_add(placer->graph->messages_given, precision_names[wanted]))
        warning("%s does not compute in %s; using fp32", target->is_gpu ? "this GPU" : "the CPU",
                precision_names[wanted]);
    return missing ? PRECISION_FP32 : wanted;
}

static void place_storage(const Placer *placer, Storage *storage, bool on_host,
                          Precision precision) {
    int channels = storage->shape.channels;
    int alignment = on_host ? 1 : placer->target->channel_alignment;
    if (storage->kind == STORAGE_INPUT && channels <= PICTURE_PITCH)
        alignment = min_int(alignment, PICTURE_PITCH);
    storage->on_host = on_host;
    storage->type = type_of(precision);
    storage->pitch = round_up(channels, alignment);
}

static bool is_placed_by_nodes(const Storage *storage) {
    return storage->kind != STORAGE_STATE && storage->kind != STORAGE_CONSTANT && !storage->packed;
}

static bool choose_device(const Placer *placer, Node *node, Error *error) {
    const Target *target = placer->target;
    const Origin *origin = node->origin;
    node->precision = PRECISION_FP32;
    if (!target->is_gpu)
        return true;
    const char *device = origin->device;
    if (strncmp(device, "gpu:", 4) == 0 && strtol(device + 4, NULL, 10) != target->index)
        return FAIL(error,
                    "%s: device=%s, but this run is on gpu:%d and nn does not split a network "
                    "between GPUs; pass --device %s, or change the key",
                    origin->device_place, device, target->index, device);
    node->on_host = strcmp(device, "cpu") == 0 && !node->is_exchange;
    if (!node->on_host && target->runs && !target->runs(placer->graph, node)) {
        if (once_set_add(placer->graph->messages_given, node->op))
            note("%s: %s has no GPU kernel and runs on the CPU", node->origin->place,
                 node->op->name);
        node->on_host = true;
    }
    if (!node->on_host && origin->precision)
        node->precision = available_precision(placer, origin->precision);
    else if (!node->on_host && !node->op->prefers_fp32)
        node->precision = placer->precision;
    return true;
}

static bool suits(const Storage *storage, const Node *node) {
    return storage->on_host == node->on_host && storage->type == type_of(node->precision);
}

static Tensor converted_for(Placer *placer, const Node *reader, Tensor source) {
    Graph *graph = placer->graph;
    for (int i = 0; i < placer->conversion_count; i++) {
        const Conversion *known = &placer->conversions[i];
        if (same_tensor(known->source, source) &&
            suits(&graph->storages[known->copy.storage], reader))
            return known->copy;
    }
    Tensor copy =
        graph_apply(graph, reader->origin, &copy_op, NULL, &source, 1, tensor_shape(graph, source));
    graph->nodes[graph->node_count - 1].precision = reader->precision;
    place_storage(placer, &graph->storages[copy.storage], reader->on_host, reader->precision);
    APPEND(placer->conversions, placer->conversion_count, (Conversion){source, copy});
    return copy;
}

static void forget_conversions_of(Placer *placer, Tensor written) {
    int kept = 0;
    for (int i = 0; i < placer->conversion_count; i++)
        if (!tensors_overlap(placer->conversions[i].source, written))
            placer->conversions[kept++] = placer->conversions[i];
    placer->conversion_count = kept;
}

static void place_tensors(Placer *placer, Node *node) {
    Graph *graph = placer->graph;
    // A copy on the GPU converts by itself, and reaches the host's pinned memory too.
    bool converts = node->op == &copy_op && !node->on_host;
    for (int i = 0; !converts && i < node->input_count; i++) {
        const Storage *storage = &graph->storages[node->inputs[i].storage];
        if (is_placed_by_nodes(storage) && !suits(storage, node))
            node->inputs[i] = converted_for(placer, node, node->inputs[i]);
    }
    for (int i = 0; i < node->output_count; i++) {
        Storage *storage = &graph->storages[node->outputs[i].storage];
        if (is_placed_by_nodes(storage))
            place_storage(placer, storage, node->on_host, node->precision);
        forget_conversions_of(placer, node->outputs[i]);
    }
    for (int i = 0; i < node_tensor_count(node); i++) {
        Storage *storage = &graph->storages[node_tensor(node, i)->storage];
        storage->on_host |= storage->packed && node->on_host;
    }
}

bool graph_place(Graph *graph, const Target *target, Precision precision, Error *error) {
    Placer placer = {.graph = graph,
                     .target = target,
                     .has_int8 = precision == PRECISION_INT8 && target->takes_int8};
    placer.precision =
        available_precision(&placer, precision ? precision : target->default_precision);
    bool ok = true;
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = choose_device(&placer, &graph->nodes[i], error);
    if (ok) {
        // The picture is not rounded more coarsely than its first reader computes.
        bool has_reader = graph->node_count > 0;
        place_storage(&placer, &graph->storages[graph->input.storage], false,
                      has_reader ? graph->nodes[0].precision : placer.precision);
        Node *nodes = graph->nodes;
        int count = graph->node_count;
        graph_start_nodes(graph);
        for (int i = 0; i < count; i++) {
            place_tensors(&placer, &nodes[i]);
            APPEND(graph->nodes, graph->node_count, nodes[i]);
        }
        free(nodes);
    }
    free(placer.conversions);
    return ok;
}
