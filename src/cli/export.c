#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/model.h"
#include "load/seeded_weights.h"
#include "model/int8_ranges.h"
#include "model/network.h"
#include "model/network_json.h"
#include "model/weights.h"
#include "onnx/export.h"

typedef struct {
    const char *onnx, *json, *cfg, *weights, *names;
    OnnxLayout layout;
    int batch;
} ExportOptions;

static const char *const layouts[] = {"nn", "ultralytics", NULL};

static const Option options[] = {
    OPTION("--onnx", "FILE", parse_text, ExportOptions, onnx, .path = PATH_WRITE_MODEL,
           .help = "Write the network and its weights as an ONNX model"),
    OPTION("--layout", "NAME", parse_choice, ExportOptions, layout, .choices = layouts,
           .fallback = "nn", .help = "The ONNX model's outputs"),
    OPTION("--batch", "N", parse_int, ExportOptions, batch, .least = 1, .most = 4096,
           .help = "Fix the ONNX model's batch, for tools that take no dynamic one"),
    OPTION("--json", "FILE", parse_text, ExportOptions, json, .path = PATH_WRITE_MODEL,
           .help = "Write the network as JSON, which any command takes as CFG"),
    OPTION("--cfg", "FILE", parse_text, ExportOptions, cfg, .path = PATH_WRITE_MODEL,
           .help = "Write the network as a cfg"),
    OPTION("--weights", "FILE", parse_text, ExportOptions, weights, .path = PATH_WRITE_MODEL,
           .help = "Write the weights in Darknet's format"),
    OPTION("--names", "FILE", parse_text, ExportOptions, names, .path = PATH_WRITE_MODEL,
           .help = "Write the names of the classes"),
    {0},
};

static bool check_targets(const ExportOptions *own, Error *error) {
    const char *const targets[] = {own->onnx, own->json, own->cfg, own->weights, own->names};
    int count = 0, to_standard_output = 0;
    for (int i = 0; i < COUNT_OF(targets); i++) {
        count += targets[i] != NULL;
        to_standard_output += targets[i] && strcmp(targets[i], "-") == 0;
    }
    if (count == 0)
        return FAIL_AS(error, ERROR_USAGE,
                       "give one of --onnx FILE, --json FILE, --cfg FILE, --weights FILE and "
                       "--names FILE, or several");
    if (to_standard_output > 1)
        return FAIL_AS(error, ERROR_USAGE, "only one file can go to standard output");
    return own->onnx || (own->layout == LAYOUT_NN && !own->batch) ||
           FAIL_AS(error, ERROR_USAGE,
                   "--layout and --batch are for an ONNX model; add --onnx FILE");
}

// Up to this depth the input does not fade, and seeded weights are the same on every machine.
enum { SHALLOW_LAYERS = 12 };

static bool ensure_weights(const Model *model, const Arguments *arguments, Error *error) {
    const ExportOptions *own = arguments->own;
    if (model->source_has_weights || (!own->onnx && !own->weights && !arguments->calibrate))
        return true;
    if (!own->onnx && !own->weights)
        return FAIL_AS(error, ERROR_USAGE, "--calibrate needs the weights; give them after %s",
                       arguments->model.path);
    warning("no WEIGHTS were given, so the export has seeded random ones");
    return weights_randomize(model->network, WEIGHTS_SEED, error) &&
           (model->network->layer_count <= SHALLOW_LAYERS ||
            weights_balance(model->network, true, error));
}

static bool are_numbers(const Names *names) {
    for (int i = 0; i < names->count; i++)
        if (names->items[i][strspn(names->items[i], "0123456789")])
            return false;
    return true;
}

static const char *path_of(const char *target) {
    return strcmp(target, "-") == 0 ? STANDARD_OUTPUT_PATH : target;
}

// Other commands read --names. Where a user may have meant that, the guard keeps the file.
static bool write_names(const Model *model, const ExportOptions *own, Error *error) {
    bool may_be_input =
        !own->cfg && path_is_file(own->names) && (own->onnx || are_numbers(&model->names));
    if (may_be_input)
        note_input(own->names);
    if (names_write(&model->names, path_of(own->names), error))
        return true;
    if (may_be_input)
        error_append(error, ". Here --names is written; a cfg's own names come from the .names "
                            "file beside it");
    return false;
}

static bool is_int8(const Arguments *arguments) {
    return arguments->calibrate || arguments->precision == PRECISION_INT8;
}

static bool check_precision(const Arguments *arguments, const Network *network, Error *error) {
    const ExportOptions *own = arguments->own;
    Precision precision = arguments->precision;
    if (precision != PRECISION_AUTO && precision != PRECISION_FP32 && precision != PRECISION_INT8)
        return FAIL_AS(error, ERROR_USAGE,
                       "an export is fp32 or int8; give --precision %s when you run it",
                       precision_names[precision]);
    if (arguments->calibrate && !own->cfg && !own->json && !own->onnx)
        return FAIL_AS(error, ERROR_USAGE,
                       "the calibration is saved in the network; add --cfg, --json or --onnx");
    return precision != PRECISION_INT8 || arguments->calibrate ||
           network_has_int8_ranges(network) ||
           FAIL_AS(error, ERROR_USAGE, "%s has no int8 calibration; add --calibrate PICTURES",
                   network->cfg->path);
}

static bool write_targets(const Model *model, const Arguments *arguments, Error *error) {
    const ExportOptions *own = arguments->own;
    OnnxOptions onnx = {model->names, own->layout, own->batch, is_int8(arguments)};
    const Network *network = model->network;
    const char *const targets[] = {own->onnx, own->json, own->cfg, own->weights, own->names};
    for (int i = 0; i < COUNT_OF(targets); i++)
        if (targets[i] && !make_folders_above(path_of(targets[i]), error))
            return false;
    return (!own->names || write_names(model, own, error)) &&
           (!own->onnx || onnx_write(network, &onnx, path_of(own->onnx), error)) &&
           (!own->json || network_json_write(network, path_of(own->json), error)) &&
           (!own->cfg || cfg_write(network->cfg, path_of(own->cfg), error)) &&
           (!own->weights ||
            weights_save(network, network->layer_count, path_of(own->weights), error));
}

static bool run_export(const Arguments *arguments, Error *error) {
    const ExportOptions *own = arguments->own;
    if (!check_targets(own, error))
        return false;
    ModelRequest request = {arguments->model, arguments->overrides, .skips_random_weights = true,
                            .needs_names = own->names || own->layout == LAYOUT_ULTRALYTICS};
    Model model;
    bool ok =
        model_open(&model, &request, error) && check_precision(arguments, model.network, error) &&
        ensure_weights(&model, arguments, error) && calibrate_if_asked(&model, arguments, error) &&
        write_targets(&model, arguments, error);
    model_free(&model);
    return ok;
}

const Command export_command = {
    .name = "export",
    .operands = "[CFG [WEIGHTS]]",
    .summary = "Write a network as ONNX, as JSON or as a cfg",
    .details = "An ONNX model takes `images` [N,C,H,W], RGB from 0 to 1, with any N. A detector\n"
               "gives `boxes` [N,K,4] and `scores` [N,K,classes], before NMS; a classifier gives\n"
               "`scores` [N,classes]. With --layout ultralytics a detector gives `output0`\n"
               "[N,4+classes,K] in pixels. An ONNX file may stand for CFG and WEIGHTS. Without\n"
               "WEIGHTS, the weights are seeded random ones. With no model it writes the\n"
               "built-in one.\n",
    .examples = "  nn export yolov4.cfg yolov4.weights --onnx yolov4.onnx --set net.width=416\n"
                "  nn export yolo11n.onnx --cfg m.cfg --weights m.weights --names m.names\n"
                "  nn export --model run --onnx out.onnx --layout ultralytics\n"
                "  nn export yolo11n.onnx --calibrate photos --cfg q.cfg --weights q.weights\n"
                "  nn export yolov4.cfg --json yolov4.json\n"
                "  nn export yolov4.json --cfg copy.cfg\n",
    .model = {.is_optional = true, .weights_are_optional = true},
    .shared = TAKES_OVERWRITE | TAKES_SET | TAKES_MODEL | TAKES_PRECISION | TAKES_CALIBRATE,
    .options = options,
    .own_size = sizeof(ExportOptions),
    .run = run_export,
};
