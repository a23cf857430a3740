#include "load/model.h"

#include <omp.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "load/run_folder.h"
#include "model/builtin.h"
#include "model/network.h"
#include "model/weights.h"
#include "onnx/import.h"

Network *load_cfg_network(const char *path, TextList overrides, Error *error) {
    if (path_has_extension(path, "pt pth")) {
        error_set(error, ERROR_USAGE,
                  "%s: nn reads no PyTorch files; give an ONNX export, as from: yolo export "
                  "model=%s format=onnx",
                  path, path);
        return NULL;
    }
    if (!path_has_extension(path, "weights"))
        return network_load(path, overrides.items, overrides.count, error);
    error_set(error, ERROR_USAGE, "%s: the cfg comes first, then the weights", path);
    return NULL;
}

double network_flops(const Network *network) {
    double flops = 0;
    for (int i = 0; i < network->layer_count; i++)
        flops += network->layers[i].flops;
    return flops;
}

// Each kind of source has a reader. It sets the network, source_has_weights, and any names that
// the source holds.

static bool read_builtin(Model *model, const ModelRequest *request, Error *error) {
    model->network = builtin_network(request->overrides, error);
    model->names = builtin_names();
    model->source_has_weights = true;
    return model->network != NULL;
}

static bool read_cfg(Model *model, const ModelRequest *request, Error *error) {
    const char *weights = request->source.weights;
    model->network = load_cfg_network(request->source.path, request->overrides, error);
    model->source_has_weights = weights != NULL;
    return model->network && (!weights || weights_load(model->network, weights, error));
}

static bool read_onnx(Model *model, const ModelRequest *request, Error *error) {
    model->network = onnx_import(request->source.path, request->overrides, &model->names, error);
    model->source_has_weights = true;
    return model->network != NULL;
}

static bool read_source(Model *model, const ModelRequest *request, Error *error) {
    const char *path = request->source.path;
    if (!path)
        return read_builtin(model, request, error);
    if (path_has_extension(path, "onnx") && !path_is_folder(path))
        return read_onnx(model, request, error);

    if (path_is_folder(path))
        return run_folder_read(model, path, request->overrides, error);
    return read_cfg(model, request, error);
}

// The first that exists: the file at `path`, the source's own, the .names beside the cfg, numbers.
static bool load_names(Model *model, const char *path, Error *error) {
    if (!path && model->names.count > 0)
        return true;
    const Network *network = model->network;
    int classes = network_output_classes(network);
    const char *cfg = network->cfg->path;
    char *beside = must_format("%.*s.names", (int)(path_extension(cfg) - cfg), cfg);
    if (!path && access(beside, F_OK) == 0)
        path = beside;
    names_free(&model->names);
    if (!path)
        model->names = names_numbered(classes);
    bool ok = !path || (names_read(&model->names, path, error) &&
                        names_fit(&model->names, path, classes, cfg, error));
    free(beside);
    return ok;
}

static bool load_files(Model *model, const ModelRequest *request, Error *error) {
    return read_source(model, request, error) &&
           (model->source_has_weights || request->skips_random_weights ||
            weights_randomize(model->network, WEIGHTS_SEED, error)) &&
           (!request->needs_names || load_names(model, request->names, error));
}

typedef struct {
    const char *list;
    Model *model;
    bool ok;
    Error error;
} Opening;

static void *open_in_background(void *argument) {
    Opening *opening = argument;
    Model *model = opening->model;
    opening->ok = !opening->list || open_devices(opening->list, model->devices,
                                                 &model->device_count, &opening->error);
    return NULL;
}

// A GPU takes this long to start and to stop. A core's speed is that of a good one, so that a close
// case goes to the CPU; each picture also has to be decoded.
#define GPU_START_SECONDS 0.5
#define CORE_FLOPS 8e10
#define LEAST_SECONDS_A_FRAME 0.004

static bool may_suit_cpu(const ModelRequest *request) {
    return request->devices && strcmp(request->devices, "auto") == 0 && request->frames > 0 &&
           request->frames * LEAST_SECONDS_A_FRAME < GPU_START_SECONDS;
}

// The network has to be known before the GPU is woken.
static bool open_for_small_job(Model *model, const ModelRequest *request, Error *error) {
    bool ok = load_files(model, request, error);
    double seconds = ok ? network_flops(model->network) / (CORE_FLOPS * omp_get_max_threads()) : 0;
    bool suits_cpu = request->frames * (seconds + LEAST_SECONDS_A_FRAME) < GPU_START_SECONDS;
    if (ok && suits_cpu)
        note("running on the CPU: so small a job ends before a GPU could start");
    if (ok && open_devices(suits_cpu ? "cpu" : "auto", model->devices, &model->device_count, error))
        return true;
    model_free(model);
    return false;
}

// Creating a CUDA context takes about as long as reading large weights, so the two overlap.
bool model_open(Model *model, const ModelRequest *request, Error *error) {
    *model = (Model){0};
    if (!request->takes_several_devices && request->devices && strchr(request->devices, ','))
        return FAIL_AS(error, ERROR_USAGE, "--device %s: this command runs on one device",
                       request->devices);
    if (may_suit_cpu(request))
        return open_for_small_job(model, request, error);
    Opening opening = {.list = request->devices, .model = model};
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, open_in_background, &opening);
    if (problem)
        return FAIL(error, "cannot start a thread: %s", strerror(problem));
    bool loaded = load_files(model, request, error);
    pthread_join(thread, NULL);
    if (loaded && opening.ok)
        return true;
    if (loaded)
        *error = opening.error;
    model_free(model);
    return false;
}

void model_free(Model *model) {
    network_free(model->network);
    names_free(&model->names);
    *model = (Model){0};
}
