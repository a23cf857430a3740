// A device, and the table of functions that its back end fills in.
#pragma once

#include "image/augment.h"
#include "image/fit.h"
#include "ops/postprocess.h"
#include "passes/passes.h"
#include "ranks/ranks.h"
#include "runtime/decoders.h"

typedef struct Device Device;
typedef struct Program Program;
typedef struct Event Event;         // a point in a stream
typedef struct Recording Recording; // launches, captured for replay

// Streams 0 to MAX_STREAMS - 1 compute. Work starts and ends on stream 0.
enum { STREAM_UPLOAD = MAX_STREAMS, STREAM_DOWNLOAD, STREAM_COUNT };

// Pinned memory lies on the host, and the device reaches it too.
typedef enum { MEMORY_DEVICE, MEMORY_PINNED } MemoryKind;

// A function that takes a stream only queues its work there.
typedef struct {
    bool shares_host_memory;

    // Fails with ERROR_MEMORY. Releasing waits for work that is in flight.
    void *(*allocate)(Device *device, MemoryKind kind, size_t bytes, Error *error);
    void (*release)(Device *device, MemoryKind kind, void *memory, size_t bytes);
    // Between any two kinds of memory. The ranges must not overlap.
    bool (*copy)(Device *device, int stream, void *to, const void *from, size_t bytes,
                 Error *error);

    Event *(*record)(Device *device, int stream, Error *error);
    bool (*wait)(Device *device, int stream, Event *event, Error *error);
    // Waits that were queued on the event still hold.
    void (*release_event)(Device *device, Event *event);
    // These two block the caller.
    bool (*finish_event)(Device *device, Event *event, Error *error);
    bool (*finish)(Device *device, int stream, Error *error);
    // Writes the device's clock, in nanoseconds, to pinned memory.
    bool (*stamp)(Device *device, int stream, uint64_t *nanoseconds, Error *error);

    // Chooses every step's kernel and packs its constants. It may overwrite transient tensors and
    // outputs. `discard` follows even if it fails. Both may be NULL.
    bool (*prepare)(Device *device, Program *program, Error *error);
    void (*discard)(Device *device, Program *program);
    bool (*launch)(Device *device, int stream, const Step *step, Error *error);
    // Which kernel was chosen, for people. May be NULL.
    const char *(*kernel_name)(const Step *step);

    // From stream 0 and the streams that wait on it. All four are NULL where there is no capture.
    bool (*begin_capture)(Device *device, Error *error);
    Recording *(*end_capture)(Device *device, Error *error);
    bool (*replay)(Device *device, Recording *recording, Error *error);
    void (*release_recording)(Device *device, Recording *recording);

    // A meeting, after which the device's all-reduces reach the other ranks' devices. It is NULL
    // where the ranks themselves carry the values.
    bool (*connect)(Device *device, Ranks *ranks, Error *error);

    // As the functions of these names do in plain C.
    bool (*augment_pictures)(Device *device, int stream, const Augmentation *augmentation,
                             Error *error);
    bool (*fit_pictures)(Device *device, int stream, const Fitting *fitting, Error *error);
    bool (*postprocess)(Device *device, int stream, const Postprocessing *job, Error *error);

    const Decoders *decoders; // NULL where pictures stay on the host
} Backend;

// Devices last as long as the process.
struct Device {
    const Backend *backend;
    Target target;
    char name[16];         // as --device takes it
    char description[320]; // the hardware and libraries
    size_t memory_bytes;
    // Roughly, a second, when nothing is timed. They are 0 where tuning has nothing to choose.
    double untuned_flops, untuned_fp32_flops;
    size_t allocated_bytes, peak_bytes; // of MEMORY_DEVICE
};

Device *plain_device(void);

// These two keep the count of allocated bytes.
void *device_allocate(Device *device, MemoryKind kind, size_t bytes, Error *error);
void device_release(Device *device, MemoryKind kind, void *memory, size_t bytes);

// For training on several ranks. `ranks` may be NULL.
bool device_connect(Device *device, Ranks *ranks, Error *error);

// Later work on `stream` waits for all that `awaited` has been given so far.
bool device_wait_for_stream(Device *device, int stream, int awaited, Error *error);

// For back ends that compute on the host, each piece of work as it is queued.
extern const Backend plain_backend;
