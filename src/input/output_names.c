#include "input/output_names.h"

#include <search.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "input/stream_address.h"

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

// Fails if another file has the name.
static bool try_claim(void **tree, const char *name, const char *owner) {
    Claim *claim = NEW(Claim);
    *claim = (Claim){must_strdup(name), must_strdup(owner)};
    Claim **found = tsearch(claim, tree, by_name);
    if (!found)
        fatal("out of memory");
    if (*found != claim)
        claim_free(claim);
    return strcmp((*found)->owner, owner) == 0;
}

// A name that another file has gains the extension: after a.jpg, the stem of a.png is "a.png".
static char *claim_name(void **tree, char *name, const char *owner) {
    while (!try_claim(tree, name, owner)) {
        char *longer =
            must_format("%s%s", name, *path_extension(owner) ? path_extension(owner) : "_");
        free(name);
        name = longer;
    }
    return name;
}

OutputNames output_names_create(const FoundFiles *files) {
    char *folder = getcwd(NULL, 0), *common = NULL;
    OutputNames names = {.working_folder = folder ? folder : must_strdup("")};
    void *short_names = NULL;
    bool distinct = true;
    for (const FoundFile *file = files->items; file < files->items + files->count; file++) {
        if (is_url(file->path))
            continue;
        char *path = full_path(&names, file->path);
        distinct = distinct && try_claim(&short_names, file->path + file->name_start, path);
        if (!common)
            common = must_strdup(path);
        while (*common && !lies_within(path, common))
            *strrchr(common, '/') = '\0';
        free(path);
    }
    tdestroy(short_names, claim_free);
    if (distinct)
        free(common);
    else
        names.common_folder = common;
    return names;
}

static void assign_to_url(OutputNames *names, Input *input) {
    char *name = url_file_name(input->path), *owner = must_format("%s/", input->path);
    input->name = claim_name(&names->names, must_strdup(name), owner);
    input->stem = claim_name(&names->stems, name, owner);
    free(owner);
}

void output_names_assign(OutputNames *names, const char *short_name, Input *input) {
    if (is_url(input->path)) {
        assign_to_url(names, input);
        return;
    }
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
