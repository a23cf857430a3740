#include "input/found_files.h"

#include <string.h>

#include "base/alloc.h"

// The rest of the path and the problem follow it, each with its NUL.
typedef struct {
    int shared_bytes, name_start;
} Header;

void found_files_begin(FoundFiles *files) {
    *files = (FoundFiles){.last_path = must_strdup("")};
    files->stream = must_open_memory(&files->bytes, &files->size);
}

void found_files_end(FoundFiles *files) {
    must_close_memory(files->stream);
    free(files->last_path);
}

void found_files_add(FoundFiles *files, FoundFile file) {
    int shared = 0;
    while (file.path[shared] && file.path[shared] == files->last_path[shared])
        shared++;
    fwrite(&(Header){shared, file.name_start}, sizeof(Header), 1, files->stream);
    fprintf(files->stream, "%s%c%s%c", file.path + shared, 0, file.problem ? file.problem : "", 0);
    free(files->last_path);
    files->last_path = must_strdup(file.path);
    files->count++;
}

bool found_files_next(const FoundFiles *files, FileCursor *cursor, FoundFile *file) {
    if (cursor->offset == files->size)
        return false;
    Header header;
    memcpy(&header, files->bytes + cursor->offset, sizeof header);
    const char *rest = files->bytes + cursor->offset + sizeof header;
    const char *problem = rest + strlen(rest) + 1;
    char *path = must_format("%.*s%s", header.shared_bytes, cursor->path ? cursor->path : "", rest);
    free(cursor->path);
    *cursor = (FileCursor){(size_t)(problem - files->bytes) + strlen(problem) + 1, path};
    *file = (FoundFile){path, *problem ? problem : NULL, header.name_start};
    return true;
}
