#include "image/video.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "image/ffmpeg.h"

enum { PIPE_BYTES = 1 << 20 };

// Frames come as PPM pictures. Before each, a filter prints its time in microseconds to a second
// pipe; it prints only frames that have metadata.
#define FRAME_OUTPUT                                                                               \
    "-map", "0:v:0", "-fps_mode", "passthrough", "-enc_time_base", "1:1000000", "-vf",             \
        "settb=AVTB,metadata=delete,metadata=add:key=nn:value=1,"                                  \
        "metadata=print:direct=1:file='pipe\\:3'",                                                 \
        "-sws_flags", "bicubic+accurate_rnd+full_chroma_int", "-pix_fmt", "rgb24", "-c:v", "ppm",  \
        "-threads", "1", "-f", "image2pipe", "pipe:1"

struct Video {
    Ffmpeg ffmpeg;
    FILE *pixels, *times;
};

static bool open_pipe(FILE **reading, int *writing, Error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, "cannot create a pipe: %s", strerror(errno));
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    *reading = fdopen(ends[0], "r");
    *writing = ends[1];
    if (!*reading)
        fatal("out of memory");
    return true;
}

static Video *start(const char *const *arguments, int input, Error *error) {
    Video *video = NEW(Video);
    FfmpegStreams streams = {input, -1, -1};
    bool ok = open_pipe(&video->pixels, &streams.output, error) &&
              open_pipe(&video->times, &streams.extra, error) &&
              ffmpeg_start(&video->ffmpeg, arguments, streams, error);
    close(streams.output);
    close(streams.extra);
    if (!ok) {
        video_close(video);
        return NULL;
    }
    setbuf(video->pixels, NULL); // so that the pipe itself shows whether a frame has come
    return video;
}

static Video *open_spooled_input(Error *error) {
    FILE *spool = tmpfile();
    char block[BUFSIZ];
    ssize_t size = -1;
    while (spool && (size = read(STDIN_FILENO, block, sizeof block)) > 0 &&
           fwrite(block, (size_t)size, 1, spool) == 1)
        continue;
    bool ok = (size == 0 && fflush(spool) == 0) ||
              FAIL(error, "cannot copy it to a temporary file: %s", strerror(errno));
    const char *const arguments[] = {"-i", "file:/dev/stdin", FRAME_OUTPUT, NULL};
    Video *video = ok ? start(arguments, fileno(spool), error) : NULL;
    if (spool)
        fclose(spool);
    return video;
}

// An MP4 file may have its index at the end, where ffmpeg cannot reach it through a pipe.
static Video *open_standard_input(Error *error) {
    char head[256] = "";
    peek_bytes(STDIN_FILENO, head, sizeof head);
    if (memcmp(head + 4, "ftyp", 4) == 0 && !memmem(head, sizeof head, "moov", 4))
        return open_spooled_input(error);
    const char *const arguments[] = {"-i", "pipe:0", FRAME_OUTPUT, NULL};
    return start(arguments, STDIN_FILENO, error);
}

Video *video_open(const char *path, Error *error) {
    if (!path)
        return open_standard_input(error);
    if (access(path, R_OK) != 0) {
        error_set(error, ERROR_GENERAL, "cannot open it: %s", strerror(errno));
        return NULL;
    }
    char *source = must_format("file:%s", path);
    const char *const arguments[] = {"-i", source, FRAME_OUTPUT, NULL};
    Video *video = start(arguments, -1, error);
    free(source);
    return video;
}

void video_close(Video *video) {
    if (!video)
        return;
    ffmpeg_kill(&video->ffmpeg);
    if (video->pixels)
        fclose(video->pixels);
    if (video->times)
        fclose(video->times);
    free(video);
}

// The header is three lines: "P6", the size, and "255".
static bool read_size(FILE *pixels, int *width, int *height) {
    char lines[3][32], *rest;
    for (int i = 0; i < COUNT_OF(lines); i++)
        if (!fgets(lines[i], sizeof lines[i], pixels))
            return false;
    *width = (int)strtol(lines[1], &rest, 10);
    *height = (int)strtol(rest, NULL, 10);
    return true;
}

static bool read_time(FILE *times, double *seconds) {
    for (char line[256]; fgets(line, sizeof line, times);) {
        const char *field = strstr(line, " pts:");
        if (field) {
            *seconds = strtod(field + strlen(" pts:"), NULL) / 1e6;
            return true;
        }
    }
    return false;
}

VideoStatus video_read(Video *video, bool may_wait, Image *image, double *time, Error *error) {
    if (!await_bytes(fileno(video->pixels), may_wait))
        return VIDEO_NOT_YET;
    int width, height;
    if (!read_size(video->pixels, &width, &height))
        return ffmpeg_finish(&video->ffmpeg, error) ? VIDEO_ENDED : VIDEO_BROKEN;
    if (!image_create(image, width, height, 3, error))
        return VIDEO_BROKEN;
    if (fread(image->pixels, image_bytes(image), 1, video->pixels) == 1 &&
        read_time(video->times, time))
        return VIDEO_FRAME;
    image_free(image);
    if (ffmpeg_finish(&video->ffmpeg, error))
        error_set(error, ERROR_GENERAL, "ffmpeg stopped within a frame");
    return VIDEO_BROKEN;
}

static bool read_only_frame(Video *video, Image *image, Error *error) {
    double time;
    VideoStatus status = video_read(video, true, image, &time, error);
    if (status == VIDEO_ENDED)
        return FAIL(error, "ffmpeg finds no picture in it");
    return status == VIDEO_FRAME && ffmpeg_finish(&video->ffmpeg, error);
}

bool ffmpeg_decode_still(const uint8_t *bytes, size_t size, const char *codec, Image *image,
                         Error *error) {
    char limit[16];
    snprintf(limit, sizeof limit, "%d", MAX_PICTURE_PIXELS);
    const char *const arguments[] = {"-noautorotate",   "-max_pixels", limit, "-f",
                                     "image2",          "-c:v",        codec, "-i",
                                     "file:/dev/stdin", FRAME_OUTPUT,  NULL};
    int file = memfd_create("picture", MFD_CLOEXEC);
    bool ok = (file >= 0 && write(file, bytes, size) == (ssize_t)size) ||
              FAIL(error, "cannot hand it to ffmpeg: %s", strerror(errno));
    Video *video = ok ? start(arguments, file, error) : NULL;
    ok = video && read_only_frame(video, image, error);
    video_close(video);
    close(file);
    return ok;
}
