#include "runtime/mirror.h"

#include <string.h>

enum { NO_STREAM = -1 };

Mirror mirror_create(Device *device, MirrorKind kind, size_t bytes) {
    return (Mirror){.device = device,
                    .bytes = bytes,
                    .capacity = bytes,
                    .one_sided = kind == MIRROR_ON_HOST || device->backend->shares_host_memory,
                    .stream = NO_STREAM};
}

static void replace_event(const Mirror *mirror, Event **event, Event *replacement) {
    if (*event)
        mirror->device->backend->release_event(mirror->device, *event);
    *event = replacement;
}

// Where the host is the device, its one side counts as the device's memory.
static MemoryKind host_memory_kind(const Mirror *mirror) {
    return mirror->device->backend->shares_host_memory ? MEMORY_DEVICE : MEMORY_PINNED;
}

void mirror_free(Mirror *mirror) {
    if (!mirror->device)
        return;
    replace_event(mirror, &mirror->last_use, NULL);
    replace_event(mirror, &mirror->transfer, NULL);
    device_release(mirror->device, host_memory_kind(mirror), mirror->host, mirror->capacity);
    device_release(mirror->device, MEMORY_DEVICE, mirror->on_device, mirror->capacity);
    *mirror = (Mirror){0};
}

static bool allocate_side(Mirror *mirror, void **side, Error *error) {
    MemoryKind kind = side == &mirror->host ? host_memory_kind(mirror) : MEMORY_DEVICE;
    if (!*side)
        *side = device_allocate(mirror->device, kind, mirror->capacity, error);
    return *side != NULL;
}

static bool order_after_last_use(const Mirror *mirror, int stream, Error *error) {
    if (mirror->stream == NO_STREAM || mirror->stream == stream)
        return true;
    if (mirror->last_use)
        return mirror->device->backend->wait(mirror->device, stream, mirror->last_use, error);
    return device_wait_for_stream(mirror->device, stream, mirror->stream, error);
}

static bool finish_last_use(Mirror *mirror, Error *error) {
    Device *device = mirror->device;
    if (mirror->stream == NO_STREAM)
        return true;
    if (!(mirror->last_use ? device->backend->finish_event(device, mirror->last_use, error)
                           : device->backend->finish(device, mirror->stream, error)))
        return false;
    replace_event(mirror, &mirror->last_use, NULL);
    mirror->stream = NO_STREAM;
    return true;
}

static bool finish_transfer(Mirror *mirror, Error *error) {
    if (mirror->transfer &&
        !mirror->device->backend->finish_event(mirror->device, mirror->transfer, error))
        return false;
    replace_event(mirror, &mirror->transfer, NULL);
    return true;
}

static bool note_transfer(Mirror *mirror, int stream, bool is_download, Error *error) {
    Event *event = mirror->device->backend->record(mirror->device, stream, error);
    if (!event)
        return false;
    replace_event(mirror, &mirror->transfer, event);
    mirror->transfer_is_download = is_download;
    mirror->stream_awaits_transfer = stream == mirror->stream;
    mirror->host_is_current = mirror->device_is_current = true;
    return true;
}

static bool start_transfer(Mirror *mirror, int stream, Error *error) {
    bool is_download = stream == STREAM_DOWNLOAD;
    void **to = is_download ? &mirror->host : &mirror->on_device;
    const void *from = is_download ? mirror->on_device : mirror->host;
    return allocate_side(mirror, to, error) && order_after_last_use(mirror, stream, error) &&
           mirror->device->backend->copy(mirror->device, stream, *to, from, mirror->bytes, error) &&
           note_transfer(mirror, stream, is_download, error);
}

bool mirror_start_upload(Mirror *mirror, Error *error) {
    return mirror->one_sided || mirror->device_is_current || !mirror->host_is_current ||
           start_transfer(mirror, STREAM_UPLOAD, error);
}

bool mirror_start_download(Mirror *mirror, Error *error) {
    return mirror->one_sided || mirror->host_is_current || !mirror->device_is_current ||
           start_transfer(mirror, STREAM_DOWNLOAD, error);
}

bool mirror_assume_download(Mirror *mirror, Error *error) {
    return mirror->one_sided || note_transfer(mirror, mirror->stream, true, error);
}

static bool is_undefined(const Mirror *mirror) {
    return !mirror->host_is_current && !mirror->device_is_current;
}

void *mirror_host(Mirror *mirror, Access access, Error *error) {
    bool zeroes = (access & ACCESS_READ) && is_undefined(mirror);
    if (!allocate_side(mirror, &mirror->host, error) ||
        (mirror->one_sided && !finish_last_use(mirror, error)) ||
        ((access & ACCESS_READ) && !mirror_start_download(mirror, error)))
        return NULL;
    // Reading beside an upload is harmless.
    if ((mirror->transfer_is_download || zeroes || (access & ACCESS_WRITE)) &&
        !finish_transfer(mirror, error))
        return NULL;
    if (zeroes)
        memset(mirror->host, 0, mirror->bytes);
    mirror->host_is_current = true;
    mirror->device_is_current &= !(access & ACCESS_WRITE);
    return mirror->host;
}

void *mirror_device(Mirror *mirror, Access access, int stream, Error *error) {
    void **side = mirror->one_sided ? &mirror->host : &mirror->on_device;
    bool reads = access & ACCESS_READ;
    if (!allocate_side(mirror, side, error) ||
        (reads && is_undefined(mirror) && !mirror_host(mirror, ACCESS_READ, error)) ||
        (reads && !mirror_start_upload(mirror, error)) ||
        !order_after_last_use(mirror, stream, error))
        return NULL;
    if (mirror->transfer && !mirror->stream_awaits_transfer &&
        !mirror->device->backend->wait(mirror->device, stream, mirror->transfer, error))
        return NULL;
    replace_event(mirror, &mirror->last_use, NULL);
    mirror->stream = stream;
    mirror->stream_awaits_transfer = mirror->device_is_current = true;
    mirror->host_is_current &= !(access & ACCESS_WRITE);
    return *side;
}

bool mirror_end_use(Mirror *mirror, Error *error) {
    if (mirror->stream == NO_STREAM)
        return true;
    replace_event(mirror, &mirror->last_use,
                  mirror->device->backend->record(mirror->device, mirror->stream, error));
    return mirror->last_use != NULL;
}

void mirror_forget(Mirror *mirror) {
    mirror->host_is_current = mirror->device_is_current = false;
}

void *mirror_overwrite(Mirror *mirror, size_t bytes, Error *error) {
    mirror_forget(mirror);
    return mirror_resize(mirror, bytes, error) ? mirror_host(mirror, ACCESS_WRITE, error) : NULL;
}

static bool copy_on_host(Mirror *to, size_t to_offset, Mirror *from, size_t from_offset,
                         size_t bytes, Access access, Error *error) {
    const char *source = mirror_host(from, ACCESS_READ, error);
    char *target = source ? mirror_host(to, access, error) : NULL;
    if (target)
        memmove(target + to_offset, source + from_offset, bytes);
    return target != NULL;
}

static bool copy_on_device(Mirror *to, size_t to_offset, Mirror *from, size_t from_offset,
                           size_t bytes, Access access, Error *error) {
    Device *device = to->device;
    bool overlaps =
        to == from && to_offset < from_offset + bytes && from_offset < to_offset + bytes;
    char *staging = overlaps ? device_allocate(device, MEMORY_DEVICE, bytes, error) : NULL;
    const char *source = staging || !overlaps ? mirror_device(from, ACCESS_READ, 0, error) : NULL;
    char *target = source ? mirror_device(to, access, 0, error) : NULL;
    bool ok = target &&
              (!overlaps ||
               device->backend->copy(device, 0, staging, source + from_offset, bytes, error)) &&
              device->backend->copy(device, 0, target + to_offset,
                                    overlaps ? staging : source + from_offset, bytes, error);
    device_release(device, MEMORY_DEVICE, staging, bytes);
    return ok;
}

bool mirror_copy(Mirror *to, size_t to_offset, Mirror *from, size_t from_offset, size_t bytes,
                 Error *error) {
    if (to_offset > to->bytes || bytes > to->bytes - to_offset || from_offset > from->bytes ||
        bytes > from->bytes - from_offset)
        return FAIL(error, "a copy of %zu bytes runs past the end of its buffer", bytes);
    if (bytes == 0)
        return true;
    Access access = bytes == to->bytes && to != from ? ACCESS_WRITE : ACCESS_UPDATE;
    bool on_device = from->device_is_current && !from->one_sided && to->device == from->device;
    return (on_device ? copy_on_device : copy_on_host)(to, to_offset, from, from_offset, bytes,
                                                       access, error);
}

bool mirror_resize(Mirror *mirror, size_t bytes, Error *error) {
    if (bytes <= mirror->capacity) {
        mirror->bytes = bytes;
        return true;
    }
    // Growing by half keeps a run of growing sizes linear.
    Mirror larger =
        mirror_create(mirror->device, mirror->one_sided ? MIRROR_ON_HOST : MIRROR_TWO_SIDED,
                      max_size(bytes, mirror->capacity + mirror->capacity / 2));
    larger.bytes = mirror->bytes;
    bool ok = (!mirror->host || allocate_side(&larger, &larger.host, error)) &&
              (!mirror->on_device || allocate_side(&larger, &larger.on_device, error)) &&
              (is_undefined(mirror) || mirror_copy(&larger, 0, mirror, 0, mirror->bytes, error));
    mirror_free(ok ? mirror : &larger);
    if (ok) {
        *mirror = larger;
        mirror->bytes = bytes;
    }
    return ok;
}
