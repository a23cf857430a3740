#include "formats/input_search.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "formats/list.h"
#include "image/decode.h"
#include "image/video.h"

typedef struct Folder {
    const char *path;
    const struct Folder *parent;
} Folder;

typedef struct {
    FoundFiles *found;
    const InputOptions *options;
    int name_start;
} FolderSearch;

// It takes the path and the problem over.
static void add_file(FoundFiles *found, char *path, char *problem) {
    APPEND(found->items, found->count, (FoundFile){path, problem, (int)(path_name(path) - path)});
}

static bool is_visible_subfolder(const FolderSearch *search, const Folder *folder) {
    for (int i = 0; i < COUNT_OF(search->options->output_folders); i++) {
        const char *outputs = search->options->output_folders[i];
        if (outputs && same_file(outputs, folder->path)) {
            note("%s takes the outputs, so it is not searched", folder->path);
            return false;
        }
    }
    for (const Folder *above = folder->parent; above; above = above->parent)
        if (same_file(above->path, folder->path)) // links that go round in a circle
            return false;
    return true;
}

static int is_not_hidden(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void search_folder(const FolderSearch *search, const Folder *folder) {
    FoundFiles *found = search->found;
    struct dirent **entries = NULL;
    int count = scandir(folder->path, &entries, is_not_hidden, alphasort);
    if (count < 0)
        add_file(found, must_strdup(folder->path),
                 must_format("%s: cannot read the folder: %s", folder->path, strerror(errno)));
    for (int i = 0; i < count; i++) {
        char *path = path_join(folder->path, entries[i]->d_name);
        if (entries[i]->d_type != DT_REG && path_is_folder(path)) {
            Folder inner = {path, folder};
            if (is_visible_subfolder(search, &inner))
                search_folder(search, &inner);
        } else if (path_has_extension(path, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS)) {
            APPEND(found->items, found->count,
                   (FoundFile){must_strdup(path), NULL, search->name_start});
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static void add_folder(FoundFiles *found, const char *path, const InputOptions *options) {
    size_t length = strlen(path);
    FolderSearch search = {found, options, (int)length + (path[length - 1] != '/')};
    int before = found->count;
    search_folder(&search, &(Folder){path, NULL});
    if (found->count == before)
        add_file(found, must_strdup(path),
                 must_format("%s: the folder holds no pictures or videos", path));
}

static void add_list(FoundFiles *found, const char *path) {
    List list;
    Error error;
    if (!list_read(&list, path, &error))
        add_file(found, must_strdup(path), must_strdup(error.message));
    else if (list.count == 0)
        add_file(found, must_strdup(path), must_format("%s: the list is empty", path));
    for (int i = 0; i < list.count; i++)
        add_file(found, list.entries[i].path, NULL);
    free(list.entries);
}

void find_input_files(FoundFiles *found, const char *operand, const InputOptions *options) {
    if (path_is_folder(operand))
        add_folder(found, operand, options);
    else if (path_has_extension(operand, "txt list"))
        add_list(found, operand);
    else
        add_file(found, must_strdup(operand), NULL);
}
