#include "input/byte_source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_guard.h"
#include "image/ffmpeg.h"
#include "input/inputs.h"
#include "input/interruption.h"

enum { BUFFER_BYTES = 64 << 10 };

static int read_bytes(void *context, uint8_t *bytes, int size) {
    const ByteSource *source = context;
    if (!source->is_file && !await_readable(source->descriptor, source->cancel))
        return AVERROR_EXIT;
    ssize_t count = read(source->descriptor, bytes, (size_t)size);
    return count > 0 ? (int)count : count == 0 ? AVERROR_EOF : AVERROR(errno);
}

static int64_t seek(void *context, int64_t offset, int whence) {
    const ByteSource *source = context;
    struct stat status;
    if (whence == AVSEEK_SIZE)
        return fstat(source->descriptor, &status) == 0 ? status.st_size : AVERROR(errno);
    off_t position = lseek(source->descriptor, offset, whence & ~AVSEEK_FORCE);
    return position >= 0 ? position : AVERROR(errno);
}

// An MP4 may have its index at the end, which cannot be reached through a pipe.
static bool needs_seeking(const ByteSource *source) {
    char head[256] = "";
    if (await_readable(source->descriptor, source->cancel))
        peek_bytes(source->descriptor, head, sizeof head);
    return memcmp(head + 4, "ftyp", 4) == 0 && !memmem(head, sizeof head, "moov", 4);
}

static bool copy_to_temporary_file(ByteSource *source, Error *error) {
    FILE *copy = tmpfile();
    uint8_t block[BUFSIZ];
    int size = 0;
    while (copy && (size = read_bytes(source, block, sizeof block)) > 0 &&
           fwrite(block, (size_t)size, 1, copy) == 1)
        continue;
    source->is_file = size == AVERROR_EOF && fseek(copy, 0, SEEK_SET) == 0 &&
                      dup3(fileno(copy), source->descriptor, O_CLOEXEC) >= 0;
    if (!source->is_file)
        error_set(error, ERROR_GENERAL, "cannot copy it to a temporary file: %s", strerror(errno));
    if (copy)
        fclose(copy);
    return source->is_file;
}

// The caller names the file in its messages.
static int open_descriptor(const char *path, Error *error) {
    FILE *stream = strcmp(path, STANDARD_INPUT) == 0 ? stdin : open_to_read(path, error);
    if (!stream) {
        Error named = *error;
        bool has_path =
            strncmp(named.message, path, strlen(path)) == 0 && named.message[strlen(path)] == ':';
        error_set(error, named.kind, "%s",
                  named.message + (has_path ? strlen(path) + strlen(": ") : 0));
        return -1;
    }
    int descriptor = fcntl(fileno(stream), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (descriptor < 0)
        error_set(error, ERROR_GENERAL, "cannot open it: %s", strerror(errno));
    if (stream != stdin)
        fclose(stream);
    return descriptor;
}

bool byte_source_open(ByteSource *source, const char *path, const atomic_bool *cancel,
                      Error *error) {
    *source = (ByteSource){.descriptor = open_descriptor(path, error), .cancel = cancel};
    if (source->descriptor < 0)
        return false;
    struct stat status;
    if (fstat(source->descriptor, &status) != 0)
        return FAIL(error, "cannot open it: %s", strerror(errno));
    source->is_file = S_ISREG(status.st_mode);
    if (source->is_file && status.st_size == 0)
        return FAIL(error, "the file is empty");
    if (!source->is_file && needs_seeking(source) && !copy_to_temporary_file(source, error))
        return false;
    source->io = ffmpeg_must(ffmpeg.avio_alloc_context(ffmpeg_must(ffmpeg.av_malloc(BUFFER_BYTES)),
                                                       BUFFER_BYTES, false, source, read_bytes,
                                                       NULL, source->is_file ? seek : NULL));
    return true;
}

void byte_source_close(ByteSource *source) {
    if (source->io) {
        ffmpeg.av_free(source->io->buffer);
        ffmpeg.avio_context_free(&source->io);
    }
    if (source->cancel && source->descriptor >= 0)
        close(source->descriptor);
}
