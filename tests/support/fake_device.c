#include "support/fake_device.h"

#include <string.h>

#include "base/clock.h"
#include "support/fake_kernels.h"
#include "support/fake_streams.h"
#include "support/test.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef struct Block {
    char *memory;
    size_t bytes;
    MemoryKind kind;
    struct Block *next;
} Block;

typedef struct {
    FakeDevice visible;
    FakeStreams streams;
    Block *blocks;
    int held_events, held_recordings;
} Fake;

static Fake *fake_of(Device *device) {
    return (Fake *)device;
}

static void *kept(const void *value, size_t bytes) {
    return memcpy(scratch(1, bytes), value, bytes);
}

static void *allocate(Device *device, MemoryKind kind, size_t bytes, Error *error) {
    Fake *fake = fake_of(device);
    if (fake->streams.capture)
        FAIL_TEST("memory is allocated inside a capture");
    size_t available = device->memory_bytes - device->allocated_bytes;
    if (++fake->visible.allocations == fake->visible.failing_allocation ||
        (kind == MEMORY_DEVICE && bytes > available)) {
        error_set(error, ERROR_MEMORY, "out of memory: %zu bytes are needed and %zu are free",
                  bytes, available);
        return NULL;
    }
    char *memory = try_alloc(bytes, error);
    MUST(memory);
    fake->blocks = kept(&(Block){memory, bytes, kind, fake->blocks}, sizeof(Block));
    return memset(memory, 0xff, bytes);
}

static void release(Device *device, MemoryKind kind, void *memory, size_t bytes) {
    Block **link = &fake_of(device)->blocks;
    while (*link && (*link)->memory != memory)
        link = &(*link)->next;
    if (!*link || (*link)->kind != kind || (*link)->bytes != bytes)
        FAIL_TEST("%zu bytes are released that were not allocated so", bytes);
    *link = (*link)->next;
    streams_finish_all(&fake_of(device)->streams);
    free(memory);
}

static bool is_on_device(Device *device, const void *memory) {
    for (const Block *block = fake_of(device)->blocks; block; block = block->next)
        if ((uintptr_t)memory - (uintptr_t)block->memory < block->bytes)
            return block->kind == MEMORY_DEVICE;
    return false;
}

static bool queue(Device *device, int stream, void (*perform)(const void *), const void *request) {
    streams_queue(&fake_of(device)->streams,
                  (Event){.stream = stream, .perform = perform, .request = request});
    return true;
}

typedef struct {
    char *to;
    const char *from;
    size_t bytes;
} Copy;

static void perform_copy(const void *request) {
    const Copy *copy = request;
    memcpy(copy->to, copy->from, copy->bytes);
}

static bool copy(Device *device, int stream, void *to, const void *from, size_t bytes,
                 Error *error) {
    if ((uintptr_t)to < (uintptr_t)from + bytes && (uintptr_t)from < (uintptr_t)to + bytes)
        FAIL_TEST("the ranges of a copy overlap");
    fake_of(device)->visible.uploads += is_on_device(device, to) && !is_on_device(device, from);
    fake_of(device)->visible.downloads += !is_on_device(device, to) && is_on_device(device, from);
    return queue(device, stream, perform_copy, kept(&(Copy){to, from, bytes}, sizeof(Copy)));
}

static Event *record(Device *device, int stream, Error *error) {
    fake_of(device)->held_events++;
    return streams_queue(&fake_of(device)->streams, (Event){.stream = stream});
}

static bool wait_for_event(Device *device, int stream, Event *event, Error *error) {
    CHECK(event);
    streams_queue(&fake_of(device)->streams, (Event){.stream = stream, .awaited = event});
    return true;
}

static void release_event(Device *device, Event *event) {
    CHECK(fake_of(device)->held_events-- > 0);
}

static bool finish_event(Device *device, Event *event, Error *error) {
    fake_of(device)->visible.host_waits++;
    streams_finish_event(&fake_of(device)->streams, event);
    return true;
}

static bool finish(Device *device, int stream, Error *error) {
    Event *end = streams_queue(&fake_of(device)->streams, (Event){.stream = stream});
    return finish_event(device, end, error);
}

static void perform_stamp(const void *nanoseconds) {
    *(uint64_t *)nanoseconds = (uint64_t)(clock_seconds() * 1e9);
}

static bool stamp(Device *device, int stream, uint64_t *nanoseconds, Error *error) {
    return queue(device, stream, perform_stamp, nanoseconds);
}

static bool launch(Device *device, int stream, const Step *step, Error *error) {
    const Node *node = step->node;
    for (int i = 0; node->on_host && i < node->input_count; i++)
        CHECK(!is_on_device(device, step->inputs[i].data));
    for (int i = 0; node->on_host && i < node->output_count; i++)
        CHECK(!is_on_device(device, step->outputs[i].data));
    fake_of(device)->visible.launches++;
    return queue(device, stream, perform_step, step);
}

static bool begin_capture(Device *device, Error *error) {
    CHECK(!fake_of(device)->streams.capture);
    fake_of(device)->streams.capture = scratch(1, sizeof(Recording));
    return true;
}

static Recording *end_capture(Device *device, Error *error) {
    Recording *recording = fake_of(device)->streams.capture;
    fake_of(device)->streams.capture = NULL;
    fake_of(device)->held_recordings++;
    return recording;
}

static bool replay(Device *device, Recording *recording, Error *error) {
    streams_replay(&fake_of(device)->streams, recording);
    return true;
}

static void release_recording(Device *device, Recording *recording) {
    CHECK(fake_of(device)->held_recordings-- > 0);
}

static bool fit(Device *device, int stream, const Fitting *fitting, Error *error) {
    return queue(device, stream, perform_fitting, kept(fitting, sizeof *fitting));
}

static bool augment(Device *device, int stream, const Augmentation *request, Error *error) {
    return queue(device, stream, perform_augmentation, kept(request, sizeof *request));
}

static bool run_postprocessing(Device *device, int stream, const Postprocessing *request,
                               Error *error) {
    Postprocessing *own = kept(request, sizeof *request);
    own->heads = kept(request->heads, sizeof(HeadView) * request->head_count);
    return queue(device, stream, perform_postprocessing, own);
}

static const Backend fake_backend = {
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
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .replay = replay,
    .release_recording = release_recording,
    .augment_pictures = augment,
    .fit_pictures = fit,
    .postprocess = run_postprocessing,
};

FakeDevice *fake_device(uint64_t seed) {
    Fake *fake = scratch(1, sizeof *fake);
    fake->streams.random = random_seeded(seed);
    fake->visible.device = (Device){.backend = &fake_backend,
                                    .target = {.is_gpu = true,
                                               .default_precision = PRECISION_FP16,
                                               .has_fp16 = true,
                                               .has_bf16 = true,
                                               .channel_alignment = FAKE_CHANNEL_ALIGNMENT,
                                               .merges_convolutions = true},
                                    .name = "gpu:0",
                                    .description = "a fake GPU",
                                    .memory_bytes = (size_t)1 << 30};
    return &fake->visible;
}

void check_all_released(const FakeDevice *fake) {
    const Fake *whole = (const Fake *)fake;
    if (whole->blocks)
        FAIL_TEST("%zu bytes were never released", whole->blocks->bytes);
    assert_int_equal(fake->device.allocated_bytes, 0);
    assert_int_equal(whole->held_events, 0);
    assert_int_equal(whole->held_recordings, 0);
}
