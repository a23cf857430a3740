#include "base/file_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

enum { PIPE_WAIT_MILLISECONDS = 500 };

static const FileGuard *file_guard;

void set_file_guard(const FileGuard *guard) {
    file_guard = guard;
}

bool check_input(const char *path, Error *error) {
    return !file_guard || file_guard->note_input(path, error);
}

void note_input(const char *path) {
    Error caught_when_written;
    check_input(path, &caught_when_written);
}

void forget_input(const char *path) {
    if (file_guard)
        file_guard->forget_input(path);
}

bool check_replacement(const char *path, const char *replacement, Error *error) {
    return !file_guard || file_guard->may_replace(path, replacement, error);
}

static bool is_stray_pipe(const char *path) {
    struct stat status;
    return file_guard && stat(path, &status) == 0 && S_ISFIFO(status.st_mode) &&
           !file_guard->is_input(path);
}

// A read that does not block gives EAGAIN if the pipe has a writer, and its end if it has none.
static bool has_writer(FILE *pipe) {
    if (poll(&(struct pollfd){fileno(pipe), POLLIN, 0}, 1, PIPE_WAIT_MILLISECONDS) != 0)
        return true;
    int byte = getc(pipe);
    bool is_connected = !feof(pipe);
    clearerr(pipe);
    ungetc(byte, pipe);
    return is_connected;
}

static FILE *open_stream(const char *path, int flags, const char *mode) {
    int descriptor = open(path, flags | O_CLOEXEC, 0666);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (descriptor >= 0 && !stream)
        close(descriptor);
    return stream;
}

static FILE *made_blocking(FILE *stream) {
    fcntl(fileno(stream), F_SETFL, fcntl(fileno(stream), F_GETFL) & ~O_NONBLOCK);
    return stream;
}

FILE *open_to_read(const char *path, Error *error) {
    bool is_stray = is_stray_pipe(path);
    if (!check_input(path, error))
        return NULL;
    FILE *stream = open_stream(path, O_RDONLY | (is_stray ? O_NONBLOCK : 0), "r");
    if (!stream) {
        error_set(error, ERROR_GENERAL, "%s: cannot open it: %s", path, strerror(errno));
        if (!is_utf8(path) && !path_exists(path))
            error_append(error, "; the name is not UTF-8, so save the file that gives it as UTF-8");
        return NULL;
    }
    if (!is_stray || has_writer(stream))
        return is_stray ? made_blocking(stream) : stream;
    fclose(stream);
    error_set(error, ERROR_GENERAL, "%s: it is a pipe that nothing writes to, not a file", path);
    return NULL;
}

static FILE *fail_to_write(const char *path, Error *error) {
    error_set(error, ERROR_GENERAL, "%s: cannot write it: %s", path,
              errno == ENXIO ? "it is a pipe or socket that nothing reads" : strerror(errno));
    return NULL;
}

FILE *open_to_append(const char *path, Error *error) {
    FILE *stream = open_stream(
        path, O_WRONLY | O_CREAT | O_APPEND | (is_stray_pipe(path) ? O_NONBLOCK : 0), "a");
    return stream ? made_blocking(stream) : fail_to_write(path, error);
}

// These locks end with the process, work over NFS, and ignore a script's own flock(1). A file
// system that has no locks gives another error, and the run goes on without one.
static bool take_lock(FILE *stream) {
    return fcntl(fileno(stream), F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

FILE *open_locked(const char *path, Error *error) {
    if (path_exists(path) && !path_is_file(path))
        return open_to_append(path, error);
    if (!check_replacement(path, NULL, error))
        return NULL;
    FILE *stream = open_stream(path, O_RDWR | O_CREAT | O_APPEND, "a+");
    if (!stream)
        return fail_to_write(path, error);
    if (take_lock(stream)) {
        rewind(stream);
        return stream;
    }
    fclose(stream);
    error_set(error, ERROR_GENERAL, "%s: " HELD_BY_ANOTHER_RUN, path);
    return NULL;
}

bool is_locked(const char *path) {
    int descriptor = path_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return false;
    struct flock lock = {.l_type = F_RDLCK};
    bool is_held = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    return is_held;
}
