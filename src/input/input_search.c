#include "input/input_search.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "image/decode.h"
#include "input/list.h"
#include "input/stream_address.h"

typedef struct Folder {
    const char *path;
    const struct Folder *parent;
} Folder;

typedef struct {
    FoundFiles *found;
    const InputOptions *options;
    int name_start;
    int unread_count;
    char *first_unread;
} FolderSearch;

static void add_file_named_from(FoundFiles *found, const char *path, int name_start,
                                const char *problem) {
    note_input(path);
    APPEND(found->items, found->count,
           (FoundFile){must_strdup(path), problem ? must_strdup(problem) : NULL, name_start,
                       .is_video = path_has_extension(path, VIDEO_EXTENSIONS)});
}

static void add_file(FoundFiles *found, const char *path, const char *problem) {
    add_file_named_from(found, path, (int)(path_name(path) - path), problem);
}

static bool should_enter(const FolderSearch *search, const Folder *folder) {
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

static void search_folder(FolderSearch *search, const Folder *folder) {
    FoundFiles *found = search->found;
    struct dirent **entries = NULL;
    int count = scandir(folder->path, &entries, is_not_hidden, alphasort);
    if (count < 0) {
        char *problem =
            must_format("%s: cannot read the folder: %s", folder->path, strerror(errno));
        add_file(found, folder->path, problem);
        free(problem);
    }
    for (int i = 0; i < count; i++) {
        char *path = path_join(folder->path, entries[i]->d_name);
        if (entries[i]->d_type != DT_REG && path_is_folder(path)) {
            Folder inner = {path, folder};
            if (should_enter(search, &inner))
                search_folder(search, &inner);
        } else if (entries[i]->d_type != DT_REG && path_exists(path) && !path_is_file(path)) {
            note("%s is a pipe or a device, so it is left out", path);
        } else if (path_has_extension(path, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS)) {
            add_file_named_from(found, path, search->name_start, NULL);
        } else if (path_has_extension(path, UNREAD_PICTURE_EXTENSIONS) && !search->unread_count++) {
            search->first_unread = must_strdup(path);
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static bool add_folder(FoundFiles *found, const char *path, const InputOptions *options,
                       Error *error) {
    size_t length = strlen(path);
    FolderSearch search = {found, options, .name_start = (int)length + (path[length - 1] != '/')};
    int before = found->count;
    search_folder(&search, &(Folder){path, NULL});
    if (search.unread_count)
        warning("%s: pictures in a format that nn does not read are left out (%d in all); save "
                "them as JPEG or PNG",
                search.first_unread, search.unread_count);
    free(search.first_unread);
    return found->count > before || FAIL(error, "%s: the folder holds no pictures or videos", path);
}

static bool add_list(FoundFiles *found, const char *path, Error *error) {
    TextFile text;
    if (!text_open(&text, path, MAX_LIST_BYTES, error))
        return false;
    int before = found->count;
    for (char *entry; (entry = list_next_path(&text, path)); free(entry))
        add_file(found, entry, NULL);
    text_close(&text);
    return found->count > before || FAIL(error, "%s: the list is empty", path);
}

void find_input_files(FoundFiles *found, const char *operand, const InputOptions *options) {
    Error error;
    bool ok = true;
    if (is_url(operand) || is_camera(operand)) {
        add_file(found, operand, NULL);
        FoundFile *stream = &found->items[found->count - 1];
        stream->is_stream = stream->is_video = true;
    } else if (path_is_folder(operand)) {
        ok = add_folder(found, operand, options, &error);
    } else if (path_has_extension(operand, "txt list")) {
        ok = add_list(found, operand, &error);
    } else {
        add_file(found, operand, NULL);
    }
    if (!ok)
        add_file(found, operand, error.message);
}

void found_files_free(FoundFiles *found) {
    for (int i = 0; i < found->count; i++) {
        free(found->items[i].path);
        free(found->items[i].problem);
    }
    free(found->items);
}
