// Reading files within a limit, and writing them whole or not at all.
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

// The file's bytes and a NUL after them, to be freed. Pipes work too.
char *file_read(const char *path, size_t limit, size_t *size, Error *error);
// The same, but it gives only the file's start if that shows it to be of the wrong kind.
typedef bool (*StartCheck)(const char *start, size_t size);
char *file_read_unless(const char *path, size_t limit, StartCheck is_hopeless, size_t *size,
                       Error *error);

// Creates a folder and those above it.
bool make_folders(const char *path, Error *error);
// Creates the folder that a file is to be in.
bool make_folders_above(const char *path, Error *error);

// As read, but the bytes stay in the file, pipe or socket. It fails on a terminal.
ssize_t peek_bytes(int descriptor, char *bytes, size_t size);

#define STANDARD_OUTPUT_PATH "/dev/stdout"

// Bytes go to a temporary file beside `path`, which takes its place on commit. A device, a pipe or
// standard output is written directly.
typedef struct {
    FILE *stream;
    char *path, *temporary_path;
} AtomicFile;

// A durable file has reached the disk when the commit returns.
typedef enum { FILE_ORDINARY, FILE_DURABLE } Durability;

bool atomic_file_open(AtomicFile *file, const char *path, Error *error);
// Reports any write that failed since the open, or that the write guard refuses. Closes the file
// either way.
bool atomic_file_commit(AtomicFile *file, Durability durability, Error *error);
void atomic_file_abandon(AtomicFile *file);
// Removes the temporary files that killed processes have left in a folder.
void remove_abandoned_files(const char *folder);

bool file_write(const char *path, const void *bytes, size_t size, Error *error);
bool file_copy(const char *path, const char *copy, Error *error);
// Whether both are regular files with the same bytes.
bool files_are_equal(const char *path, const char *other);
