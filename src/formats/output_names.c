#include "formats/output_names.h"

#include <search.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"

// From the root, without "." or "..". Links stay as they are written.
static char *full_path(const OutputNames *names, const char *path) {
    char *joined = must_format("%s/%s", path[0] == '/' ? "" : names->working_folder, path);
    char *full = must_calloc(strlen(joined) + 2, 1), *end = full;
    for (char *rest = joined, *part; (part = strsep(&rest, "/"));) {
        if (strcmp(part, "..") == 0 && end > full)
            *(end = strrchr(full, '/')) = '\0';
        else if (*part && strcmp(part, ".") != 0 && strcmp(part, "..") != 0)
            end += sprintf(end, "/%s", part);
    }
    free(joined);
    return full;
}

static bool lies_within(const char *path, const char *folder) {
    return strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
}

static int by_short_name(const void *left, const void *right) {
    const FoundFile *a = left, *b = right;
    return strcmp(a->path + a->name_start, b->path + b->name_start);
}

static bool short_names_collide(const FoundFiles *files) {
    FoundFile *sorted = NEW_ARRAY(FoundFile, files->count + 1);
    for (int i = 0; i < files->count; i++)
        sorted[i] = files->items[i];
    qsort(sorted, (size_t)files->count, sizeof *sorted, by_short_name);
    bool collide = false;
    for (int i = 1; !collide && i < files->count; i++)
        collide = by_short_name(&sorted[i - 1], &sorted[i]) == 0 &&
                  strcmp(sorted[i - 1].path, sorted[i].path) != 0;
    free(sorted);
    return collide;
}

static char *find_common_folder(const OutputNames *names, const FoundFiles *files) {
    char *common = full_path(names, files->items[0].path);
    for (int i = 0; i < files->count; i++) {
        char *path = full_path(names, files->items[i].path);
        while (*common && !lies_within(path, common))
            *strrchr(common, '/') = '\0';
        free(path);
    }
    return common;
}

OutputNames output_names_create(const FoundFiles *files) {
    char *folder = getcwd(NULL, 0);
    OutputNames names = {.working_folder = folder ? folder : must_strdup("")};
    if (short_names_collide(files))
        names.common_folder = find_common_folder(&names, files);
    return names;
}

typedef struct {
    char *name, *owner;
} Claim;

static int by_name(const void *a, const void *b) {
    return strcmp(((const Claim *)a)->name, ((const Claim *)b)->name);
}

static void claim_free(void *argument) {
    Claim *claim = argument;
    free(claim->name);
    free(claim->owner);
    free(claim);
}

void output_names_free(OutputNames *names) {
    tdestroy(names->names, claim_free);
    tdestroy(names->stems, claim_free);
    free(names->working_folder);
    free(names->common_folder);
}

// A name that another file has gains the extension: after a.jpg, the stem of a.png is "a.png".
static char *claim_name(void **tree, char *name, const char *owner) {
    const char *extension = *path_extension(owner) ? path_extension(owner) : "_";
    for (Claim **taken; (taken = tfind(&(Claim){.name = name}, tree, by_name));) {
        if (strcmp((*taken)->owner, owner) == 0)
            return name;
        free(name);
        name = must_format("%s%s", (*taken)->name, extension);
    }
    Claim *claim = NEW(Claim);
    *claim = (Claim){must_strdup(name), must_strdup(owner)};
    if (!tsearch(claim, tree, by_name))
        fatal("out of memory");
    return name;
}

void output_names_assign(OutputNames *names, const char *short_name, Input *input) {
    bool is_piped = strcmp(input->path, STANDARD_INPUT) == 0;
    char *path = full_path(names, is_piped ? "stdin" : input->path);
    const char *folder = short_name ? names->common_folder : names->working_folder;
    const char *name = short_name;
    if (folder)
        name = path + (lies_within(path, folder) ? strlen(folder) : 0) + (*path == '/');
    input->name = claim_name(&names->names, must_strdup(name), path);
    input->stem = claim_name(&names->stems,
                             must_format("%.*s", (int)(path_extension(name) - name), name), path);
    free(path);
}
