#include "data/file_tree.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/path.h"
#include "data/split_names.h"
#include "image/decode.h"

typedef struct {
    FileTree tree;
    void *visited; // a search tree of "device:inode", since links can make loops
    Faults *faults;
} Walk;

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

static bool is_first_visit(Walk *walk, DIR *folder) {
    struct stat status = {0};
    fstat(dirfd(folder), &status);
    char *identity = must_format("%lu:%lu", status.st_dev, status.st_ino);
    char **kept = tsearch(identity, &walk->visited, compare_texts);
    if (kept && *kept == identity)
        return true;
    free(identity);
    return false;
}

static bool is_run_folder(const char *folder) {
    char *log = path_join(folder, "log.jsonl");
    bool found = path_exists(log);
    free(log);
    return found;
}

static void walk_folder(Walk *walk, const char *path, int depth) {
    DIR *folder = depth <= MAX_TREE_DEPTH ? opendir(path) : NULL;
    if (depth > MAX_TREE_DEPTH)
        faults_add(walk->faults, FAULT_ERROR, path, 0,
                   "it lies deeper than the limit of %d folders; move it up", MAX_TREE_DEPTH);
    else if (!folder)
        faults_add(walk->faults, FAULT_WARNING, path, 0, "cannot read the folder: %s",
                   strerror(errno));
    if (!folder)
        return;
    bool is_new = is_first_visit(walk, folder);
    for (struct dirent *entry;
         is_new && walk->tree.count <= MAX_TREE_FILES && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' || strcmp(entry->d_name, "__MACOSX") == 0)
            continue;
        char *child = path_join(path, entry->d_name);
        if (entry->d_type == DT_REG || !path_is_folder(child)) {
            APPEND(walk->tree.paths, walk->tree.count, child);
            continue;
        }
        if (!is_run_folder(child))
            walk_folder(walk, child, depth + 1);
        free(child);
    }
    closedir(folder);
}

// CVAT writes some names with no extension, and those may hold a dot.
static Stem stem_of(const char *path) {
    const char *name = path_name(path);
    bool has_extension =
        path_has_extension(name, "txt xml json " PICTURE_EXTENSIONS " " UNREAD_PICTURE_EXTENSIONS);
    return (Stem){path, name, has_extension ? (size_t)(path_extension(name) - name) : strlen(name)};
}

static int compare_stems(const void *first, const void *second) {
    const Stem *a = first, *b = second;
    int order = strncasecmp(a->name, b->name, min_size(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

static int sort_by_path(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

FileTree file_tree_read(const char *folder, Faults *faults) {
    Walk walk = {.faults = faults};
    walk_folder(&walk, folder, 0);
    tdestroy(walk.visited, free);
    FileTree *tree = &walk.tree;
    if (tree->count > MAX_TREE_FILES) {
        faults_add(faults, FAULT_ERROR, folder, 0,
                   "it is over the limit of %d files; give the data set's own folder",
                   MAX_TREE_FILES);
        file_tree_free(tree);
    }
    tree->by_stem = NEW_ARRAY(Stem, tree->count);
    if (tree->count > 0) {
        qsort(tree->paths, (size_t)tree->count, sizeof(char *), sort_by_path);
        for (int i = 0; i < tree->count; i++)
            tree->by_stem[i] = stem_of(tree->paths[i]);
        qsort(tree->by_stem, (size_t)tree->count, sizeof(Stem), compare_stems);
    }
    return *tree;
}

void file_tree_free(FileTree *tree) {
    for (int i = 0; i < tree->count; i++)
        free(tree->paths[i]);
    free(tree->paths);
    free(tree->by_stem);
    *tree = (FileTree){0};
}

int path_depth(const char *path) {
    int slashes = 0;
    for (; *path; path++)
        slashes += *path == '/';
    return slashes;
}

// How many folders, counted up from the file, have the same names in both paths.
static int shared_last_folders(const char *a, const char *b) {
    const char *at_a = path_name(a), *at_b = path_name(b);
    int folders = 0;
    while (at_a > a && at_b > b && *--at_a == *--at_b)
        folders += *at_a != '/' && (at_a == a || at_a[-1] == '/') && (at_b == b || at_b[-1] == '/');
    return folders;
}

static int shared_first_folders(const char *a, const char *b) {
    int folders = 0;
    for (; *a && *a == *b; a++, b++)
        folders += *a == '/';
    return folders;
}

bool is_mask(const char *path) {
    return strstr(path, "/Segmentation") || strcasestr(path, "/masks/");
}

// Larger is better. Each criterion outweighs all that follow it.
static long fitness(const Stem *stem, const char *written, const char *near) {
    const char *path = stem->path, *name = stem->name;
    int criteria[] = {
        shared_first_folders(path, near),
        shared_last_folders(path, written),
        split_in_text(path, (size_t)(name - path)) == split_in_text(near, strlen(near)),
        !is_mask(path),
        strcasestr(path, "images/") != NULL,
        strcmp(name, path_name(written)) == 0,
        strncmp(name, path_name(written), stem->length) == 0,
        shared_last_folders(path, near),
        MAX_TREE_DEPTH - min_int(path_depth(path), MAX_TREE_DEPTH),
    };
    long total = 0;
    for (int i = 0; i < COUNT_OF(criteria); i++)
        total = total * 64 + min_int(criteria[i], 63);
    return total;
}

const char *file_tree_find(const FileTree *tree, const char *written, const char *extensions,
                           const char *near, const char **equal_match) {
    Stem wanted = stem_of(written);
    int low = 0, high = tree->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (compare_stems(&tree->by_stem[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const char *best = *equal_match = NULL;
    long best_fitness = -1;
    for (; low < tree->count && compare_stems(&tree->by_stem[low], &wanted) == 0; low++) {
        const char *path = tree->by_stem[low].path;
        long fit =
            path_has_extension(path, extensions) ? fitness(&tree->by_stem[low], written, near) : -2;
        if (fit == best_fitness)
            *equal_match = path;
        if (fit > best_fitness) {
            best = path;
            best_fitness = fit;
            *equal_match = NULL;
        }
    }
    return *equal_match ? NULL : best;
}
