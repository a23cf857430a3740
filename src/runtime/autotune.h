// The autotuner: it picks the fastest of the kernels that can run a problem, by timing them or from
// the plan cache.
#pragma once

#include "base/error.h"

// How long a back end may spend timing kernels that the plan cache does not know yet.
typedef enum {
    TUNING_AUTO,  // none or quick, by the length of the job
    TUNING_NONE,  // for a few pictures: no time at all
    TUNING_QUICK, // for many: the likeliest kernels, and none that needs compiling
    TUNING_FULL,  // for benchmarks and training
} Tuning;

// The kernels that may be chosen. The portable sets stand in for a card older than Hopper.
typedef enum { KERNELS_BEST, KERNELS_PORTABLE, KERNELS_OWN_PORTABLE } KernelSet;

extern const char *const tuning_names[], *const kernel_set_names[]; // each ends with NULL

typedef enum {
    CHOICE_OWN,
    CHOICE_UNLIKELY, // nn's own too, but not timed. A more thorough tuning may have cached it
    CHOICE_LIBRARY,  // slow to set up, so it is skipped where it has little chance
    CHOICE_COMPILED, // a library's, and compiled on first use
    CHOICE_FALLBACK, // never timed, and taken only if nothing before it can run
} ChoiceKind;

typedef struct {
    const char *name;
    ChoiceKind kind;
} Choice;

typedef struct {
    const char *problem;   // one line that names the device and all that the times depend on
    const char *library;   // its name and version, or NULL if it offers no choice
    const Choice *choices; // without timing, the first that can run is taken
    int count;
    double library_penalty; // seconds that a library's kernel loses outside its own time

    void *context;
    // Makes a choice the one in use, from what `save` returned for it or else from nothing. That
    // it cannot run the problem is no error: `*is_ready` is then false.
    bool (*use)(void *context, int choice, const char *saved, bool *is_ready, Error *error);
    // The time of the one in use. It may be rough if that is clearly over `time_to_beat`.
    bool (*time)(void *context, double time_to_beat, double *seconds, Error *error);
    // What sets up the one in use again quickly: text to be freed, or NULL. May be NULL itself.
    char *(*save)(void *context);
} TuningTask;

// Leaves the best choice in use.
bool autotune(const TuningTask *task, Tuning tuning, Error *error);
// Leaves the first choice that can run in use, whatever the plan cache holds.
bool autotune_take_first(const TuningTask *task, Error *error);

// What TUNING_AUTO comes to for a job that would take this long untuned.
Tuning tuning_for_job(double seconds);
