// Running a session: rollbacks, what a failure leaves behind, and the final report.
#include "train/session_private.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "model/weights.h"
#include "train/outcome.h"
#include "train/rank_checks.h"

// Takes the failure in `error`, and leaves it there if the run cannot go on.
static bool roll_back(Session *session, Error *error) {
    TrainingSetup *setup = &session->setup;
    if (!session->instability || !session->snapshot.weights)
        return false;
    if (setup->rollbacks >= setup->network->settings.rollbacks) {
        error_append(error, ". Going back at a lower rate did not help, %d times",
                     setup->rollbacks);
        return false;
    }
    setup->rollbacks++;
    warning("%s. nn goes back to iteration %d, at %g times the learning rate", error->message,
            session->snapshot.iteration, pow(ROLLBACK_RATE_FACTOR, setup->rollbacks));
    session->instability = INSTABILITY_NONE;
    session->run_state = session->snapshot.run_state;
    session->run_state.rollbacks = (uint64_t)setup->rollbacks;
    run_log_close(&session->log);
    return checkpoint_writer_finish(&session->writer, error) &&
           snapshot_restore(&session->snapshot, setup, error) &&
           (!writes(session) || open_log(session, error)) &&
           session_save_checkpoint(session, error);
}

static bool train_with_rollbacks(Session *session, const SessionHooks *hooks, Ending *ending,
                                 Error *error) {
    if (session->setup.network->settings.rollbacks > 0 &&
        !snapshot_take(&session->snapshot, &session->setup, &session->run_state, error))
        return false;
    while (!session_train(session, hooks, ending, error))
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
    if (iteration < 0 && !path_exists(path) && check_head_weights(network, &unsaved) &&
        checkpoint_save_weights(session->folder, network, "last", &unsaved))
        iteration = (int)(network->seen / (uint64_t)pictures_per_iteration(network));
    if (iteration >= 0)
        error_add_line(error, "The last good weights, of iteration %d, are in %s.", iteration,
                       path);
    free(path);
}

// Scores the best weights again, since a resumed run has only their file.
static bool report_on_best(Session *session, Error *error) {
    TrainingSetup *setup = &session->setup;
    char *path = checkpoint_path(session->folder, setup->network, "best.weights");
    bool has_best = ranks_any(setup->ranks, writes(session) && session->writer.has_best);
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
    ok = !writes(session) || (session_write_manifest(session, error) &&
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
                                       &session->options.start, error);
}

bool session_run(Session *session, const SessionHooks *hooks, Ending *ending, Error *error) {
    session->saved_at = clock_seconds();
    if (train_with_rollbacks(session, hooks, ending, error) &&
        checkpoint_writer_finish(&session->writer, error) &&
        session_write_manifest(session, error)) {
        bool ok = !ending_is_final(*ending) || conclude(session, error);
        if (ok)
            ranks_barrier(session->options.ranks); // none ends the job while rank 0 is still saving
        return ok;
    }
    Error later;
    checkpoint_writer_finish(&session->writer, &later);
    session_write_manifest(session, &later);
    if (writes(session) && session->instability != INSTABILITY_COLLAPSED)
        point_to_good_weights(session, error);
    return false;
}
