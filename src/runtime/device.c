#include "runtime/device.h"

void *device_allocate(Device *device, MemoryKind kind, size_t bytes, Error *error) {
    void *memory = device->backend->allocate(device, kind, max_size(bytes, 1), error);
    if (!memory || kind != MEMORY_DEVICE)
        return memory;
#pragma omp critical(device_memory)
    {
        device->allocated_bytes += bytes;
        device->peak_bytes = max_size(device->peak_bytes, device->allocated_bytes);
    }
    return memory;
}

void device_release(Device *device, MemoryKind kind, void *memory, size_t bytes) {
    if (!memory)
        return;
    device->backend->release(device, kind, memory, max_size(bytes, 1));
#pragma omp critical(device_memory)
    device->allocated_bytes -= kind == MEMORY_DEVICE ? bytes : 0;
}

bool device_connect(Device *device, Ranks *ranks, Error *error) {
    return !ranks || !device->backend->connect || device->backend->connect(device, ranks, error);
}

bool device_wait_for_stream(Device *device, int stream, int awaited, Error *error) {
    if (stream == awaited)
        return true;
    Event *event = device->backend->record(device, awaited, error);
    if (!event)
        return false;
    bool ok = device->backend->wait(device, stream, event, error);
    device->backend->release_event(device, event);
    return ok;
}
