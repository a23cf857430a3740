// The training loop: iterations, validations and checkpoints.
#include "train/session_private.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "train/outcome.h"

enum { SAVE_LAST = 100 }; // Darknet's
// Unless the .data file sets savelast, saving takes at most one part in this of a fast run's time,
// and a slow run is saved at least this often.
enum { WORK_PER_SAVE = 50, MOST_UNSAVED_SECONDS = 300 };

// A score below this share of the best is a collapse, if the best is high enough and the
// validation has enough pictures to tell.
#define COLLAPSED_SHARE 0.1F
#define LEAST_TELLING_SCORE 0.1F
enum { LEAST_TELLING_PICTURES = 8 };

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
    session->instability = isfinite(result.loss) ? INSTABILITY_NONE : INSTABILITY_DIVERGED;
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
        if (session->setup.scored->count >= LEAST_TELLING_PICTURES &&
            run_state->best_score >= LEAST_TELLING_SCORE &&
            validation.fitness < COLLAPSED_SHARE * run_state->best_score)
            session->instability = INSTABILITY_COLLAPSED;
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

bool session_save_checkpoint(Session *session, Error *error) {
    const TrainingSetup *setup = &session->setup;
    return trainer_store_weights(setup->trainer, delivered_weights(setup->network), error) &&
           save(session, (Saves){.last = true}, error);
}

// A run without rollbacks goes on in case it recovers, but fails if it ends collapsed.
static bool check_collapse(Session *session, const LogEntry *entry, Ending ending, Error *error) {
    if (session->instability != INSTABILITY_COLLAPSED)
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
    session->instability = INSTABILITY_NONE;
    return true;
}

// With the device idle.
static bool validate_and_save(Session *session, const SessionHooks *hooks, Ending *ending,
                              Error *error) {
    LogEntry entry;
    if (!take_result(session, &entry, error))
        return false;
    if (!trainer_store_weights(session->setup.trainer, delivered_weights(session->setup.network),
                               error) ||
        !check_head_weights(session->setup.network, error)) {
        session->instability = INSTABILITY_DIVERGED;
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

static bool poll_writer(Session *session, Error *error) {
    return checkpoint_writer_poll(&session->writer, error) &&
           (checkpoint_writer_usable_weights(&session->writer) == session->listed_weights ||
            session_write_manifest(session, error));
}

// An iteration's loss is read only once the next is queued, which keeps the device busy.
bool session_train(Session *session, const SessionHooks *hooks, Ending *ending, Error *error) {
    *ending = ending_now(session, hooks);
    session->writer.has_final = ending_is_final(*ending);
    if (*ending != ENDING_NONE) // a kill may have come between the last checkpoint's files
        return session_save_checkpoint(session, error);
    while (*ending == ENDING_NONE) {
        LogEntry entry;
        if (!queue_iteration(session, error) || !poll_writer(session, error))
            return false;
        if (trainer_pending_results(session->setup.trainer) > 1 &&
            !(take_result(session, &entry, error) && record(session, hooks, &entry, error)))
            return false;
        int iteration = session_iteration(session);
        bool pauses = ending_now(session, hooks) || validation_is_due(session, iteration) ||
                      snapshot_is_due(session, iteration) || numbered_is_due(session, iteration) ||
                      checkpoint_is_due(session, iteration);
        if (ranks_any(session->options.ranks, pauses) &&
            !validate_and_save(session, hooks, ending, error))
            return false;
    }
    return true;
}
