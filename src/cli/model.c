#include "cli/model.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "model/builtin.h"
#include "model/network.h"
#include "model/weights.h"

Network *load_network(const Arguments *arguments, const char *cfg, Error *error) {
    if (!path_has_extension(cfg, "weights"))
        return network_load(cfg, arguments->overrides.items, arguments->overrides.count, error);
    error_set(error, ERROR_USAGE, "%s: the cfg comes first, then the weights", cfg);
    return NULL;
}

double network_flops(const Network *network) {
    double flops = 0;
    for (int i = 0; i < network->layer_count; i++)
        flops += network->layers[i].flops;
    return flops;
}

static bool load_builtin_model(Model *model, const Arguments *arguments, Error *error) {
    model->network = builtin_network(arguments->overrides, error);
    model->names = builtin_names();
    return model->network != NULL;
}

static bool load_names(Model *model, const char *path, Error *error) {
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

static bool load_files(Model *model, const Arguments *arguments, const ModelRequest *request,
                       Error *error) {
    const char *names = arguments->names ? arguments->names : request->names;
    if (!request->cfg)
        return load_builtin_model(model, arguments, error) &&
               (!names || load_names(model, names, error));
    model->network = load_network(arguments, request->cfg, error);
    return model->network &&
           (request->weights ? weights_load(model->network, request->weights, error)
                             : weights_randomize(model->network, WEIGHTS_SEED, error)) &&
           (!request->needs_names || load_names(model, names, error));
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
    opening->ok =
        open_devices(opening->list, model->devices, &model->device_count, &opening->error);
    return NULL;
}

// Creating a CUDA context takes about as long as reading large weights.
bool model_load(Model *model, const Arguments *arguments, ModelRequest request, Error *error) {
    *model = (Model){0};
    if (!request.takes_several_devices && strchr(arguments->device, ','))
        return FAIL_AS(error, ERROR_USAGE, "--device %s: this command runs on one device",
                       arguments->device);
    Opening opening = {.list = arguments->device, .model = model};
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, open_in_background, &opening);
    if (problem)
        return FAIL(error, "cannot start a thread: %s", strerror(problem));
    bool loaded = load_files(model, arguments, &request, error);
    if (loaded && request.meanwhile)
        request.meanwhile(request.context);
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
