#include "train/session.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "model/network.h"
#include "model/weights.h"
#include "train/checkpoint_writer.h"
#include "train/earlier_run.h"
#include "train/loader.h"
#include "train/outcome.h"
#include "train/preview.h"
#include "train/rank_checks.h"
#include "train/run_files.h"
#include "train/snapshot.h"

// Darknet's.
enum { SAVE_LAST = 100, LEAST_VALIDATION_GAP = 100, VALIDATION_EPOCHS = 4 };
// A long validation list is scored less often than that, so that it does not slow the run.
enum { TRAINED_PER_SCORED = 40, FEWEST_VALIDATIONS = 8 };
// Unless the .data file sets savelast, saving takes at most one part in this of a fast run's time,
// and a slow run is saved at least this often.
enum { WORK_PER_SAVE = 50, MOST_UNSAVED_SECONDS = 300 };

// A score below this share of the best is a collapse, once the best is high enough to tell.
#define COLLAPSED_SHARE 0.1F
#define LEAST_TELLING_SCORE 0.1F

struct Session {
    SessionOptions options;
    const DataFile *data;
    const char *folder;
    const Splits *splits;
    TrainingSetup setup;
    Loader *loader;
    RunLog log;
    RunState run_state;
    int validation_gap;
    Snapshot snapshot;
    RunResult result;
    bool has_diverged; // the failure at hand is one that a rollback may cure
    CheckpointWriter writer;
    RunLock lock;
    double saved_at; // when the last checkpoint was begun
};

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

static int last_iteration(const Session *session) {
    return session->setup.network->settings.max_batches;
}

static bool writes(const Session *session) {
    return rank_index(session->options.ranks) == 0;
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
    bool is_resumed = state.bytes && session->options.start.resume;
    ok = ok && check_ranks_share_start(setup->ranks, setup->network, &state, error) &&
         check_remaining(setup->network, &session->options, is_resumed, error) &&
         device_connect(setup->device, setup->ranks, error) && setup_build(setup, error) &&
         (!state.bytes || restore_optimiser(setup->trainer, &state, error)) &&
         (!writes(session) || keep_earlier_weights(&session->options.start, setup->network,
                                                   state.bytes != NULL, error));
    if (ok && state.bytes)
        session->writer.saved_iteration = session_iteration(session);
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

static bool open_log(Session *session, Error *error) {
    return run_log_open(&session->log, session->folder, session_iteration(session),
                        last_iteration(session), setup_score_name(&session->setup), error);
}

static RunFiles run_files(const Session *session) {
    return (RunFiles){&session->options.start, session->setup.network, &session->splits->names,
                      session->setup.scored};
}

static bool start_records(Session *session, const Splits *splits, const LoaderOptions *loading,
                          Error *error) {
    const TrainingSetup *setup = &session->setup;
    int done = session_iteration(session);
    RunFiles files = run_files(session);
    char *preview = must_format("%s/first_batch.jpg", session->folder);
    bool ok = save_class_names(session, splits, error) &&
              (done > 0 || preview_write(setup->network, splits, *loading, preview, error)) &&
              run_files_write(&files, error) && open_log(session, error);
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

static bool queue_iteration(Session *session, Error *error) {
    const TrainingSetup *setup = &session->setup;
    int iteration = session_iteration(session) + 1;
    Shape size = size_for_iteration(setup->network, setup->cfg_size, setup->seed, iteration);
    if (!trainer_resize(setup->trainer, size.width, size.height, error))
        return false;
    for (int i = 0; i < setup->subdivisions; i++) {
        View input;
        Labels labels;
        if (!trainer_input(setup->trainer, &input, error) ||
            !loader_fill(session->loader, iteration, trainer_position(setup->trainer), &input,
                         &labels, error) ||
            !trainer_queue(setup->trainer, &labels, error))
            return false;
    }
    return true;
}

static bool validation_is_due(const Session *session, int iteration) {
    bool is_regular = iteration % session->validation_gap == 0 &&
                      iteration >= session->setup.network->settings.burn_in;
    return session->setup.scored && (is_regular || iteration == last_iteration(session));
}

static bool snapshot_is_due(const Session *session, int iteration) {
    return session->setup.network->settings.rollbacks > 0 &&
           iteration % session->validation_gap == 0 && iteration < last_iteration(session);
}

static bool numbered_is_due(const Session *session, int iteration) {
    int gap = session->data->saveweights;
    if (!gap && session->options.start.is_recipe)
        return false;
    return iteration % (gap ? gap : last_iteration(session) < 10000 ? 1000 : 10000) == 0;
}

static bool checkpoint_is_due(const Session *session, int iteration) {
    if (!writes(session))
        return false;
    if (session->data->savelast)
        return iteration % session->data->savelast == 0;
    double unsaved = clock_seconds() - session->saved_at;
    return unsaved > MOST_UNSAVED_SECONDS ||
           (iteration % SAVE_LAST == 0 && unsaved > WORK_PER_SAVE * session->writer.saving_seconds);
}

static Ending ending_now(const Session *session, const SessionHooks *hooks) {
    int iteration = session_iteration(session), patience = session->options.patience;
    if (!patience)
        patience = session->setup.network->settings.patience;
    if (iteration == last_iteration(session))
        return ENDING_FINISHED;
    if (patience && session->run_state.stale_validations >= patience)
        return ENDING_OUT_OF_PATIENCE;
    if (iteration > 0 && iteration == session->options.stop_at)
        return ENDING_STOP_AT;
    return ranks_any(session->options.ranks, *hooks->interrupted) ? ENDING_INTERRUPTED
                                                                  : ENDING_NONE;
}

static bool take_result(Session *session, LogEntry *entry, Error *error) {
    IterationResult result;
    if (!trainer_take_result(session->setup.trainer, &result, error))
        return false;
    session->has_diverged = !isfinite(result.loss);
    if (!isfinite(result.loss) && program_uses_fp16(trainer_program(session->setup.trainer)))
        return FAIL(error,
                    "the loss of iteration %d is not finite: half precision may have overflowed. "
                    "Train with --precision bf16 and no precision=fp16, or lower learning_rate",
                    result.iteration);
    if (!isfinite(result.loss))
        return FAIL(error,
                    "the loss of iteration %d is not finite: training has diverged. Lower "
                    "learning_rate, raise burn_in, or set max_delta in the heads",
                    result.iteration);
    float *average = &session->run_state.average_loss;
    *average = *average == 0 ? result.loss : 0.9F * *average + 0.1F * result.loss;
    uint64_t seen = (uint64_t)result.iteration * pictures_per_iteration(session->setup.network);
    *entry = (LogEntry){result.iteration, result.loss,
                        *average,         result.rate,
                        .seen = seen,     .epoch = (double)seen / session->splits->train.count};
    memcpy(entry->parts, result.parts, sizeof entry->parts);
    return true;
}

static bool record(Session *session, const SessionHooks *hooks, const LogEntry *entry,
                   Error *error) {
    if (!writes(session))
        return true;
    hooks->report(hooks->context, entry, &session->run_state);
    return run_log_add(&session->log, entry, error);
}

static bool validate(Session *session, LogEntry *entry, Error *error) {
    Validation validation;
    if (!setup_validate(&session->setup, &validation, error))
        return false;
    scores_free(&validation.details);
    entry->score = validation.score;
    entry->ap = validation.ap;
    entry->score_name = setup_score_name(&session->setup);
    RunState *run_state = &session->run_state;
    if (run_state->best_iteration > 0 && validation.fitness <= run_state->best_score) {
        run_state->stale_validations++;
        session->has_diverged = run_state->best_score >= LEAST_TELLING_SCORE &&
                                validation.fitness < COLLAPSED_SHARE * run_state->best_score;
        return true;
    }
    run_state->best_score = validation.fitness;
    run_state->best_iteration = entry->iteration;
    run_state->stale_validations = 0;
    return true;
}

static bool save(Session *session, Saves saves, Error *error) {
    const TrainingSetup *setup = &session->setup;
    if (!writes(session))
        return true;
    if (saves.last)
        session->saved_at = clock_seconds();
    return checkpoint_writer_start(&session->writer, saves, setup->network, setup->trainer,
                                   &session->run_state, error) &&
           (!saves.last || run_log_draw(&session->log, error));
}

static bool save_checkpoint(Session *session, Error *error) {
    const TrainingSetup *setup = &session->setup;
    return trainer_store_weights(setup->trainer, delivered_weights(setup->network), error) &&
           save(session, (Saves){.last = true}, error);
}

// A run that cannot roll back is left to recover, but may not end so.
static bool check_collapse(Session *session, const LogEntry *entry, Ending ending, Error *error) {
    if (!session->has_diverged)
        return true;
    char *best = checkpoint_path(session->folder, session->setup.network, "best.weights");
    error_set(error, ERROR_GENERAL,
              "%s fell to %.4f at iteration %d, far below that of iteration %d in %s: training has "
              "collapsed. Lower learning_rate, or raise burn_in",
              entry->score_name, entry->score, entry->iteration, session->run_state.best_iteration,
              best);
    free(best);
    if (session->setup.network->settings.rollbacks > 0 || ending_is_final(ending))
        return false;
    warning("%s", error->message);
    session->has_diverged = false;
    return true;
}

// With the device idle.
static bool take_stock(Session *session, const SessionHooks *hooks, Ending *ending, Error *error) {
    LogEntry entry;
    if (!take_result(session, &entry, error))
        return false;
    if (!trainer_store_weights(session->setup.trainer, delivered_weights(session->setup.network),
                               error) ||
        !check_head_weights(session->setup.network, error)) {
        session->has_diverged = true;
        return false;
    }
    Error failure;
    bool scored =
        !validation_is_due(session, entry.iteration) || validate(session, &entry, &failure);
    *ending = ending_now(session, hooks);
    Saves saves = {.best = session->run_state.best_iteration == entry.iteration,
                   .numbered = numbered_is_due(session, entry.iteration),
                   .final = ending_is_final(*ending),
                   .last = *ending || !scored || checkpoint_is_due(session, entry.iteration)};
    bool ok = record(session, hooks, &entry, error) &&
              check_collapse(session, &entry, *ending, error) && save(session, saves, error) &&
              (!snapshot_is_due(session, entry.iteration) ||
               snapshot_take(&session->snapshot, &session->setup, &session->run_state, error));
    if (!scored)
        *error = failure;
    return ok && scored;
}

// An iteration's loss is read only once the next is queued, which keeps the device busy.
static bool train(Session *session, const SessionHooks *hooks, Ending *ending, Error *error) {
    *ending = ending_now(session, hooks);
    if (*ending != ENDING_NONE) // a kill may have come between the last checkpoint's files
        return save_checkpoint(session, error);
    while (*ending == ENDING_NONE) {
        LogEntry entry;
        if (!queue_iteration(session, error) || !checkpoint_writer_poll(&session->writer, error))
            return false;
        if (trainer_pending_results(session->setup.trainer) > 1 &&
            !(take_result(session, &entry, error) && record(session, hooks, &entry, error)))
            return false;
        int iteration = session_iteration(session);
        bool pauses = ending_now(session, hooks) || validation_is_due(session, iteration) ||
                      snapshot_is_due(session, iteration) || numbered_is_due(session, iteration) ||
                      checkpoint_is_due(session, iteration);
        if (ranks_any(session->options.ranks, pauses) && !take_stock(session, hooks, ending, error))
            return false;
    }
    return true;
}

// Takes the failure in `error`, and leaves it there if the run cannot go on.
static bool roll_back(Session *session, Error *error) {
    TrainingSetup *setup = &session->setup;
    if (!session->has_diverged || !session->snapshot.weights)
        return false;
    if (setup->rollbacks >= setup->network->settings.rollbacks) {
        error_append(error, ". Going back at a lower rate did not help, %d times",
                     setup->rollbacks);
        return false;
    }
    setup->rollbacks++;
    warning("%s. nn goes back to iteration %d, at %g times the learning rate", error->message,
            session->snapshot.iteration, pow(ROLLBACK_RATE_FACTOR, setup->rollbacks));
    session->has_diverged = false;
    session->run_state = session->snapshot.run_state;
    session->run_state.rollbacks = (uint64_t)setup->rollbacks;
    run_log_close(&session->log);
    return checkpoint_writer_finish(&session->writer, error) &&
           snapshot_restore(&session->snapshot, setup, error) &&
           (!writes(session) || open_log(session, error)) && save_checkpoint(session, error);
}

static bool train_with_rollbacks(Session *session, const SessionHooks *hooks, Ending *ending,
                                 Error *error) {
    if (session->setup.network->settings.rollbacks > 0 &&
        !snapshot_take(&session->snapshot, &session->setup, &session->run_state, error))
        return false;
    while (!train(session, hooks, ending, error))
        if (!roll_back(session, error))
            return false;
    return true;
}

// The network holds the last weights that were seen to be finite. Another run's checkpoint stays.
static void point_to_good_weights(const Session *session, Error *error) {
    const Network *network = session->setup.network;
    char *path = checkpoint_path(session->folder, network, "last.weights");
    int iteration = session->writer.saved_iteration;
    Error unsaved;
    if (iteration < 0 && !path_exists(path) &&
        checkpoint_save_weights(session->folder, network, "last", &unsaved))
        iteration = (int)(network->seen / (uint64_t)pictures_per_iteration(network));
    if (iteration >= 0)
        error_append(error, "\nThe last good weights, of iteration %d, are in %s.", iteration,
                     path);
    free(path);
}

// Scores the best weights again, since a resumed run has only their file.
static bool report_on_best(Session *session, Error *error) {
    TrainingSetup *setup = &session->setup;
    char *path = checkpoint_path(session->folder, setup->network, "best.weights");
    bool has_best = ranks_any(setup->ranks, writes(session) && path_exists(path));
    bool ok = !has_best || !writes(session) || weights_load(setup->network, path, error);
    forget_input(path);
    free(path);
    if (!ok || !has_best)
        return ok;
    share_first_ranks_weights(setup->ranks, setup->network);
    Validation validation;
    if (!setup_validate(setup, &validation, error))
        return false;
    const Scores *scores = &validation.details;
    session->result = (RunResult){true, scores->overall.ap50, scores->overall.ap, scores->best_f1,
                                  scores->best_thresh};
    RunFiles files = run_files(session);
    ok = !writes(session) || (run_files_add_result(&files, &session->result, error) &&
                              run_files_write_report(&files, session->run_state.best_iteration,
                                                     scores, &session->log, error));
    scores_free(&validation.details);
    return ok;
}

static bool conclude(Session *session, Error *error) {
    const Network *network = session->setup.network;
    if (!session->setup.scored || !network_last_head(network))
        return true;
    return report_on_best(session, error) &&
           check_something_was_learned(network, &session->run_state, session_iteration(session),
                                       session->folder, error);
}

bool session_run(Session *session, const SessionHooks *hooks, Ending *ending, Error *error) {
    session->saved_at = clock_seconds();
    if (train_with_rollbacks(session, hooks, ending, error) &&
        checkpoint_writer_finish(&session->writer, error)) {
        bool ok = !ending_is_final(*ending) || conclude(session, error);
        if (ok)
            ranks_meet(session->options.ranks); // none ends the job while rank 0 is still saving
        return ok;
    }
    Error later;
    checkpoint_writer_finish(&session->writer, &later);
    if (writes(session))
        point_to_good_weights(session, error);
    return false;
}
