// What the files of a session share: session.c sets it up, session_loop.c trains, and
// session_run.c handles failures and the end.
#pragma once

#include "train/checkpoint_writer.h"
#include "train/earlier_run.h"
#include "train/loader.h"
#include "train/run_files.h"
#include "train/session.h"
#include "train/snapshot.h"

// Why training stopped, where a rollback may cure it.
typedef enum { INSTABILITY_NONE, INSTABILITY_DIVERGED, INSTABILITY_COLLAPSED } Instability;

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
    const char *listed_weights; // the suffix of those that run.json names
    Instability instability;
    CheckpointWriter writer;
    RunLock lock;
    double saved_at; // when the last checkpoint was begun
};

static inline int last_iteration(const Session *session) {
    return session->setup.network->settings.max_batches;
}

static inline bool writes(const Session *session) {
    return rank_index(session->options.ranks) == 0;
}

static inline bool open_log(Session *session, Error *error) {
    return run_log_open(&session->log, session->folder, session_iteration(session),
                        last_iteration(session), setup_score_name(&session->setup), error);
}

static inline RunFiles run_files(const Session *session) {
    return (RunFiles){&session->options.start, session->setup.network, &session->splits->names,
                      session->setup.scored};
}

// Makes run.json name the best weights that this run has saved so far.
bool session_write_manifest(Session *session, Error *error);
// Until the run ends or fails.
bool session_train(Session *session, const SessionHooks *hooks, Ending *ending, Error *error);
bool session_save_checkpoint(Session *session, Error *error);
