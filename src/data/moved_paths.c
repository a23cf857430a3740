#include "data/moved_paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/split_names.h"

enum { MOST_END_COMPONENTS = 16, SPLIT_COMPONENTS = 3 };

// Whether the bare name may be tried. It may if the path leads elsewhere, or starts with the
// folder's own name, or with the data/ that CVAT writes and its archive lacks.
static bool may_lose_all_folders(const char *path, const char *folder) {
    if (path[0] == '/' || (path[0] && path[1] == ':') || strncmp(path, "../", 3) == 0)
        return true;
    char *written = path_folder(path), *real = realpath(folder, NULL);
    const char *parent = path_name(written);
    bool may = strcmp(parent, ".") == 0 || strcmp(parent, "data") == 0 ||
               (real && strcmp(parent, path_name(real)) == 0);
    free(written);
    free(real);
    return may;
}

char *find_moved_path(const char *written, const char *folder) {
    const char *starts[MOST_END_COMPONENTS]; // of the last components, from the end
    int count = 0, shortest = may_lose_all_folders(written, folder) ? 0 : 1;
    bool has_split = false;
    for (const char *at = written + strlen(written); at-- > written && count < COUNT_OF(starts);) {
        if (*at == '/' || (at > written && at[-1] != '/'))
            continue;
        size_t length = strcspn(at, "/");
        if (length == 2 && strncmp(at, "..", 2) == 0)
            break;
        if (!has_split && count < SPLIT_COMPONENTS && split_in_text(at, length) != SPLIT_UNNAMED) {
            has_split = true;
            shortest = count;
        }
        starts[count++] = at;
    }
    for (int i = count - 1; i >= 0 && (i >= shortest || count == 1); i--) {
        char *path = path_join(folder, starts[i] + (strncmp(starts[i], "./", 2) == 0 ? 2 : 0));
        if (path_exists(path))
            return path;
        free(path);
    }
    return NULL;
}

char *follow_move(char *path, const char *container) {
    if (path_exists(path))
        return path;
    char *folder = path_folder(container), *moved = find_moved_path(path, folder);
    free(folder);
    if (!moved)
        return path;
    free(path);
    return moved;
}
