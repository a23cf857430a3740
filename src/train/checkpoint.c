#include "train/checkpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "graph/training.h"
#include "model/weights.h"
#include "train/priors.h"

char *checkpoint_path(const char *folder, const Network *network, const char *suffix) {
    const char *name = path_name(network->cfg->path);
    return must_format("%s/%.*s_%s", folder, (int)strcspn(name, "."), name, suffix);
}

bool check_folder(const char *folder, Error *error) {
    char *copy = must_strdup(folder), *nearest = copy;
    struct stat status;
    while (stat(nearest, &status) != 0 && strcmp(nearest, ".") != 0)
        nearest = dirname(nearest);
    bool is_folder = stat(nearest, &status) == 0 && S_ISDIR(status.st_mode);
    bool ok = (is_folder && access(nearest, W_OK | X_OK) == 0) ||
              FAIL(error, "cannot write checkpoints in %s (%s: %s); choose another folder", folder,
                   nearest, strerror(is_folder ? errno : ENOTDIR));
    free(copy);
    return ok;
}

bool network_initialize(Network *network, uint64_t seed, Error *error) {
    if (!network_allocate_parameters(network, error))
        return false;
    for (int i = 0; i < network->layer_count; i++) {
        Layer *layer = &network->layers[i];
        Random random = random_branch(random_seeded(~seed), (uint64_t)i);
        for (int j = 0; j < layer->parameter_count; j++)
            parameter_initialize(&layer->parameters[j], random_branch(random, (uint64_t)j));
    }
    network->seen = 0;
    return true;
}

static void warn_of_frozen_noise(const Network *network, int loaded_layers) {
    int frozen = network_frozen_layers(network);
    if (network_has_parameters(network, loaded_layers, frozen))
        warning("%s: stopbackward=1 freezes layers that have only random weights; give WEIGHTS "
                "that hold layers 0 to %d, or remove it",
                cfg_place(network->layers[frozen - 1].section, "stopbackward").text, frozen - 1);
}

static bool load_given(Network *network, const StartOptions *options, Error *error) {
    int layers = 0;
    if (options->weights && !weights_load_backbone(network, options->weights, &layers, error))
        return false;
    if (options->weights && layers < network->layer_count)
        note("%s holds layers 0 to %d; the rest start from random weights", options->weights,
             layers - 1);
    if (layers < network->layer_count || options->clear)
        network->seen = 0;
    if (options->is_recipe)
        return true;
    set_head_priors(network, layers);
    warn_of_frozen_noise(network, layers);
    return true;
}

static bool resume_from_state(Network *network, const StartOptions *options, const char *path,
                              TrainingState *state, Error *error) {
    if (!state_read(state, path, network, error)) {
        error_append(error, ". Without that file, --resume goes on from the weights alone");
        return false;
    }
    state_restore_weights(state, network);
    if (options->seed_is_given && options->seed != state->run_state.seed)
        warning("--seed is ignored: the run goes on with its own seed, %" PRIu64,
                state->run_state.seed);
    return true;
}

// Darknet's way to resume is to name the last weights.
static bool adopt_state(const Network *network, const char *path, TrainingState *state) {
    TrainingState found;
    Error unusable;
    if (network->seen == 0 || !state_read(&found, path, network, &unusable))
        return false;
    bool matches = state_has_weights_of(&found, network);
    if (matches)
        *state = found;
    else
        free(found.bytes);
    return matches;
}

static bool start_from(Network *network, const StartOptions *options, const char *state_path,
                       const char *last_path, TrainingState *state, Error *error) {
    if (options->resume && path_exists(state_path))
        return resume_from_state(network, options, state_path, state, error);
    if (options->resume && path_exists(last_path)) {
        warning("there is no %s, so the run goes on from %s with a fresh optimiser", state_path,
                last_path);
        return weights_load(network, last_path, error);
    }
    if (options->resume)
        note("%s holds no checkpoint yet, so the run starts from the beginning", options->folder);
    if (!load_given(network, options, error))
        return false;
    if (!adopt_state(network, state_path, state) && path_exists(last_path))
        warning("%s is from an earlier run, and this one will replace it; to keep it, stop now and "
                "use --resume or another --out",
                last_path);
    return true;
}

bool checkpoint_start(Network *network, const StartOptions *options, TrainingState *state,
                      Error *error) {
    *state = (TrainingState){.run_state = {.seed = options->seed}};
    char *state_path = checkpoint_path(options->folder, network, "last.state");
    char *last_path = checkpoint_path(options->folder, network, "last.weights");
    bool has_weights = options->is_recipe && network->parameter_values;
    bool ok = (has_weights || network_initialize(network, options->seed, error)) &&
              start_from(network, options, state_path, last_path, state, error);
    free(state_path);
    free(last_path);
    return ok;
}

bool checkpoint_save_weights(const char *folder, const Network *network, const char *tag,
                             Error *error) {
    char *stem = checkpoint_path(folder, network, tag), *path = must_format("%s.weights", stem);
    bool ok = weights_save(network, network->layer_count, path, error);
    free(path);
    free(stem);
    return ok;
}
