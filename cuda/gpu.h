// The device table: one entry for each GPU, filled on first use and safe across threads.
#pragma once

#include <pthread.h>

#include "capabilities.h"
#include "cublas_library.h"
#include "cuda/devices.h"
#include "queue.h"
#include "runtime/autotune.h"
#include "runtime/device.h"

// Every stream has its own handles and workspace, so switching stream switches them all.
typedef struct {
    Queue queue;
    struct cudnnContext *cudnn;
    cublasHandle_t cublas;
    void *workspace;
    size_t workspace_bytes;
} GpuStream;

typedef struct {
    void *memory;
    size_t bytes;
} Block;

typedef struct {
    Device device;
    struct cudaDeviceProp properties;
    int driver_version;
    int architecture;      // 90 for compute capability 9.0
    int code_architecture; // what the kernels that it runs were compiled for
    Capabilities hardware;
    KernelSet kernels;         // of the program that was prepared last
    Capabilities capabilities; // as much of the hardware as those kernels may use

    pthread_mutex_t lock; // guards what follows
    GpuStream streams[STREAM_COUNT];
    cudaEvent_t *free_events;
    int free_event_count;
    Block *free_pinned;
    int free_pinned_count;
    Block *spare_pictures; // oldest first
    int spare_picture_count;
    size_t spare_picture_bytes;
    Block *old_workspaces; // outgrown, but a captured graph may still use them
    int old_workspace_count;
    int program_count;
} Gpu;

static inline Gpu *gpu_of(Device *device) {
    return (Gpu *)device;
}

// What the passes need to know of such a card.
Target gpu_target(int index, const Capabilities *capabilities);
// Each holds for all that is prepared or launched afterwards.
void gpu_use_capabilities(Gpu *gpu, Capabilities capabilities);
void gpu_use_kernels(Gpu *gpu, KernelSet kernels);

// cuDNN's name and version, if its kernels may be chosen. If it is missing, the user is told once.
const char *gpu_cudnn_or_warn(const Gpu *gpu, bool is_needed_for_speed);
double gpu_library_penalty(const Gpu *gpu);

// Each is true if the call succeeded. The message has the call and its place.
#define CUDA_OK(call, error) cuda_succeeded(call, #call, __FILE__, __LINE__, error)
bool cuda_succeeded(cudaError_t status, const char *call, const char *file, int line, Error *error);

// These make the GPU the calling thread's, and create what they return on first use.
bool gpu_select(Gpu *gpu, Error *error);
GpuStream *gpu_stream(Gpu *gpu, int stream, Error *error);
cublasHandle_t gpu_cublas(Gpu *gpu, int stream, Error *error);

// For a kernel's `prepare`. It also grows stream 0's, since a program may fall back to one stream.
bool gpu_reserve_workspace(Gpu *gpu, int stream, size_t bytes, Error *error);
// Workspaces are freed when the last program is.
void gpu_count_program(Gpu *gpu, int change);

// The back end's table, and its parts from events.c and memory.c.
extern const Backend cuda_backend;
bool gpu_runs(const Graph *graph, const Node *node);
bool gpu_takes_int8(const Graph *graph, const Node *convolution);
Event *gpu_record(Device *device, int stream, Error *error);
bool gpu_wait(Device *device, int stream, Event *event, Error *error);
void gpu_release_event(Device *device, Event *event);
bool gpu_finish_event(Device *device, Event *event, Error *error);
bool gpu_finish(Device *device, int stream, Error *error);
size_t block_size_for(size_t bytes);
void *gpu_allocate(Device *device, MemoryKind kind, size_t bytes, Error *error);
void gpu_release(Device *device, MemoryKind kind, void *memory, size_t bytes);
bool gpu_copy(Device *device, int stream, void *to, const void *from, size_t bytes, Error *error);
