#include "data/class_labels.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

// Shorter words of a file's name equal a label by chance.
enum { NO_CLASS = -1, SHORTEST_TELLING_WORD = 3 };

typedef struct {
    const Names *labels;
    char ***sorted; // places in labels->items
    const char *list;
    Faults *faults;
} Matcher;

static int compare_places(const void *a, const void *b) {
    return strcmp(**(char **const *)a, **(char **const *)b);
}

static int class_named(const Matcher *matcher, char *name) {
    char **key = &name, ***found = bsearch(&key, matcher->sorted, (size_t)matcher->labels->count,
                                           sizeof key, compare_places);
    return found ? (int)(*found - matcher->labels->items) : NO_CLASS;
}

// The name of the folder that the path ends in, to be freed.
static char *folder_name(const char *path) {
    const char *end = path_name(path);
    while (end > path && end[-1] == '/')
        end--;
    const char *start = end;
    while (start > path && start[-1] != '/')
        start--;
    return must_format("%.*s", (int)(end - start), start);
}

// Darknet's rule would see both labels, so the choice of the folder's must not be silent.
static void check_file_name(const Matcher *matcher, const Sample *sample, int class_id) {
    char *const *labels = matcher->labels->items;
    const char *word = path_name(sample->path), *end = path_extension(sample->path);
    if (strstr(word, labels[class_id]))
        return;
    for (int length; word < end; word += length + 1) {
        for (length = 0; isalpha((unsigned char)word[length]);)
            length++;
        char *text = must_format("%.*s", length, word);
        int other = length < SHORTEST_TELLING_WORD ? NO_CLASS : class_named(matcher, text);
        free(text);
        if (other != NO_CLASS)
            faults_add(matcher->faults, FAULT_WARNING, matcher->list, sample->line,
                       "%s counts as \"%s\" by its folder, though its name says \"%s\"; if that is "
                       "wrong, move it",
                       sample->path, labels[class_id], labels[other]);
    }
}

static int class_within_path(const Matcher *matcher, const Sample *sample) {
    char *const *labels = matcher->labels->items;
    int found = NO_CLASS;
    for (int i = 0; i < matcher->labels->count; i++) {
        if (!strstr(sample->path, labels[i]))
            continue;
        if (found != NO_CLASS) {
            faults_add(matcher->faults, FAULT_ERROR, matcher->list, sample->line,
                       "the class of %s is ambiguous: its path holds both \"%s\" and \"%s\"; put "
                       "it in a folder with the name of its class, or rename it",
                       sample->path, labels[found], labels[i]);
            return NO_CLASS;
        }
        found = i;
    }
    if (found == NO_CLASS)
        faults_add(matcher->faults, FAULT_ERROR, matcher->list, sample->line,
                   "%s has no class: its path holds none of the labels; put it in a folder with "
                   "the name of its class, such as \"%s\"",
                   sample->path, labels[0]);
    return found;
}

static void label_sample(const Matcher *matcher, Sample *sample) {
    char *folder = folder_name(sample->path);
    int class_id = class_named(matcher, folder);
    free(folder);
    if (class_id == NO_CLASS)
        class_id = class_within_path(matcher, sample);
    else
        check_file_name(matcher, sample, class_id);
    if (class_id != NO_CLASS)
        APPEND(sample->truths.items, sample->truths.count, (Truth){{0.5F, 0.5F, 1, 1}, class_id});
}

static bool are_distinct(const Matcher *matcher) {
    for (int i = 1; i < matcher->labels->count; i++) {
        if (compare_places(&matcher->sorted[i - 1], &matcher->sorted[i]) == 0) {
            faults_add(matcher->faults, FAULT_ERROR, matcher->list, 0,
                       "two classes have the label \"%s\", so its pictures are ambiguous; give "
                       "labels= a file in which every line differs",
                       *matcher->sorted[i]);
            return false;
        }
    }
    return true;
}

void dataset_read_classes(Dataset *dataset, const Names *labels, Faults *faults) {
    Matcher matcher = {labels, NEW_ARRAY(char **, labels->count), dataset->list, faults};
    for (int i = 0; i < labels->count; i++)
        matcher.sorted[i] = &labels->items[i];
    qsort(matcher.sorted, (size_t)labels->count, sizeof *matcher.sorted, compare_places);
    if (are_distinct(&matcher))
        for (int i = 0; i < dataset->count; i++)
            label_sample(&matcher, &dataset->samples[i]);
    free(matcher.sorted);
}

static int natural_order(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

Names dataset_folder_names(const Dataset *dataset) {
    Names names = {NEW_ARRAY(char *, dataset->count), 0};
    for (int i = 0; i < dataset->count; i++)
        names.items[i] = folder_name(dataset->samples[i].path);
    qsort(names.items, (size_t)dataset->count, sizeof *names.items, natural_order);
    for (int i = 0; i < dataset->count; i++) {
        if (names.count > 0 && strcmp(names.items[i], names.items[names.count - 1]) == 0)
            free(names.items[i]);
        else
            names.items[names.count++] = names.items[i];
    }
    return names;
}
