#include "train/session_private.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "model/int8_ranges.h"
#include "model/network.h"
#include "train/preview.h"
#include "train/rank_checks.h"

enum { LEAST_VALIDATION_GAP = 100, VALIDATION_EPOCHS = 4 }; // Darknet's
// A long validation list is scored less often than that, so that it does not slow the run.
enum { TRAINED_PER_SCORED = 40, FEWEST_VALIDATIONS = 8 };

int session_iteration(const Session *session) {
    return trainer_iteration(session->setup.trainer);
}

const RunState *session_run_state(const Session *session) {
    return &session->run_state;
}

const RunResult *session_result(const Session *session) {
    return &session->result;
}

Program *session_last_step(Session *session, Error *error) {
    Program *program = trainer_program(session->setup.trainer);
    Shape size = tensor_shape(program->graph, program->graph->input);
    return network_resize(session->setup.network, size.width, size.height, error) ? program : NULL;
}

static bool check_remaining(const Network *network, const SessionOptions *options, bool is_resumed,
                            Error *error) {
    uint64_t done = network->seen / (uint64_t)pictures_per_iteration(network);
    uint64_t last = (uint64_t)network->settings.max_batches;
    if (done > last || (done == last && !is_resumed))
        return CFG_FAIL(error, &network->cfg->sections[0], "max_batches",
                        "the weights are at iteration %llu, and max_batches is %d, so nothing "
                        "would be trained; add --clear to count from 0 again, or raise max_batches",
                        (unsigned long long)done, network->settings.max_batches);
    if (options->stop_at && (uint64_t)options->stop_at < done + !is_resumed)
        return FAIL(error,
                    "--stop-at %d: the weights are at iteration %d already; give a later one",
                    options->stop_at, (int)done);
    return true;
}

static bool restore_optimiser(Trainer *trainer, const TrainingState *state, Error *error) {
    if (state->optimiser_count == trainer_state_count(trainer))
        return trainer_set_state(trainer, state->optimiser, error);
    warning("the cfg has another optimiser than the checkpoint had, so it starts afresh");
    return true;
}

static bool build_trainer(Session *session, Error *error) {
    TrainingSetup *setup = &session->setup;
    TrainingState state;
    bool ok = checkpoint_start(setup->network, &session->options.start, &state, error);
    session->run_state = state.run_state;
    setup->seed = state.run_state.seed;
    setup->rollbacks = (int)state.run_state.rollbacks;
    RunFiles files = run_files(session);
    bool is_resumed = state.bytes && session->options.start.resume;
    ok = ok && check_ranks_share_start(setup->ranks, setup->network, &state, error) &&
         check_remaining(setup->network, &session->options, is_resumed, error) &&
         device_connect(setup->device, setup->ranks, error) && setup_build(setup, error) &&
         (!state.bytes || restore_optimiser(setup->trainer, &state, error)) &&
         (!writes(session) || keep_earlier_weights(&files, state.bytes != NULL, error));
    if (ok && state.bytes) {
        session->writer.saved_iteration = session_iteration(session);
        char *best = checkpoint_path(session->folder, setup->network, "best.weights");
        session->writer.has_best = state.run_state.best_iteration > 0 && path_exists(best);
        free(best);
    }
    free(state.bytes);
    return ok;
}

static size_t cache_bytes(const Session *session) {
    const Device *device = session->setup.device;
    if (session->options.cache_mib >= 0)
        return (size_t)session->options.cache_mib << 20;
    const Ranks *ranks = session->setup.ranks;
    size_t sharers = ranks && !device->target.is_gpu ? (size_t)ranks->local_count : 1;
    size_t own = device->memory_bytes / sharers;
    return own > device->peak_bytes ? (own - device->peak_bytes) / 4 : 0;
}

// Classes that come from folders have no file of names yet, and nn classify will want one.
static bool save_class_names(const Session *session, const Splits *splits, Error *error) {
    if (network_last_head(session->setup.network) || data_file_names(session->data))
        return true;
    char *path = must_format("%s/classes.names", session->folder);
    bool ok = names_write(&splits->names, path, error);
    if (ok)
        note("the classes are the pictures' folders; %s lists them, for --names", path);
    free(path);
    return ok;
}

bool session_write_manifest(Session *session, Error *error) {
    RunFiles files = run_files(session);
    session->listed_weights = checkpoint_writer_usable_weights(&session->writer);
    return !writes(session) ||
           run_files_write_manifest(&files, session->listed_weights, &session->result, error);
}

static bool start_records(Session *session, const Splits *splits, const LoaderOptions *loading,
                          Error *error) {
    const TrainingSetup *setup = &session->setup;
    int done = session_iteration(session);
    RunFiles files = run_files(session);
    char *preview = must_format("%s/first_batch.jpg", session->folder);
    // The preview comes first, since it marks the folder's files as a run's own.
    bool ok = (done > 0 || preview_write(setup->network, splits, *loading, preview, error)) &&
              save_class_names(session, splits, error) && run_files_write_model(&files, error) &&
              session_write_manifest(session, error) && open_log(session, error);
    free(preview);
    remove_abandoned_files(session->folder);
    return ok;
}

static bool check_data(const Session *session, Splits *splits, Error *error) {
    const TrainingSetup *setup = &session->setup;
    if (setup->ranks && splits->faults.errors == 0) {
        if (!check_ranks_share_job(setup->network, setup->device, session->data, splits,
                                   &session->options, error))
            return false;
        check_pictures_together(setup->ranks, &splits->train, &splits->faults);
        check_pictures_together(setup->ranks, &splits->valid, &splits->faults);
    }
    return faults_allow_use(&splits->faults, error);
}

static int validation_gap(const Session *session, int train_count) {
    const TrainingSetup *setup = &session->setup;
    int epochs = session->options.validation_epochs;
    double batch = pictures_per_iteration(setup->network);
    int cfg_epochs = setup->network->settings.validation_epochs;
    if (!epochs && cfg_epochs)
        return (int)fmin(ceil((double)cfg_epochs * train_count / batch), INT_MAX);
    double gap = (double)(epochs ? epochs : VALIDATION_EPOCHS) * train_count / batch;
    if (!epochs && setup->scored)
        gap = fmax(gap, fmin((double)TRAINED_PER_SCORED * setup->scored->count / batch,
                             (double)last_iteration(session) / FEWEST_VALIDATIONS));
    return (int)fmin(fmax(gap, LEAST_VALIDATION_GAP), INT_MAX);
}

static bool prepare(Session *session, Splits *splits, Error *error) {
    TrainingSetup *setup = &session->setup;
    network_clear_int8_ranges(setup->network); // they would not fit the new weights
    if (!check_training_settings(setup->network, error) || !check_data(session, splits, error) ||
        (writes(session) &&
         !(check_folder(session->folder, error) &&
           run_lock_take(&session->lock, session->folder, setup->network, error))) ||
        !build_trainer(session, error))
        return false;
    session->validation_gap = validation_gap(session, splits->train.count);
    LoaderOptions loading = {setup->seed, setup->mini_batch, setup->largest,
                             .cache_bytes = cache_bytes(session)};
    session->loader = loader_create(setup->network, setup->device, &splits->train, &loading);
    return !writes(session) || start_records(session, splits, &loading, error);
}

Session *session_create(Network *network, Device *device, const DataFile *data, Splits *splits,
                        const SessionOptions *options, Error *error) {
    Session *session = NEW(Session);
    *session =
        (Session){.options = *options,
                  .data = data,
                  .folder = options->start.folder,
                  .splits = splits,
                  .setup = {network, device, options->validates ? splits_scored(splits) : NULL,
                            options->program, options->ranks},
                  .writer = checkpoint_writer_create(options->start.folder)};
    if (prepare(session, splits, error))
        return session;
    session_free(session);
    return NULL;
}

void session_free(Session *session) {
    if (!session)
        return;
    checkpoint_writer_free(&session->writer);
    setup_free(&session->setup);
    loader_free(session->loader);
    snapshot_free(&session->snapshot);
    run_log_close(&session->log);
    run_lock_release(&session->lock);
    free(session);
}
