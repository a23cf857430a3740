// The plain C back end. Work is done as it is queued, so streams and events have nothing to do.
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "runtime/device.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *allocate(Device *device, MemoryKind kind, size_t bytes, Error *error) {
    return try_alloc(bytes, error);
}

static void release(Device *device, MemoryKind kind, void *memory, size_t bytes) {
    free(memory);
}

static bool copy(Device *device, int stream, void *to, const void *from, size_t bytes,
                 Error *error) {
    memcpy(to, from, bytes);
    return true;
}

static Event *record(Device *device, int stream, Error *error) {
    static char finished;
    return (Event *)&finished;
}

static bool wait_for_event(Device *device, int stream, Event *event, Error *error) {
    return true;
}

static void release_event(Device *device, Event *event) {}

static bool finish_event(Device *device, Event *event, Error *error) {
    return true;
}

static bool finish(Device *device, int stream, Error *error) {
    return true;
}

static bool stamp(Device *device, int stream, uint64_t *nanoseconds, Error *error) {
    *nanoseconds = (uint64_t)(clock_seconds() * 1e9);
    return true;
}

static bool launch(Device *device, int stream, const Step *step, Error *error) {
    step->node->op->run(step);
    return true;
}

static bool fit(Device *device, int stream, const Fitting *fitting, Error *error) {
    fit_pictures(fitting);
    return true;
}

static bool augment(Device *device, int stream, const Augmentation *augmentation, Error *error) {
    augment_pictures(augmentation);
    return true;
}

static bool run_postprocessing(Device *device, int stream, const Postprocessing *request,
                               Error *error) {
    postprocess(request);
    return true;
}

const Backend plain_backend = {
    .shares_host_memory = true,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .record = record,
    .wait = wait_for_event,
    .release_event = release_event,
    .finish_event = finish_event,
    .finish = finish,
    .stamp = stamp,
    .launch = launch,
    .augment_pictures = augment,
    .fit_pictures = fit,
    .postprocess = run_postprocessing,
};

Device *plain_device(void) {
    static Device device = {.backend = &plain_backend,
                            .target = CPU_TARGET,
                            .name = "cpu:plain",
                            .description = "the CPU, in plain C"};
    return &device;
}
