// YOLO: a .txt file for each picture, with a data.yaml or only a list of names.
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "data/data_yaml.h"
#include "data/formats.h"
#include "data/moved_paths.h"
#include "image/decode.h"
#include "input/list.h"

enum { MAX_UNNAMED_CLASSES = 1 << 16 };

// Takes `path`.
static char *if_it_exists(char *path) {
    if (path_exists(path))
        return path;
    free(path);
    return NULL;
}

static char *from_folder(const char *folder, const char *path) {
    return path[0] == '/' ? must_strdup(path) : path_join(folder, path);
}

// Roboflow writes ../train/images for a folder beside the file, so that is tried first: the folder
// above may hold another set.
static char *find_source(const char *root, const char *base, const char *written) {
    char *found = NULL, *whole = from_folder(base ? base : "", written);
    if (!base && strncmp(written, "../", 3) == 0)
        found = if_it_exists(path_join(root, written + 3));
    found = found ? found : if_it_exists(from_folder(root, whole));
    found = found ? found : find_moved_path(whole, root);
    found = found ? found : if_it_exists(from_folder(root, written));
    found = found ? found : if_it_exists(must_strdup(whole));
    char *above = path_join(root, "..");
    found = found || !base ? found : find_moved_path(whole, above);
    free(above);
    free(whole);
    return found;
}

static char *find_usual_folder(const char *root, SplitKind split) {
    static const char *const names[][3] = {{"train", "Train", "training"},
                                           {"valid", "val", "validation"},
                                           {"test", "Test", "testing"}};
    char *found = NULL;
    for (int i = 0; i < 3 && !found; i++) {
        found = if_it_exists(must_format("%s/%s/images", root, names[split][i]));
        found = found ? found : if_it_exists(must_format("%s/images/%s", root, names[split][i]));
    }
    return found;
}

static void add_listed(Dataset *set, const char *list, const char *root, Faults *faults) {
    TextFile text;
    Error error;
    if (!text_open(&text, list, MAX_LIST_BYTES, &error)) {
        faults_add_error(faults, list, &error);
        return;
    }
    char *folder = path_folder(list);
    for (char *line; (line = text_next_line(&text));) {
        char *written = tidy_path(trim_blanks(line));
        bool is_path = written[0] && written[0] != '#';
        char *path = is_path ? find_source(folder, NULL, written) : NULL;
        path = path || !is_path ? path : find_moved_path(written, root);
        if (path)
            APPEND(set->samples, set->count, (Sample){.path = path});
        else if (is_path)
            faults_add(faults, FAULT_ERROR, list, text.line_number,
                       "%s: there is no such file; give its path from the list's folder, or remove "
                       "the line",
                       written);
        free(written);
    }
    free(folder);
    text_close(&text);
}

static void add_source(Collection *collection, Dataset *set, const char *path) {
    if (path_has_extension(path, PICTURE_EXTENSIONS) && !path_is_folder(path)) {
        APPEND(set->samples, set->count, (Sample){.path = must_strdup(path)});
    } else if (!path_is_folder(path)) {
        add_listed(set, path, collection->root, collection->faults);
    } else {
        FileTree tree = file_tree_read(path, collection->faults);
        for (int i = 0; i < tree.count; i++) {
            if (path_has_extension(tree.paths[i], PICTURE_EXTENSIONS))
                APPEND(set->samples, set->count, (Sample){.path = must_strdup(tree.paths[i])});
            else if (path_has_extension(tree.paths[i], UNREAD_PICTURE_EXTENSIONS))
                faults_add(collection->faults, FAULT_WARNING, tree.paths[i], 0,
                           "it is left out, as nn does not read its format; convert it to JPEG");
        }
        file_tree_free(&tree);
    }
}

static void add_split(Collection *collection, const DataYaml *yaml, const char *file,
                      SplitKind split) {
    char *root = path_folder(file);
    Dataset *set = &collection->sets[split];
    int sources = 0;
    for (int i = 0; i < yaml->source_count; i++)
        sources += yaml->sources[i].split == split;
    char *usual = sources <= 1 && split != SPLIT_UNNAMED ? find_usual_folder(root, split) : NULL;
    for (int i = 0; i < yaml->source_count; i++) {
        const YamlSource *source = &yaml->sources[i];
        if (source->split != split)
            continue;
        char *path = find_source(root, yaml->base, source->path);
        // Roboflow names all three splits, also those that are empty and so have no folder.
        bool may_be_empty = sources == 1 && split != SPLIT_TRAIN;
        if (!path && usual)
            faults_add(collection->faults, FAULT_WARNING, file, source->line,
                       "there is no %s, so %s is read; correct the path", source->path, usual);
        else if (!path && !(may_be_empty && split == SPLIT_TEST))
            faults_add(collection->faults, may_be_empty ? FAULT_WARNING : FAULT_ERROR, file,
                       source->line,
                       "%s: there is no such folder or list; give its path from this file's folder",
                       source->path);
        if (path || usual)
            add_source(collection, set, path ? path : usual);
        free(path);
    }
    if (sources == 0 && usual)
        add_source(collection, set, usual);
    if (split == SPLIT_TRAIN && sources > 0 && set->count == 0 && collection->faults->errors == 0)
        faults_add(collection->faults, FAULT_ERROR, file, 0,
                   "its training split has no pictures; export again with the pictures");
    free(usual);
    free(root);
}

// A test split often has no labels, and nothing is lost by that.
static void read_labels(Collection *collection, LabelRules rules, const char *file) {
    for (SplitKind split = 0; split <= SPLIT_UNNAMED; split++) {
        Dataset *set = &collection->sets[split];
        Faults found = {0};
        set->list = file;
        if (dataset_read_labels(set, rules, &found) > 0 || split != SPLIT_TEST)
            faults_move(collection->faults, &found);
        faults_free(&found);
    }
}

void read_yolo_yaml(Collection *collection, TextList files) {
    const char *file = files.items[0];
    DataYaml yaml;
    Error error;
    if (files.count > 1)
        faults_add(collection->faults, FAULT_ERROR, collection->root, 0,
                   "both %s and %s describe a data set; give the one that is meant", file,
                   files.items[1]);
    if (data_yaml_read(&yaml, file, &error)) {
        for (int i = 0; i < yaml.names.count; i++)
            collection_add_class(collection, yaml.names.items[i]);
        for (SplitKind split = 0; split <= SPLIT_UNNAMED; split++)
            add_split(collection, &yaml, file, split);
        read_labels(collection, (LabelRules){yaml.names.count, true, yaml.keypoint_numbers}, file);
    } else {
        faults_add_error(collection->faults, file, &error);
    }
    data_yaml_free(&yaml);
}

static char *find_label_file(const char *picture) {
    LabelPlaces places = label_places(picture);
    char *found = NULL;
    for (int i = 0; i < places.count && !found; i++)
        found = if_it_exists(must_strdup(places.paths[i]));
    label_places_free(&places);
    return found;
}

static int highest_class(const Collection *collection) {
    int highest = -1;
    for (const Dataset *set = collection->sets; set <= &collection->sets[SPLIT_UNNAMED]; set++)
        for (int i = 0; i < set->count; i++)
            for (int j = 0; j < set->samples[i].truths.count; j++)
                highest = max_int(highest, set->samples[i].truths.items[j].class_id);
    return highest;
}

static void add_labelled(Collection *collection, const char *picture, const char *labels,
                         int classes) {
    Dataset *set = &collection->sets[collection_folder_split(collection, picture)];
    LabelRules rules = {classes ? classes : MAX_UNNAMED_CLASSES, .is_export = true};
    APPEND(set->samples, set->count,
           (Sample){.path = must_strdup(picture),
                    .truths = labels_read_by(labels, rules, collection->faults)});
}

void read_yolo_folder(Collection *collection, TextList files) {
    (void)files;
    const FileTree *tree = collection_tree(collection);
    Names names = collection_read_names(collection, MAX_TREE_DEPTH);
    int found = 0;
    for (int i = 0; i < tree->count; i++) {
        const char *picture = tree->paths[i];
        char *labels =
            path_has_extension(picture, PICTURE_EXTENSIONS) ? find_label_file(picture) : NULL;
        if (labels)
            add_labelled(collection, picture, labels, names.count);
        found += labels != NULL;
        free(labels);
    }
    // Else the labels may lie in a folder of any name, as nn detect --out writes them.
    for (int i = 0; found == 0 && i < tree->count; i++) {
        const char *picture = tree->paths[i], *equal_match;
        const char *labels = path_has_extension(picture, PICTURE_EXTENSIONS)
                                 ? file_tree_find(tree, picture, "txt", picture, &equal_match)
                                 : NULL;
        if (labels)
            add_labelled(collection, picture, labels, names.count);
    }
    collection_add_unlabelled(collection, "txt");
    if (names.count == 0 && highest_class(collection) >= 0) {
        faults_add(collection->faults, FAULT_WARNING, collection->root, 0,
                   "it has no data.yaml or classes.txt, so the classes are known by their numbers; "
                   "add a classes.txt with a name on each line");
        names = names_numbered(highest_class(collection) + 1);
    }
    for (int i = 0; i < names.count; i++)
        collection_add_class(collection, names.items[i]);
    names_free(&names);
}
