// A buffer with a host side and a device side, which knows which of them is current. Bytes move
// only when a stale side is read. Each side is allocated when it is first asked for, and bytes that
// were never written read as zeros.
#pragma once

#include "runtime/device.h"

typedef enum {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_UPDATE = ACCESS_READ | ACCESS_WRITE
} Access;

typedef enum {
    MIRROR_TWO_SIDED,
    MIRROR_ON_HOST, // one pinned buffer, which the device reads and writes in place
} MirrorKind;

typedef struct {
    Device *device;
    size_t bytes, capacity;
    bool one_sided;
    void *host, *on_device;
    bool host_is_current, device_is_current;

    int stream;      // the last that was given the device side, or -1
    Event *last_use; // on that stream; NULL stands for all that it has been given
    Event *transfer; // an upload or download that the host has not waited for
    bool transfer_is_download, stream_awaits_transfer;
} Mirror;

Mirror mirror_create(Device *device, MirrorKind kind, size_t bytes);
void mirror_free(Mirror *mirror);

// Blocks until the host may use the bytes. ACCESS_WRITE promises to write all of them.
void *mirror_host(Mirror *mirror, Access access, Error *error);
// For work that is queued on `stream` next. It does not block.
void *mirror_device(Mirror *mirror, Access access, int stream, Error *error);

// Says that all work on the device side has been queued, so that the next transfer need not wait
// for what the stream is given afterwards.
bool mirror_end_use(Mirror *mirror, Error *error);

// Each starts now, on the transfer's own stream, what reading the stale side would start later.
bool mirror_start_upload(Mirror *mirror, Error *error);
bool mirror_start_download(Mirror *mirror, Error *error);
// Says that the work queued so far has itself copied the device side to the host side.
bool mirror_assume_download(Mirror *mirror, Error *error);

// Keeps the bytes that both sizes have; the rest are undefined. After a failure nothing has
// changed.
bool mirror_resize(Mirror *mirror, size_t bytes, Error *error);
// Makes the contents undefined, so that a resize need not keep them.
void mirror_forget(Mirror *mirror);
// The host side, at a new size, for a caller that writes all of it.
void *mirror_overwrite(Mirror *mirror, size_t bytes, Error *error);

// Copies on the side where the source is current. The two may be one mirror, and the ranges may
// overlap.
bool mirror_copy(Mirror *to, size_t to_offset, Mirror *from, size_t from_offset, size_t bytes,
                 Error *error);
