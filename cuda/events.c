// Events, from a pool that grows when it is empty.
#include "base/alloc.h"
#include "gpu.h"

static cudaEvent_t take_event(Gpu *gpu, Error *error) {
    pthread_mutex_lock(&gpu->lock);
    cudaEvent_t event =
        gpu->free_event_count > 0 ? gpu->free_events[--gpu->free_event_count] : NULL;
    pthread_mutex_unlock(&gpu->lock);
    return event || CUDA_OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), error) ? event
                                                                                             : NULL;
}

// A wait refers to the record that came before it, so an event can be recorded again at once.
void gpu_release_event(Device *device, Event *event) {
    Gpu *gpu = gpu_of(device);
    pthread_mutex_lock(&gpu->lock);
    APPEND(gpu->free_events, gpu->free_event_count, (cudaEvent_t)event);
    pthread_mutex_unlock(&gpu->lock);
}

Event *gpu_record(Device *device, int stream, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    cudaEvent_t event = entry ? take_event(gpu_of(device), error) : NULL;
    if (!event || CUDA_OK(cudaEventRecord(event, entry->queue.stream), error))
        return (Event *)event;
    gpu_release_event(device, (Event *)event);
    return NULL;
}

bool gpu_wait(Device *device, int stream, Event *event, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    return entry && CUDA_OK(cudaStreamWaitEvent(entry->queue.stream, (cudaEvent_t)event, 0), error);
}

bool gpu_finish_event(Device *device, Event *event, Error *error) {
    return gpu_select(gpu_of(device), error) &&
           CUDA_OK(cudaEventSynchronize((cudaEvent_t)event), error);
}

bool gpu_finish(Device *device, int stream, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    return entry && CUDA_OK(cudaStreamSynchronize(entry->queue.stream), error);
}
