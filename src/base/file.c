#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file_guard.h"
#include "base/numbers.h"
#include "base/path.h"

#define TEMPORARY_PREFIX ".nn-"

enum { START_BYTES = 4096, BLOCK_BYTES = 16384 };

static bool refuse_size(const char *path, size_t limit, Error *error) {
    return FAIL(error, "%s: the file is over the limit of %.0f MiB for its kind; check the path",
                path, mebibytes(limit));
}

static bool read_stream(FILE *stream, const char *path, size_t limit, StartCheck is_hopeless,
                        char **bytes, size_t *size, Error *error) {
    struct stat status;
    size_t expected = fstat(fileno(stream), &status) == 0 ? (size_t)status.st_size : 0;
    if (expected > limit)
        return refuse_size(path, limit, error);
    for (size_t capacity = START_BYTES;;
         capacity = min_size(max_size(2 * capacity, expected + 1), limit + 1)) {
        char *grown = realloc(*bytes, capacity + 1);
        if (!grown)
            return FAIL_AS(error, ERROR_MEMORY, "%s: out of memory while reading it", path);
        *bytes = grown;
        *size += fread(grown + *size, 1, capacity - *size, stream);
        grown[*size] = '\0';
        if (ferror(stream))
            return FAIL(error, "%s: cannot read it: %s", path, strerror(errno));
        if (*size > limit)
            return refuse_size(path, limit, error);
        if (feof(stream) || (is_hopeless && capacity == START_BYTES && is_hopeless(grown, *size)))
            return true;
    }
}

char *file_read(const char *path, size_t limit, size_t *size, Error *error) {
    return file_read_unless(path, limit, NULL, size, error);
}

char *file_read_unless(const char *path, size_t limit, StartCheck is_hopeless, size_t *size,
                       Error *error) {
    FILE *stream = open_to_read(path, error);
    if (!stream)
        return NULL;
    char *bytes = NULL;
    *size = 0;
    bool ok = read_stream(stream, path, limit, is_hopeless, &bytes, size, error);
    fclose(stream);
    if (ok)
        return bytes;
    free(bytes);
    return NULL;
}

bool make_folders(const char *path, Error *error) {
    char *partial = must_strdup(path);
    for (char *slash = strchr(partial, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(partial, 0777); // a failure here shows in the last one
        *slash = '/';
    }
    free(partial);
    if (mkdir(path, 0777) == 0)
        return true;
    if (errno != EEXIST)
        return FAIL(error, "%s: cannot create the folder: %s", path, strerror(errno));
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return FAIL(error, "%s: a folder is needed here, but it is a file", path);
    return true;
}

bool make_folders_above(const char *path, Error *error) {
    char *folder = must_format("%.*s", (int)(path_name(path) - path), path);
    bool ok = !*folder || path_is_folder(folder) || make_folders(folder, error);
    free(folder);
    return ok;
}

// Each kind of stream has its own way to be read without losing the bytes.
ssize_t peek_bytes(int descriptor, char *bytes, size_t size) {
    ssize_t count = pread(descriptor, bytes, size, lseek(descriptor, 0, SEEK_CUR));
    if (count < 0)
        count = recv(descriptor, bytes, size, MSG_PEEK);
    int copy[2];
    if (count >= 0 || pipe2(copy, O_CLOEXEC) != 0)
        return count;
    count = tee(descriptor, copy[1], size, 0);
    if (count > 0)
        count = read(copy[0], bytes, size);
    close(copy[0]);
    close(copy[1]);
    return count;
}

static char *temporary_beside(const char *path) {
    static atomic_uint serial;
    const char *slash = strrchr(path, '/');
    return must_format("%.*s" TEMPORARY_PREFIX "%d-%u.tmp", slash ? (int)(slash + 1 - path) : 0,
                       path, getpid(), atomic_fetch_add(&serial, 1));
}

static bool fail_to_write(const char *path, Error *error) {
    return FAIL(error, "%s: cannot write it: %s", path, strerror(errno));
}

bool atomic_file_open(AtomicFile *file, const char *path, Error *error) {
    bool special =
        strcmp(path, STANDARD_OUTPUT_PATH) == 0 || (path_exists(path) && !path_is_file(path));
    struct stat status;
    bool is_link = !special && lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    char *link_target = is_link ? realpath(path, NULL) : NULL;
    file->path = link_target ? link_target : must_strdup(path);
    file->temporary_path = special ? NULL : temporary_beside(file->path);
    file->stream = special ? open_to_append(path, error) : fopen(file->temporary_path, "wbe");
    if (file->stream)
        return true;
    if (!special)
        fail_to_write(path, error);
    atomic_file_abandon(file);
    return false;
}

bool atomic_file_commit(AtomicFile *file, Durability durability, Error *error) {
    bool ok = fflush(file->stream) == 0 && !ferror(file->stream);
    if (ok && durability == FILE_DURABLE && file->temporary_path)
        ok = fsync(fileno(file->stream)) == 0;
    if (ok) {
        ok = fclose(file->stream) == 0;
        file->stream = NULL;
    }
    if (!ok)
        fail_to_write(file->path, error);
    else if (file->temporary_path)
        ok = check_replacement(file->path, file->temporary_path, error) &&
             (rename(file->temporary_path, file->path) == 0 || fail_to_write(file->path, error));
    atomic_file_abandon(file);
    return ok;
}

void atomic_file_abandon(AtomicFile *file) {
    if (file->stream)
        fclose(file->stream);
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->path);
    free(file->temporary_path);
    *file = (AtomicFile){0};
}

static bool is_abandoned(const char *name) {
    size_t length = strlen(TEMPORARY_PREFIX);
    if (strncmp(name, TEMPORARY_PREFIX, length) != 0 || !path_has_extension(name, "tmp"))
        return false;
    pid_t writer = (pid_t)strtol(name + length, NULL, 10);
    return writer > 0 && kill(writer, 0) != 0 && errno == ESRCH;
}

void remove_abandoned_files(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_abandoned(entry->d_name))
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

bool file_write(const char *path, const void *bytes, size_t size, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    fwrite(bytes, 1, size, file.stream);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

bool file_copy(const char *path, const char *copy, Error *error) {
    FILE *stream = open_to_read(path, error);
    if (!stream)
        return false;
    AtomicFile file = {0};
    bool ok = atomic_file_open(&file, copy, error);
    char block[BLOCK_BYTES];
    while (ok && !feof(stream) && !ferror(stream))
        fwrite(block, 1, fread(block, 1, sizeof block, stream), file.stream);
    ok = ok && (!ferror(stream) || FAIL(error, "%s: cannot read it: %s", path, strerror(errno))) &&
         atomic_file_commit(&file, FILE_DURABLE, error);
    atomic_file_abandon(&file);
    fclose(stream);
    return ok;
}

bool files_are_equal(const char *path, const char *other) {
    if (!path_is_file(path) || !path_is_file(other))
        return false;
    FILE *streams[] = {fopen(path, "rbe"), fopen(other, "rbe")};
    bool is_equal = streams[0] && streams[1];
    char blocks[2][BLOCK_BYTES];
    for (size_t size = BLOCK_BYTES; is_equal && size == BLOCK_BYTES;) {
        size = fread(blocks[0], 1, BLOCK_BYTES, streams[0]);
        is_equal = fread(blocks[1], 1, BLOCK_BYTES, streams[1]) == size &&
                   memcmp(blocks[0], blocks[1], size) == 0;
    }
    for (int i = 0; i < COUNT_OF(streams); i++)
        if (streams[i])
            fclose(streams[i]);
    return is_equal;
}
