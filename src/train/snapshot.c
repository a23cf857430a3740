#include "train/snapshot.h"

#include "base/alloc.h"
#include "model/network.h"

static bool allocate_once(float **values, size_t count, Error *error) {
    if (!*values)
        *values = try_alloc(max_size(count, 1) * sizeof(float), error);
    return *values != NULL;
}

bool snapshot_take(Snapshot *snapshot, const TrainingSetup *setup, const RunState *run_state,
                   Error *error) {
    size_t weight_count = network_parameter_size(setup->network);
    if (!allocate_once(&snapshot->weights, weight_count, error) ||
        !allocate_once(&snapshot->optimiser, trainer_state_count(setup->trainer), error) ||
        !trainer_store_weights(setup->trainer, WEIGHTS_LIVE, error) ||
        !trainer_get_state(setup->trainer, snapshot->optimiser, error))
        return false;
    memcpy(snapshot->weights, setup->network->parameter_values, weight_count * sizeof(float));
    snapshot->iteration = trainer_iteration(setup->trainer);
    snapshot->seen = setup->network->seen;
    snapshot->run_state = *run_state;
    return true;
}

bool snapshot_restore(const Snapshot *snapshot, TrainingSetup *setup, Error *error) {
    Network *network = setup->network;
    if (!program_finish(trainer_program(setup->trainer), error))
        return false;
    trainer_free(setup->trainer);
    setup->trainer = NULL;
    memcpy(network->parameter_values, snapshot->weights,
           network_parameter_size(network) * sizeof(float));
    network->seen = snapshot->seen;
    return network_resize(network, setup->cfg_size.width, setup->cfg_size.height, error) &&
           setup_build(setup, error) &&
           trainer_set_state(setup->trainer, snapshot->optimiser, error);
}

void snapshot_free(Snapshot *snapshot) {
    free(snapshot->weights);
    free(snapshot->optimiser);
    *snapshot = (Snapshot){0};
}
