#include "train/checkpoint_writer.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "train/checkpoint.h"

typedef struct {
    const char *folder;
    Saves saves;
    int iteration;
    RunState run_state;
    Network live, averaged; // they own only their layers and their weights
    Network *delivered;     // one of the two
    float *optimiser;
    size_t optimiser_count;

    bool ok;
    Error error;
    double started, ended;
} Save;

static void save_free(void *job) {
    Save *save = job;
    free(save->live.layers);
    free(save->live.parameter_values);
    free(save->averaged.layers);
    free(save->averaged.parameter_values);
    free(save->optimiser);
    free(save);
}

static bool copy_weights(Network *copy, const Network *network, Error *error) {
    *copy = *network;
    copy->layers = NEW_ARRAY(Layer, network->layer_count);
    memcpy(copy->layers, network->layers, sizeof(Layer) * network->layer_count);
    copy->parameter_values = NULL;
    if (!network_allocate_parameters(copy, error))
        return false;
    memcpy(copy->parameter_values, network->parameter_values,
           sizeof(float) * network_parameter_size(network));
    return true;
}

static bool copy_optimiser(Save *save, Network *network, Trainer *trainer, Error *error) {
    save->optimiser_count = trainer_state_count(trainer);
    save->optimiser = try_alloc(max_size(save->optimiser_count, 1) * sizeof(float), error);
    if (!save->optimiser || !trainer_get_state(trainer, save->optimiser, error))
        return false;
    if (save->delivered == &save->averaged)
        return trainer_store_weights(trainer, WEIGHTS_LIVE, error) &&
               copy_weights(&save->live, network, error);
    return !trainer_has_average(trainer) ||
           (trainer_store_weights(trainer, WEIGHTS_AVERAGED, error) &&
            copy_weights(&save->averaged, network, error));
}

static bool write_checkpoint(const Save *save, Error *error) {
    char *path = checkpoint_path(save->folder, &save->live, "last.state");
    bool ok = state_write(path, &save->live, &save->run_state, save->optimiser,
                          save->optimiser_count, error) &&
              checkpoint_save_weights(save->folder, &save->live, "last", error) &&
              (!save->averaged.layers ||
               checkpoint_save_weights(save->folder, &save->averaged, "ema", error));
    free(path);
    return ok;
}

// The checkpoint comes last, so that a run that resumes from it has nothing of this iteration left
// to do.
static size_t write_files(void *job) {
    Save *save = job;
    char number[16];
    snprintf(number, sizeof number, "%d", save->iteration);
    const char *tags[] = {save->saves.best ? "best" : NULL, save->saves.numbered ? number : NULL,
                          save->saves.final ? "final" : NULL};
    save->ok = true;
    for (int i = 0; save->ok && i < COUNT_OF(tags); i++)
        save->ok = !tags[i] ||
                   checkpoint_save_weights(save->folder, save->delivered, tags[i], &save->error);
    if (save->ok && save->saves.last)
        save->ok = write_checkpoint(save, &save->error);
    save->ended = clock_seconds();
    return 0;
}

CheckpointWriter checkpoint_writer_create(const char *folder) {
    return (CheckpointWriter){folder, pool_create(1, 1, write_files), .saved_iteration = -1};
}

void checkpoint_writer_free(CheckpointWriter *writer) {
    pool_free(writer->pool, save_free);
}

const char *checkpoint_writer_usable_weights(const CheckpointWriter *writer) {
    if (writer->has_best)
        return "best.weights";
    if (writer->has_final)
        return "final.weights";
    return writer->saved_iteration >= 0 ? "last.weights" : NULL;
}

bool checkpoint_writer_start(CheckpointWriter *writer, Saves saves, Network *network,
                             Trainer *trainer, const RunState *run_state, Error *error) {
    if (!saves.best && !saves.numbered && !saves.final && !saves.last)
        return true;
    if (!checkpoint_writer_finish(writer, error))
        return false;
    Save *save = NEW(Save);
    *save = (Save){writer->folder, saves, trainer_iteration(trainer), *run_state,
                   .started = clock_seconds()};
    save->delivered = delivered_weights(network) == WEIGHTS_LIVE ? &save->live : &save->averaged;
    bool ok = copy_weights(save->delivered, network, error) &&
              (!saves.last || copy_optimiser(save, network, trainer, error));
    if (ok)
        pool_submit(writer->pool, save);
    else
        save_free(save);
    return ok;
}

bool checkpoint_writer_poll(CheckpointWriter *writer, Error *error) {
    return !pool_is_ready(writer->pool) || checkpoint_writer_finish(writer, error);
}

bool checkpoint_writer_finish(CheckpointWriter *writer, Error *error) {
    Save *save = pool_collect(writer->pool);
    if (!save)
        return true;
    bool ok = save->ok;
    writer->has_best |= ok && save->saves.best;
    writer->has_final |= ok && save->saves.final;
    if (!ok) {
        *error = save->error;
    } else if (save->saves.last) {
        writer->saved_iteration = save->iteration;
        writer->saving_seconds = save->ended - save->started;
    }
    save_free(save);
    return ok;
}
