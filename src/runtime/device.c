#include "runtime/device.h"

#include <string.h>

#include "base/alloc.h"

static Device *open_best(void) {
    Error reason;
    Device *gpu = gpu_device(0, &reason);
    if (!gpu)
        note("running on the CPU: %s", reason.message);
    return gpu ? gpu : cpu_device();
}

static bool parse_gpu_index(const char *name, int *index) {
    if (strncmp(name, "gpu:", 4) != 0)
        return strcmp(name, "gpu") == 0;
    size_t digits = strspn(name + 4, "0123456789");
    *index = (int)strtol(name + 4, NULL, 10);
    return digits > 0 && digits < 6 && name[4 + digits] == '\0';
}

Device *device_open(const char *name, Error *error) {
    if (strcmp(name, "auto") == 0)
        return open_best();
    if (strcmp(name, "cpu") == 0)
        return cpu_device();
    if (strcmp(name, "cpu:plain") == 0)
        return plain_device();
    int index = 0;
    if (!parse_gpu_index(name, &index)) {
        error_set(error, ERROR_USAGE, "--device %s: write auto, cpu, cpu:plain, gpu or gpu:N",
                  name);
        return NULL;
    }
    Device *gpu = gpu_device(index, error);
    if (!gpu)
        error_prepend(error, "--device %s: ", name);
    return gpu;
}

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
