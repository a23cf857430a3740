// ffmpeg is sent PPM pictures inside IVF, the simplest container that gives each frame a time.
#include "image/video_writer.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "image/ffmpeg.h"
#include "image/maker_mark.h"

// All the usual frame rates divide it, and MPEG-4 takes no more than 65535.
enum { TICKS_PER_SECOND = 60000 };

typedef struct {
    char signature[4];
    uint16_t version, header_bytes;
    char codec[4];
    uint16_t width, height;
    uint32_t ticks, seconds, frame_count, unused;
} IvfHeader;

typedef struct __attribute__((packed)) {
    uint32_t bytes;
    uint64_t tick;
} IvfFrameHeader;

struct VideoWriter {
    char *path;
    Ffmpeg ffmpeg;
    int socket; // unlike a pipe, it can be written without a signal if ffmpeg has gone
    int64_t next_tick;
};

static void send_all(const VideoWriter *writer, const void *bytes, size_t size) {
    for (size_t sent = 0; sent < size;) {
        ssize_t count = send(writer->socket, (const char *)bytes + sent, size - sent, MSG_NOSIGNAL);
        if (count < 0)
            return;
        sent += (size_t)count;
    }
}

static bool start_encoder(VideoWriter *writer, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, "cannot create a socket: %s", strerror(errno));
    char *target = must_format("file:%s", writer->path);
    const char *comment = "comment=" MAKER_MARK;
    // Players want 4:2:0 colour, which needs even sizes.
    const char *const arguments[] = {"-f",        "ivf",         "-c:v",
                                     "ppm",       "-i",          "pipe:0",
                                     "-fps_mode", "passthrough", "-enc_time_base",
                                     "1:60000",   "-vf",         "pad=ceil(iw/2)*2:ceil(ih/2)*2",
                                     "-pix_fmt",  "yuv420p",     "-preset",
                                     "veryfast",  "-metadata",   comment,
                                     "-y",        target,        NULL};
    bool ok = ffmpeg_start(&writer->ffmpeg, arguments, (FfmpegStreams){ends[0], -1, -1}, error);
    free(target);
    close(ends[0]);
    writer->socket = ends[1];
    return ok;
}

static void writer_free(VideoWriter *writer) {
    close(writer->socket);
    free(writer->path);
    free(writer);
}

VideoWriter *video_writer_open(const char *path, Error *error) {
    VideoWriter *writer = NEW(VideoWriter);
    *writer = (VideoWriter){.path = must_strdup(path), .socket = -1};
    if (!start_encoder(writer, error)) {
        error_prepend(error, "%s: ", path);
        writer_free(writer);
        return NULL;
    }
    IvfHeader header = {.signature = {'D', 'K', 'I', 'F'},
                        .header_bytes = htole16(sizeof header),
                        .ticks = htole32(TICKS_PER_SECOND),
                        .seconds = htole32(1)};
    send_all(writer, &header, sizeof header);
    return writer;
}

void video_writer_add(VideoWriter *writer, const Image *image, double time) {
    int64_t tick = llround(fmax(time * TICKS_PER_SECOND, (double)writer->next_tick));
    writer->next_tick = tick + 1;
    char ppm[32];
    size_t length =
        (size_t)snprintf(ppm, sizeof ppm, "P6\n%d %d\n255\n", image->width, image->height);
    IvfFrameHeader header = {htole32((uint32_t)(length + image_bytes(image))),
                             htole64((uint64_t)tick)};
    send_all(writer, &header, sizeof header);
    send_all(writer, ppm, length);
    send_all(writer, image->pixels, image_bytes(image));
}

bool video_writer_close(VideoWriter *writer, Error *error) {
    shutdown(writer->socket, SHUT_WR);
    bool ok = ffmpeg_finish(&writer->ffmpeg, error);
    if (!ok)
        error_prepend(error, "%s: cannot write it: ", writer->path);
    writer_free(writer);
    return ok;
}
