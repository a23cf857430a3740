#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/model.h"
#include "model/network.h"
#include "model/network_json.h"
#include "model/weights.h"
#include "onnx/export.h"

typedef struct {
    const char *onnx, *json, *cfg, *weights;
} ExportOptions;

static const Option options[] = {
    OPTION("--onnx", "FILE", parse_text, ExportOptions, onnx, .path = PATH_WRITE_MODEL,
           .help = "Write the network and its weights as an ONNX model"),
    OPTION("--json", "FILE", parse_text, ExportOptions, json, .path = PATH_WRITE_MODEL,
           .help = "Write the network as JSON, which any command takes as CFG"),
    OPTION("--cfg", "FILE", parse_text, ExportOptions, cfg, .path = PATH_WRITE_MODEL,
           .help = "Write the network as a cfg"),
    OPTION("--weights", "FILE", parse_text, ExportOptions, weights, .path = PATH_WRITE_MODEL,
           .help = "Write the weights in Darknet's format"),
    {0},
};

// NULL unless there is just one.
static const char *only_target(const ExportOptions *own) {
    const char *const targets[] = {own->onnx, own->json, own->cfg, own->weights}, *target = NULL;
    for (int i = 0; i < COUNT_OF(targets); i++) {
        if (target && targets[i])
            return NULL;
        target = target ? target : targets[i];
    }
    return target && strcmp(target, "-") == 0 ? STANDARD_OUTPUT_PATH : target;
}

static bool ensure_weights(const Model *model, const ExportOptions *own, Error *error) {
    if (model->source_has_weights || own->json || own->cfg)
        return true;
    warning("no WEIGHTS were given, so the export has seeded random ones");
    return weights_randomize(model->network, WEIGHTS_SEED, error);
}

static bool write_target(const Network *network, const ExportOptions *own, const char *path,
                         Error *error) {
    if (own->onnx)
        return onnx_write(network, path, error);
    if (own->json)
        return network_json_write(network, path, error);
    if (own->cfg)
        return cfg_write(network->cfg, path, error);
    return weights_save(network, network->layer_count, path, error);
}

static bool run_export(const Arguments *arguments, Error *error) {
    const char *target = only_target(arguments->own);
    if (!target)
        return FAIL_AS(error, ERROR_USAGE,
                       "give one of --onnx FILE, --json FILE, --cfg FILE and --weights FILE");
    ModelRequest request = {arguments->model, arguments->overrides, .skips_random_weights = true};
    Model model;
    bool ok = model_open(&model, &request, error) &&
              ensure_weights(&model, arguments->own, error) && make_folders_above(target, error) &&
              write_target(model.network, arguments->own, target, error);
    model_free(&model);
    return ok;
}

const Command export_command = {
    .name = "export",
    .operands = "[CFG [WEIGHTS]]",
    .summary = "Write a network as ONNX, as JSON or as a cfg",
    .details = "An ONNX model takes `images` [N,C,H,W], RGB from 0 to 1, with any N. A detector\n"
               "gives `boxes` [N,K,4] and `scores` [N,K,classes], before NMS; a classifier gives\n"
               "`scores` [N,classes]. Without WEIGHTS, the weights are seeded random ones.\n"
               "With no CFG it writes the built-in model.\n",
    .examples = "  nn export yolov4.cfg yolov4.weights --onnx yolov4.onnx --set net.width=416\n"
                "  nn export yolov4.cfg --json yolov4.json\n"
                "  nn export yolov4.json --cfg copy.cfg\n",
    .model = {.is_optional = true, .weights_are_optional = true},
    .shared = TAKES_OVERWRITE | TAKES_SET | TAKES_MODEL,
    .options = options,
    .own_size = sizeof(ExportOptions),
    .run = run_export,
};
