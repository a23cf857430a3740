// Loading and freeing networks and their class names.
#include <stdatomic.h>

#include "api/darknet/internal.h"
#include "base/alloc.h"
#include "data/data_file.h"

enum { ANY_DEVICE = -2, CPU = -1 };

static atomic_int chosen_gpu = ANY_DEVICE;

const char *darknet_error(void) {
    return nn_error();
}

void cuda_set_device(int index) {
    chosen_gpu = index < 0 ? CPU : index;
}

void init_cpu(void) {
    chosen_gpu = CPU;
}

network *load_network_custom(const char *cfg, const char *weights, int clear, int batch) {
    (void)clear; // it resets the count of training iterations
    if (!DARKNET_REQUIRE(cfg, "the cfg is NULL"))
        return NULL;
    char device[32];
    int gpu = chosen_gpu;
    snprintf(device, sizeof device, "device=gpu:%d", gpu);
    const char *options[] = {gpu >= 0 ? device : gpu == CPU ? "device=cpu" : NULL, NULL};
    nn_model *model = open_uncompiled(cfg, weights && *weights ? weights : NULL, options);
    network *net = model ? calloc(1, sizeof *net) : NULL;
    if (darknet_checked(model && REQUIRE(net, "out of memory")))
        *net = (network){.model = model, .batch = max_int(batch, 1)};
    else
        nn_close(model);
    return net;
}

network *load_network(const char *cfg, const char *weights, int clear) {
    return load_network_custom(cfg, weights, clear, 1);
}

static bool free_programs(void *context, Error *error) {
    (void)error;
    network *net = context;
    for (int i = 0; i < COUNT_OF(net->programs); i++)
        program_free(net->programs[i]);
    return true;
}

void free_network_ptr(network *net) {
    if (!net)
        return;
    library_call(&net->model->scope, free_programs, net);
    nn_close(net->model);
    free(net->input);
    free(net->output);
    free(net);
}

int network_width(network *net) {
    return is_network(net) ? nn_input_width(net->model) : 0;
}

int network_height(network *net) {
    return is_network(net) ? nn_input_height(net->model) : 0;
}

// nn loads no recurrent layers, so no network has a state.
void reset_rnn(network *net) {
    (void)net;
}

typedef struct {
    const char *path;
    metadata result;
} MetadataCall;

static bool read_metadata(void *context, Error *error) {
    MetadataCall *call = context;
    DataFile *data = data_file_read(call->path, error);
    if (!data)
        return false;
    const char *path = data_file_names(data);
    Names names = {0};
    bool ok = (path || FAIL(error, "%s has neither names= nor labels=", call->path)) &&
              names_read(&names, path, error) &&
              (!data->classes || names_fit(&names, path, data->classes, call->path, error));
    if (ok)
        call->result = (metadata){names.count, names.items};
    else
        names_free(&names);
    data_file_free(data);
    return ok;
}

metadata get_metadata(const char *data_file) {
    MetadataCall call = {.path = data_file};
    darknet_checked(REQUIRE(data_file, "the data file is NULL") &&
                    library_call(NULL, read_metadata, &call));
    return call.result;
}

void free_ptrs(void **pointers, int count) {
    for (int i = 0; pointers && i < count; i++)
        free(pointers[i]);
    free(pointers);
}
