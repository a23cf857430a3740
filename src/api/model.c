#include "api/model.h"

#include "api/options.h"
#include "base/alloc.h"

typedef struct {
    nn_model *model;
    ModelSource source;
    const char *const *words;
    OpenOptions options;
} OpenCall;

static bool parse_options(void *context, Error *error) {
    OpenCall *call = context;
    return open_options_parse(&call->options, call->words, error);
}

// model_open would open the device on another thread, where a call cannot be aborted.
static bool load(void *context, Error *error) {
    const OpenCall *call = context;
    const OpenOptions *options = &call->options;
    nn_model *model = call->model;
    ModelRequest request = {.source = call->source,
                            .overrides = options->overrides,
                            .needs_names = true,
                            .names = options->names,
                            .skips_random_weights = true};
    if (!model_open(&model->loaded, &request, error))
        return false;
    if (!model->loaded.source_has_weights)
        return FAIL(error, "%s needs its weights", call->source.path);
    model->options = detector_options_for(model->loaded.network, options->program);
    model->options.letterbox |= options->letterbox;
    model->scope.device = device_open(options->device, error);
    return model->scope.device != NULL;
}

nn_model *open_uncompiled(const char *path, const char *weights, const char *const *options) {
    if (!REQUIRE(path || !weights, "%s: weights need their cfg", weights))
        return NULL;
    OpenCall call = {calloc(1, sizeof(nn_model)), {path, weights}, .words = options};
    nn_model *model = call.model;
    if (!REQUIRE(model, "out of memory"))
        return NULL;
    bool ok = library_call(NULL, parse_options, &call);
    model->scope.threads = call.options.threads;
    ok = ok && library_call(&model->scope, load, &call);
    free(call.options.overrides.items);
    if (ok)
        return model;
    nn_close(model);
    return NULL;
}

static bool compile(void *context, Error *error) {
    nn_model *model = context;
    const Network *network = model->loaded.network;
    Device *device = model->scope.device;
    if (network_last_head(network))
        model->detector = detector_create(network, device, &model->options, error);
    else
        model->classifier =
            classifier_create(network, device, &model->options.program, false, error);
    return model->detector || model->classifier;
}

nn_model *nn_open(const char *path, const char *weights, const char *const *options) {
    nn_model *model = open_uncompiled(path, weights, options);
    if (model && library_call(&model->scope, compile, model))
        return model;
    nn_close(model);
    return NULL;
}

static bool release(void *context, Error *error) {
    (void)error;
    nn_model *model = context;
    detector_free(model->detector);
    classifier_free(model->classifier);
    model_free(&model->loaded);
    return true;
}

// The parts of an aborted model may be half built, so they are left.
void nn_close(nn_model *model) {
    if (model && !model->scope.is_aborted)
        library_call(&model->scope, release, model);
    free(model);
}

static bool is_model(const nn_model *model) {
    return REQUIRE(model, "the model is NULL");
}

const char *nn_device(const nn_model *model) {
    return is_model(model) ? model->scope.device->name : NULL;
}

int nn_input_width(const nn_model *model) {
    return is_model(model) ? model->loaded.network->input.width : 0;
}

int nn_input_height(const nn_model *model) {
    return is_model(model) ? model->loaded.network->input.height : 0;
}

int nn_class_count(const nn_model *model) {
    return is_model(model) ? model->loaded.names.count : 0;
}

const char *nn_class_name(const nn_model *model, int class_id) {
    bool exists = is_model(model) && REQUIRE(class_id >= 0 && class_id < nn_class_count(model),
                                             "the model has no class %d", class_id);
    return exists ? model->loaded.names.items[class_id] : NULL;
}

int nn_set_thresholds(nn_model *model, float confidence, float nms_overlap) {
    if (!is_model(model) || !REQUIRE(model->detector, "a classifier has no thresholds") ||
        !REQUIRE(confidence >= 0 && confidence <= 1 && nms_overlap >= 0 && nms_overlap <= 1,
                 "thresholds are from 0 to 1"))
        return 0;
    detector_set_thresholds(model->detector, confidence, nms_overlap);
    return 1;
}
