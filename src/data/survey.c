#include "data/survey.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "data/data_yaml.h"
#include "data/json_stream.h"
#include "data/xml_stream.h"
#include "image/decode.h"

// Of two at one depth, the earlier is read.
typedef enum { YOLO_YAML, COCO, CVAT, LABEL_STUDIO, VOC, LABELME, YOLO_FOLDER, NO_FORMAT } FormatId;

static const ExportFormat formats[] = {
    [YOLO_YAML] = {"YOLO", read_yolo_yaml, false},
    [COCO] = {"COCO", read_coco, true},
    [CVAT] = {"CVAT", read_cvat, false},
    [LABEL_STUDIO] = {"Label Studio", read_label_studio, false},
    [VOC] = {"Pascal VOC", read_voc, false},
    [LABELME] = {"LabelMe", read_labelme, true},
    [YOLO_FOLDER] = {"YOLO", read_yolo_folder, false},
};

#define KNOWN_FORMATS "YOLO, COCO JSON, Pascal VOC, CVAT XML, LabelMe or Label Studio JSON"

static bool tell_json(const JsonItem *item, void *context) {
    FormatId *format = context;
    if (strcmp(item->key, "shapes") == 0)
        *format = LABELME;
    else if ((strcmp(item->key, "images") == 0 && cJSON_IsObject(item->value)) ||
             (strcmp(item->key, "annotations") == 0 && json_member(item->value, "image_id")))
        *format = COCO;
    else if (!item->key[0] && json_member(item->value, "data") &&
             json_member(item->value, "annotations"))
        *format = LABEL_STUDIO;
    return *format == NO_FORMAT && item->key[0];
}

static bool tell_xml(const char *root, const XmlElement *element, void *context) {
    (void)element;
    *(FormatId *)context = strcasecmp(root, "annotation") == 0    ? VOC
                           : strcasecmp(root, "annotations") == 0 ? CVAT
                                                                  : NO_FORMAT;
    return false;
}

// By its lines, so that a data.yaml with a slip is reported and not passed over. The settings of a
// run have no names, and a model has no train.
static bool describes_data(const char *path) {
    size_t size;
    Error unreadable;
    char *text = text_read(path, MAX_YAML_BYTES, &size, &unreadable);
    bool describes = strncasecmp(path_name(path), "data.", strlen("data.")) == 0 ||
                     (text && strstr(text, "names:") && strcasestr(text, "train:"));
    free(text);
    return describes;
}

static FormatId format_of(const char *path, Faults *faults) {
    FormatId format = NO_FORMAT;
    Error error;
    bool is_json = path_has_extension(path, "json");
    if ((is_json || path_has_extension(path, "xml")) && path_is_file(path) &&
        !(is_json ? json_stream_read(path, tell_json, &format, &error)
                  : xml_stream_read(path, tell_xml, &format, &error)))
        faults_add_error(faults, path, &error);
    return format;
}

const ExportFormat *survey_file(Collection *collection, const char *path, TextList *files) {
    long errors = collection->faults->errors;
    FormatId format =
        path_has_extension(path, "yaml yml") ? YOLO_YAML : format_of(path, collection->faults);
    APPEND(files->items, files->count, path);
    if (format == VOC || format == LABELME)
        faults_add(collection->faults, FAULT_ERROR, path, 0,
                   "it labels one picture; give the folder that holds the whole set");
    else if (format != NO_FORMAT)
        return &formats[format];
    else if (collection->faults->errors == errors)
        faults_add(collection->faults, FAULT_ERROR, path, 0,
                   "it holds no labelled set that nn reads; export as " KNOWN_FORMATS
                   " (a file of COCO's results has no pictures or classes)");
    return NULL;
}

// Those nearest to the root. A data.yaml goes before others.
static void find_yaml(const FileTree *tree, TextList *files) {
    int best = INT_MAX;
    for (int i = 0; i < tree->count; i++) {
        const char *path = tree->paths[i];
        if (!path_has_extension(path, "yaml yml") || !path_is_file(path) || !describes_data(path))
            continue;
        int distance = 2 * path_depth(path) + (strcmp(path_name(path), "data.yaml") != 0);
        if (distance < best)
            files->count = 0;
        best = min_int(best, distance);
        if (distance == best)
            APPEND(files->items, files->count, path);
    }
}

static bool has_text_labels(const FileTree *tree) {
    const char *equal_match;
    for (int i = 0; i < tree->count; i++)
        if (path_has_extension(tree->paths[i], "txt") &&
            (file_tree_find(tree, tree->paths[i], PICTURE_EXTENSIONS, tree->paths[i],
                            &equal_match) ||
             equal_match))
            return true;
    return false;
}

static FormatId choose(const TextList *found) {
    FormatId chosen = NO_FORMAT;
    int least_depth = INT_MAX;
    for (FormatId format = COCO; format <= LABELME; format++) {
        for (int i = 0; i < found[format].count; i++) {
            if (path_depth(found[format].items[i]) < least_depth) {
                least_depth = path_depth(found[format].items[i]);
                chosen = format;
            }
        }
    }
    return chosen;
}

// A broken file may hold labels, unless the set's are in files of another kind.
static void report_unreadable(Faults *unreadable, FormatId chosen, Faults *faults) {
    const char *extensions = chosen == NO_FORMAT               ? "json xml"
                             : chosen == YOLO_FOLDER           ? ""
                             : chosen == VOC || chosen == CVAT ? "xml"
                                                               : "json";
    for (int i = 0; i < unreadable->count; i++) {
        const Fault *fault = &unreadable->items[i];
        faults_add(faults,
                   path_has_extension(fault->file, extensions) ? FAULT_ERROR : FAULT_WARNING,
                   fault->file, fault->line, "%s", fault->message);
    }
    faults_free(unreadable);
}

static void report_nothing(Collection *collection, const FileTree *tree) {
    int pictures = 0;
    const char *archive = NULL;
    for (int i = 0; i < tree->count; i++) {
        pictures += path_has_extension(tree->paths[i], PICTURE_EXTENSIONS);
        if (path_has_extension(tree->paths[i], "zip tar gz tgz 7z rar"))
            archive = tree->paths[i];
    }
    faults_add(collection->faults, FAULT_ERROR, collection->root, 0,
               "it has %d pictures, and no labels for them that nn reads; %s%s", pictures,
               archive ? "unpack " : "export them as " KNOWN_FORMATS ", with the pictures",
               archive ? archive : "");
}

const ExportFormat *survey_folder(Collection *collection, TextList *files) {
    const FileTree *tree = collection_tree(collection);
    find_yaml(tree, files);
    if (files->count > 0)
        return &formats[YOLO_YAML];
    TextList found[NO_FORMAT + 1] = {0};
    Faults unreadable = {0};
    for (int i = 0; i < tree->count; i++) {
        TextList *list = &found[format_of(tree->paths[i], &unreadable)];
        APPEND(list->items, list->count, tree->paths[i]);
    }
    FormatId chosen = choose(found);
    for (FormatId format = 0; format <= NO_FORMAT; format++) {
        if (format != chosen && format != NO_FORMAT && found[format].count > 0)
            faults_add(collection->faults, FAULT_WARNING, found[format].items[0], 0,
                       "this and any other %s labels are not read, as the folder also has %s "
                       "labels; keep one format",
                       formats[format].name, formats[chosen].name);
        if (format == chosen && format != NO_FORMAT)
            *files = found[format];
        else
            free(found[format].items);
    }
    if (chosen == NO_FORMAT && has_text_labels(tree))
        chosen = YOLO_FOLDER;
    report_unreadable(&unreadable, chosen, collection->faults);
    if (chosen == NO_FORMAT && collection->faults->errors == 0)
        report_nothing(collection, tree);
    return chosen == NO_FORMAT ? NULL : &formats[chosen];
}
