// A training run, from its checks to its last checkpoint.
#pragma once

#include <signal.h>

#include "data/splits.h"
#include "load/run_folder.h"
#include "train/checkpoint.h"
#include "train/run_log.h"
#include "train/trainer.h"

typedef struct {
    StartOptions start;
    ProgramOptions program; // but for its batch, which the cfg gives
    bool validates;
    int validation_epochs; // between validations; 0 to choose from the lists' sizes
    int stop_at;           // 0 for none
    int patience;          // validations without a better score; 0 for no limit
    int cache_mib;         // for decoded pictures; below 0 it follows the device's memory
    Ranks *ranks;          // NULL for one. Rank 0 alone writes files and reports
} SessionOptions;

typedef enum {
    ENDING_NONE,
    ENDING_FINISHED,
    ENDING_OUT_OF_PATIENCE,
    ENDING_STOP_AT,
    ENDING_INTERRUPTED,
} Ending;

static inline bool ending_is_final(Ending ending) {
    return ending == ENDING_FINISHED || ending == ENDING_OUT_OF_PATIENCE;
}

typedef struct {
    // For each iteration, in order, once its loss is known.
    void (*report)(void *context, const LogEntry *entry, const RunState *run_state);
    void *context;
    const volatile sig_atomic_t *interrupted; // the run saves and ends once this is set
} SessionHooks;

typedef struct Session Session;

// Checks all that can be checked before the first step, and creates the folder. The network needs
// no weights, and the splits must have all its parts, except that several ranks check the
// pictures here. The arguments must outlive the session.
Session *session_create(Network *network, Device *device, const DataFile *data, Splits *splits,
                        const SessionOptions *options, Error *error);
void session_free(Session *session);

// The iterations that are done, those of earlier runs included.
int session_iteration(const Session *session);
const RunState *session_run_state(const Session *session);
const RunResult *session_result(const Session *session);
// The step that ran last, with the network at its size. Running it again spoils the session.
Program *session_last_step(Session *session, Error *error);

// After a failure the folder still holds the last good checkpoint, and the message names it.
bool session_run(Session *session, const SessionHooks *hooks, Ending *ending, Error *error);
