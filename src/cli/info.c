#include <string.h>

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/model.h"
#include "cli/steps.h"
#include "load/devices.h"
#include "model/lower.h"
#include "model/network.h"

typedef struct {
    bool plan, dot;
} InfoOptions;

static const Target typical_gpu = TYPICAL_GPU_TARGET;

static size_t layer_parameters(const Layer *layer) {
    size_t count = 0;
    for (int i = 0; i < layer->parameter_count; i++)
        count += parameter_size(&layer->parameters[i]);
    return count;
}

static void print_layer(FILE *stream, const Layer *layer) {
    fprintf(stream, "%5d %5d  %-20s %-14s %11zu %8.3f ", layer->index, layer->section->line,
            layer->kind->name, shape_text(layer->shape).text, layer_parameters(layer),
            1e-9 * layer->flops);
    for (int i = 0; i < layer->input_count; i++)
        fprintf(stream, layer->inputs[i] == NETWORK_INPUT ? " input" : " %d", layer->inputs[i]);
    if (layer->common.name)
        fprintf(stream, "  name=%s", layer->common.name);
    fputc('\n', stream);
}

static void print_network(FILE *stream, const Network *network, const Graph *graph,
                          const Target *target) {
    fprintf(stream, "%5s %5s  %-20s %-14s %11s %8s  %s\n", "layer", "line", "type", "output",
            "parameters", "GFLOPs", "reads");
    for (int i = 0; i < network->layer_count; i++)
        print_layer(stream, &network->layers[i]);
    fprintf(stream, "\n%s: %s input, %d layers, ", network->cfg->path,
            shape_text(network->input).text, network->layer_count);
    if (network_class_count(network))
        fprintf(stream, "%d classes, ", network_class_count(network));
    fprintf(stream, "%zu parameters, %.3f GFLOPs a picture\n", network_parameter_size(network),
            1e-9 * network_flops(network));
    fprintf(stream, "memory at batch %d on %s: %.1f MiB\n", graph->batch,
            target->is_gpu ? "a GPU" : "the CPU", mebibytes(graph_memory_bytes(graph)));
    if (network->parameter_values)
        fprintf(stream, "the weights fit, and were trained on %ju pictures\n",
                (uintmax_t)network->seen);
}

static cJSON *layer_json(const Layer *layer) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddNumberToObject(object, "index", layer->index);
    cJSON_AddNumberToObject(object, "line", layer->section->line);
    cJSON_AddStringToObject(object, "type", layer->kind->name);
    if (layer->common.name)
        cJSON_AddStringToObject(object, "name", layer->common.name);
    cJSON *inputs = cJSON_AddArrayToObject(object, "inputs");
    for (int i = 0; i < layer->input_count; i++)
        cJSON_AddItemToArray(inputs, cJSON_CreateNumber(layer->inputs[i]));
    json_add_shape(object, "output", layer->shape);
    cJSON_AddNumberToObject(object, "parameters", (double)layer_parameters(layer));
    cJSON_AddNumberToObject(object, "flops", layer->flops);
    return object;
}

static cJSON *network_json(const Network *network, const Graph *graph, const Target *target) {
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "cfg", network->cfg->path);
    json_add_shape(document, "input", network->input);
    cJSON_AddNumberToObject(document, "classes", network_class_count(network));
    cJSON_AddNumberToObject(document, "parameters", (double)network_parameter_size(network));
    cJSON_AddNumberToObject(document, "flops", network_flops(network));
    cJSON_AddStringToObject(document, "device", target->is_gpu ? "gpu" : "cpu");
    cJSON_AddNumberToObject(document, "batch", graph->batch);
    json_add_rounded(document, "memory_mib", mebibytes(graph_memory_bytes(graph)));
    if (network->parameter_values)
        cJSON_AddNumberToObject(document, "seen", (double)network->seen);
    cJSON *layers = cJSON_AddArrayToObject(document, "layers");
    for (int i = 0; i < network->layer_count; i++)
        cJSON_AddItemToArray(layers, layer_json(&network->layers[i]));
    return document;
}

// Streams are what a plan is read for, so it is a GPU's even on a machine that has none.
static const Target *choose_target(const Arguments *arguments, Error *error) {
    const InfoOptions *options = arguments->own;
    bool automatic = strcmp(arguments->device, "auto") == 0;
    const Device *device = automatic ? gpu_device(0, error) : device_open(arguments->device, error);
    if (device || !automatic)
        return device ? &device->target : NULL;
    if (!options->plan && !options->dot)
        return &cpu_device()->target;
    note("there is no GPU here, so this is the plan that one would get; --device cpu gives the "
         "CPU's");
    return &typical_gpu;
}

static void report(const Arguments *arguments, const Graph *graph, const Target *target) {
    const InfoOptions *options = arguments->own;
    FILE *stream = arguments->stream;
    if (arguments->format == FORMAT_JSON) {
        cJSON *document = network_json(graph->network, graph, target);
        if (options->plan)
            cJSON_AddItemToObject(document, "plan", plan_json(graph, target));
        json_print_document(stream, document);
    } else if (options->dot) {
        print_plan_as_dot(stream, graph);
    } else if (options->plan) {
        print_plan(stream, graph, target);
    } else {
        print_network(stream, graph->network, graph, target);
    }
}

static bool describe(const Arguments *arguments, const Network *network, Error *error) {
    const Target *target = choose_target(arguments, error);
    if (!target)
        return false;
    ProgramOptions options = program_options_from(arguments, 1, TUNING_NONE);
    Graph *graph = graph_lower(network, options.batch, NULL, 0);
    bool ok = graph_compile(graph, target, &options.compile, error);
    if (ok)
        report(arguments, graph, target);
    graph_free(graph);
    return ok;
}

static bool run_info(const Arguments *arguments, Error *error) {
    const InfoOptions *options = arguments->own;
    if (options->dot && arguments->format == FORMAT_JSON)
        return FAIL_AS(error, ERROR_USAGE, "--dot is a format of its own; drop --format json");
    ModelRequest request = {arguments->model, arguments->overrides, .skips_random_weights = true};
    Model model;
    bool ok = model_open(&model, &request, error) && describe(arguments, model.network, error);
    model_free(&model);
    return ok;
}

static const Option info_options[] = {
    FLAG_OPTION("--plan", InfoOptions, plan, "Show the compiled steps, streams, waits and memory"),
    FLAG_OPTION("--dot", InfoOptions, dot, "Draw that plan, in Graphviz's language"),
    {0},
};

const Command info_command = {
    .name = "info",
    .operands = "CFG [WEIGHTS]",
    .summary = "Show a network's layers, shapes, FLOPs and memory",
    .details = "Shapes are width x height x channels. With WEIGHTS, it checks that they fit.\n",
    .examples = "  nn info yolov4.cfg yolov4.weights\n"
                "  nn info yolov4.cfg --plan --batch 32\n"
                "  nn info yolov4.cfg --dot | dot -Tsvg > plan.svg\n",
    .model = {.weights_are_optional = true},
    .shared = TAKES_MODEL | TAKES_OUT | (TAKES_RUNTIME & ~TAKES_DEBUG_SYNC),
    .formats = FORMAT_BIT(FORMAT_JSON),
    .options = info_options,
    .own_size = sizeof(InfoOptions),
    .run = run_info,
};
