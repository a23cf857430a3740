#include "cli/model.h"

#include <string.h>

#include "base/path.h"
#include "calibrate/calibrate.h"
#include "image/decode.h"
#include "input/inputs.h"

#define MISUSE(error, ...) FAIL_AS(error, ERROR_USAGE, __VA_ARGS__)

static bool is_input(const char *path) {
    return path_has_extension(path, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS) ||
           path_is_folder(path);
}

// How many of the words, from the first, name the model.
static int model_word_count(TextList words, const ModelSyntax *syntax) {
    if (words.count == 0)
        return 0;
    if (path_has_extension(words.items[0], "onnx") && !path_is_folder(words.items[0]))
        return 1;
    bool has_cfg = !(syntax->is_optional && syntax->inputs_follow) ||
                   path_has_extension(words.items[0], "cfg json weights") ||
                   (words.count > 1 && path_has_extension(words.items[1], "weights"));
    return has_cfg ? 2 : 0;
}

static bool check_inputs(const Arguments *arguments, TextList words, int taken, Error *error) {
    if (words.count > 0 && path_has_extension(words.items[0], "data"))
        return MISUSE(error,
                      "%s: this command takes no .data file; give the classes' names with --names",
                      words.items[0]);
    bool is_misplaced = taken == 2 && (words.count < 3 || is_input(words.items[1]));
    for (int i = taken; i < words.count; i++) {
        const char *word = words.items[i];
        if (!path_has_extension(word, "cfg weights onnx") || path_is_folder(word))
            continue;
        if (arguments->model.path || taken == 1)
            return MISUSE(error, "%s: the model is already given; write only inputs after it",
                          word);
        if (path_has_extension(word, "onnx"))
            return MISUSE(error, "%s: write the model, then the inputs", word);
        is_misplaced = true;
    }
    return !is_misplaced || MISUSE(error, "write the cfg, then its weights, then the inputs");
}

bool take_model_operands(Arguments *arguments, const ModelSyntax *syntax, Error *error) {
    TextList *operands = &arguments->operands;
    const char *option = arguments->model.path;
    if (option && path_has_extension(option, "cfg json weights") && !path_is_folder(option))
        return MISUSE(error,
                      "--model %s: give an ONNX file or a run folder, or write CFG WEIGHTS "
                      "without --model",
                      option);
    TextList words = {0};
    if (operands->count > syntax->position)
        words = (TextList){operands->items + syntax->position, operands->count - syntax->position};
    int taken = option ? 0 : model_word_count(words, syntax);
    if (syntax->inputs_follow && !check_inputs(arguments, words, taken, error))
        return false;
    if (taken == 0)
        return option || syntax->is_optional ||
               MISUSE(error, "too few arguments; give a cfg, an ONNX file or --model PATH");
    if (taken > words.count && !syntax->weights_are_optional)
        return MISUSE(error, "give the weights after %s", words.items[0]);
    taken = taken > words.count ? words.count : taken;
    arguments->model = (ModelSource){words.items[0], taken == 2 ? words.items[1] : NULL};
    memmove(words.items, words.items + taken, (size_t)(words.count - taken) * sizeof *words.items);
    operands->count -= taken;
    return true;
}

bool calibrate_if_asked(const Model *model, const Arguments *arguments, Error *error) {
    if (!arguments->calibrate || calibrate_network(model->network, arguments->calibrate, error))
        return true;
    error_prepend(error, "--calibrate: ");
    return false;
}

static bool calibrates_on_an_input_stream(const Arguments *arguments) {
    bool is_input = false;
    for (int i = 0; i < arguments->operands.count; i++)
        is_input |= strcmp(arguments->operands.items[i], STANDARD_INPUT) == 0;
    return is_input && arguments->calibrate && strcmp(arguments->calibrate, STANDARD_INPUT) == 0;
}

bool model_load(Model *model, const Arguments *arguments, ModelRequest request, Error *error) {
    request.overrides = arguments->overrides;
    request.devices = arguments->device;
    if (arguments->names)
        request.names = arguments->names;
    if (arguments->calibrate && arguments->precision != PRECISION_INT8)
        return MISUSE(error, "--calibrate is for int8; add --precision int8");
    if (calibrates_on_an_input_stream(arguments))
        return MISUSE(error, "--calibrate and the inputs cannot both be standard input; give "
                             "--calibrate a folder");
    if (!model_open(model, &request, error))
        return false;
    if (!model->source_has_weights || calibrate_if_asked(model, arguments, error))
        return true;
    model_free(model);
    return false;
}
