// The classes of a collection.
#include "data/collection.h"

#include <search.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

static int compare_names(const void *a, const void *b) {
    return strcmp(((const ClassEntry *)a)->name, ((const ClassEntry *)b)->name);
}

// As a names file would give it back: on one line, and with no blanks around it.
static char *tidy_name(const char *name, int number) {
    char *copy = must_strdup(name);
    for (char *at = copy; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    const char *trimmed = trim_blanks(copy);
    char *tidy = *trimmed ? must_strdup(trimmed) : must_format("%d", number);
    free(copy);
    return tidy;
}

static ClassEntry *add_entry(Collection *collection, ClassEntry entry) {
    ClassEntry *kept = NEW(ClassEntry);
    *kept = entry;
    kept->id = collection->class_count;
    APPEND(collection->classes, collection->class_count, kept);
    return kept;
}

int collection_class(Collection *collection, const char *name, double rank) {
    ClassEntry wanted = {.name = tidy_name(name, collection->class_count), .rank = rank};
    ClassEntry **found = tfind(&wanted, &collection->classes_by_name, compare_names);
    if (found) {
        free(wanted.name);
        (*found)->rank = fmin((*found)->rank, rank);
        return (*found)->id;
    }
    ClassEntry *entry = add_entry(collection, wanted);
    if (!tsearch(entry, &collection->classes_by_name, compare_names))
        fatal("out of memory");
    return entry->id;
}

void collection_add_class(Collection *collection, const char *name) {
    int number = collection->class_count;
    add_entry(collection, (ClassEntry){.name = tidy_name(name, number), .rank = number});
}

static bool is_names_file(const char *path) {
    static const char *const names[] = {"classes.txt", "labels.txt",      "_classes.txt",
                                        "names.txt",   "class_names.txt", "predefined_classes.txt"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(path_name(path), names[i]) == 0)
            return true;
    return path_has_extension(path, "names labels");
}

Names collection_read_names(Collection *collection, int most_depth) {
    const FileTree *tree = collection_tree(collection);
    const char *found = NULL;
    size_t root = strlen(collection->root) + 1;
    for (int i = 0; i < tree->count; i++) {
        int depth = path_depth(tree->paths[i] + root);
        if (depth <= most_depth && is_names_file(tree->paths[i]) && path_is_file(tree->paths[i])) {
            found = tree->paths[i];
            most_depth = depth - 1;
        }
    }
    Names names = {0};
    Error error;
    if (found && !names_read(&names, found, &error))
        faults_add_error(collection->faults, found, &error);
    return names;
}

static int compare_ranks(const void *first, const void *second) {
    const ClassEntry *a = *(ClassEntry *const *)first, *b = *(ClassEntry *const *)second;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank) : compare_names(a, b);
}

Names collection_finish_classes(Collection *collection) {
    int count = collection->class_count, *numbers = NEW_ARRAY(int, count);
    Names names = {0};
    if (count > 0)
        qsort(collection->classes, (size_t)count, sizeof(ClassEntry *), compare_ranks);
    for (int i = 0; i < count; i++) {
        numbers[collection->classes[i]->id] = i;
        APPEND(names.items, names.count, must_strdup(collection->classes[i]->name));
    }
    for (int split = 0; split <= SPLIT_UNNAMED; split++)
        dataset_renumber(&collection->sets[split], numbers, count);
    free(numbers);
    return names;
}

// LabelMe's lists start with two names that are no classes.
void collection_list_classes(Collection *collection) {
    Names names = collection_read_names(collection, 0);
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.items[i], IGNORED_LABEL) != 0 &&
            strcmp(names.items[i], "_background_") != 0 &&
            strcmp(names.items[i], "__background__") != 0)
            collection_class(collection, names.items[i], i);
    names_free(&names);
}
