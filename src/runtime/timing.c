#include "runtime/timing.h"

#include "base/alloc.h"
#include "base/clock.h"

enum { WARM_UP_RUNS = 3, LEAST_RUNS = 3, CAPTURED_REPEATS = 16, STEP_SAMPLES = 5 };

bool program_time(Program *program, int most_runs, double budget_seconds, double *seconds,
                  Error *error) {
    double *samples = NEW_ARRAY(double, most_runs), deadline = clock_seconds() + budget_seconds;
    int count = 0;
    bool ok = true;
    for (int i = 0; ok && i < WARM_UP_RUNS && (i == 0 || clock_seconds() < deadline); i++)
        ok = program_run(program, error) && program_finish(program, error);
    deadline = clock_seconds() + budget_seconds;
    while (ok && count < most_runs && (count < LEAST_RUNS || clock_seconds() < deadline)) {
        double start = clock_seconds();
        ok = program_run(program, error) && program_finish(program, error);
        samples[count++] = clock_seconds() - start;
    }
    *seconds = ok ? median_of(samples, count) : 0;
    free(samples);
    return ok;
}

typedef struct {
    Program *program;
    uint64_t *stamps;
    int step, repeats; // a negative step stands for the whole program
} Trial;

static bool queue_trial(const Trial *trial, Error *error) {
    Program *program = trial->program;
    Device *device = program->device;
    if (trial->step < 0)
        return program_queue_steps(program, trial->stamps, error);
    bool ok = device->backend->stamp(device, 0, &trial->stamps[0], error);
    for (int i = 0; ok && i < trial->repeats; i++)
        ok = program_launch_step(program, trial->step, 0, error);
    return ok && device->backend->stamp(device, 0, &trial->stamps[1], error);
}

// A captured trial does not wait for the host between launches. It is replayed twice, to warm up.
static bool run_trial(const Trial *trial, Error *error) {
    Device *device = trial->program->device;
    const Backend *backend = device->backend;
    if (!backend->replay || trial->program->options.debug_sync)
        return queue_trial(trial, error) && backend->finish(device, 0, error);
    if (!backend->begin_capture(device, error))
        return false;
    Error ignored;
    bool ok = queue_trial(trial, error);
    Recording *recording = backend->end_capture(device, ok ? error : &ignored);
    if (!recording)
        return false;
    for (int i = 0; ok && i < 2; i++)
        ok = backend->replay(device, recording, error) && backend->finish(device, 0, error);
    backend->release_recording(device, recording);
    return ok;
}

bool program_time_steps(Program *program, double *seconds, Error *error) {
    Device *device = program->device;
    uint64_t *stamps = device_allocate(device, MEMORY_PINNED, 2 * sizeof *stamps, error);
    Trial trial = {program, stamps, .repeats = device->backend->replay ? CAPTURED_REPEATS : 1};
    bool ok = stamps && program_run(program, error);
    for (; ok && trial.step < program->graph->node_count; trial.step++) {
        double samples[STEP_SAMPLES];
        for (int i = 0; ok && i < STEP_SAMPLES; i++) {
            ok = run_trial(&trial, error);
            samples[i] = 1e-9 * (double)(stamps[1] - stamps[0]) / trial.repeats;
        }
        seconds[trial.step] = ok ? median_of(samples, STEP_SAMPLES) : 0;
    }
    device_release(device, MEMORY_PINNED, stamps, 2 * sizeof *stamps);
    return ok;
}

bool program_trace(Program *program, Span *spans, Error *error) {
    size_t count = (size_t)program->graph->node_count, bytes = 2 * count * sizeof(uint64_t);
    uint64_t *stamps = device_allocate(program->device, MEMORY_PINNED, bytes, error),
             first = UINT64_MAX;
    bool ok = stamps && program_run(program, error) &&
              run_trial(&(Trial){program, stamps, .step = -1}, error);
    for (size_t i = 0; ok && i < count; i++)
        first = stamps[2 * i] < first ? stamps[2 * i] : first;
    for (size_t i = 0; ok && i < count; i++)
        spans[i] = (Span){1e-9 * (double)(stamps[2 * i] - first),
                          1e-9 * (double)(stamps[2 * i + 1] - first)};
    device_release(program->device, MEMORY_PINNED, stamps, bytes);
    return ok;
}

static void set_serial(Program *program, bool serial) {
    if (program->recording && serial != program->serial) {
        program->device->backend->release_recording(program->device, program->recording);
        program->recording = NULL;
    }
    program->serial = serial;
}

// The two take turns, so that a card that is warming up or throttling favours neither.
bool program_choose_streams(Program *program, Error *error) {
    if (program->graph->stream_count == 1)
        return true;
    static const bool turns[] = {false, true, true, false};
    double totals[2] = {0};
    for (int i = 0; i < COUNT_OF(turns); i++) {
        double seconds;
        set_serial(program, turns[i]);
        if (!program_time(program, 30, program->options.tuning == TUNING_FULL ? 0.1 : 0.01,
                          &seconds, error))
            return false;
        totals[turns[i]] += seconds;
    }
    set_serial(program, totals[true] <= totals[false]);
    return true;
}
