#include "output/prelabels.h"

#include <dirent.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "data/labels.h"
#include "image/encode.h"

enum { MAX_COPIED_BYTES = 1 << 30 };

// Text that grows in memory.
typedef struct {
    FILE *stream;
    char *bytes;
    size_t size;
} Draft;

struct Prelabels {
    const char *path;
    bool is_coco;
    Names names;
    int *classes; // from the model's, or -1
    Draft pictures, objects;
    long picture_count, object_count;
};

static bool holds_anything(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return path_exists(path);
    int entries = 0;
    while (entries <= 2 && readdir(folder))
        entries++;
    closedir(folder);
    return entries > 2;
}

static void number_classes(Prelabels *prelabels, const PrelabelOptions *options) {
    Names *names = &prelabels->names;
    prelabels->classes = NEW_ARRAY(int, options->names->count);
    for (int i = 0; i < options->names->count; i++) {
        int number = options->shown[i] ? 0 : -1;
        while (number >= 0 && number < names->count &&
               strcmp(names->items[number], options->names->items[i]) != 0)
            number++;
        if (number == names->count)
            APPEND(names->items, names->count, must_strdup(options->names->items[i]));
        prelabels->classes[i] = number;
    }
}

Prelabels *prelabels_open(const PrelabelOptions *options, Error *error) {
    const char *path = options->path;
    bool is_coco = path_has_extension(path, "json");
    bool ok = options->overwrite || !holds_anything(path) ||
              FAIL(error,
                   "%s is there already, and may hold corrected labels; choose another, or "
                   "add --overwrite",
                   path);
    for (int i = 0; ok && i < options->names->count; i++)
        ok = !options->shown[i] || is_utf8(options->names->items[i]) ||
             FAIL(error, "the name of class %d is not UTF-8; save the names as UTF-8", i);
    if (!ok || !(is_coco ? make_folders_above : make_folders)(path, error))
        return NULL;
    Prelabels *prelabels = NEW(Prelabels);
    *prelabels = (Prelabels){.path = path, .is_coco = is_coco};
    number_classes(prelabels, options);
    prelabels->pictures.stream =
        must_open_memory(&prelabels->pictures.bytes, &prelabels->pictures.size);
    prelabels->objects.stream =
        must_open_memory(&prelabels->objects.bytes, &prelabels->objects.size);
    return prelabels;
}

// The box as it is written, or false if the object is left out: one box may give two classes that
// have become one, and one of no size would be a fault.
static bool label_of(const Prelabels *prelabels, const FrameResult *result, int index,
                     Truth *label) {
    const Detection *object = &result->objects[index];
    *label = (Truth){box_clipped(object->box), prelabels->classes[object->class_id]};
    for (const Detection *other = result->objects; label->class_id >= 0 && other < object; other++)
        if (other->class_id != object->class_id &&
            prelabels->classes[other->class_id] == label->class_id &&
            box_iou(other->box, object->box) > 0.99F)
            return false;
    return label->class_id >= 0 && fminf(label->box.width, label->box.height) > 1e-4F;
}

// From the folder that holds `file`. To be freed.
static char *relative_path(const char *path, const char *file) {
    char *folders[] = {path_folder(file), path_folder(path)}, *real[2];
    for (int i = 0; i < 2; i++) {
        char *resolved = realpath(folders[i], NULL);
        real[i] = path_join(resolved ? resolved : folders[i], "");
        free(resolved);
        free(folders[i]);
    }
    size_t shared = 0;
    for (size_t i = 0; real[0][i] && real[0][i] == real[1][i]; i++)
        shared = real[0][i] == '/' ? i + 1 : shared;
    Draft draft;
    draft.stream = must_open_memory(&draft.bytes, &draft.size);
    for (const char *at = real[0] + shared; *at; at++)
        fputs(*at == '/' ? "../" : "", draft.stream);
    fprintf(draft.stream, "%s%s", real[1] + shared, path_name(path));
    must_close_memory(draft.stream);
    free(real[0]);
    free(real[1]);
    return draft.bytes;
}

static bool add_to_coco(Prelabels *prelabels, const FrameResult *result, Error *error) {
    const Frame *frame = result->frame;
    if (frame->input.is_video)
        return FAIL_AS(error, ERROR_USAGE,
                       "%s: a COCO file names pictures; give --prelabel a folder, where the "
                       "video's frames are saved",
                       frame->input.path);
    int width = frame->image.width, height = frame->image.height;
    FILE *stream = prelabels->pictures.stream;
    char *name = relative_path(frame->input.path, prelabels->path);
    fprintf(stream, "%s\n{\"id\":%ld,\"file_name\":", prelabels->picture_count ? "," : "",
            prelabels->picture_count + 1);
    json_print_string(stream, name);
    fprintf(stream, ",\"width\":%d,\"height\":%d}", width, height);
    free(name);
    prelabels->picture_count++;
    for (int i = 0; i < result->count; i++) {
        Truth label;
        if (!label_of(prelabels, result, i, &label))
            continue;
        Box box = label.box;
        fprintf(
            prelabels->objects.stream,
            "%s\n{\"id\":%ld,\"image_id\":%ld,\"category_id\":%d,\"bbox\":[%.3f,%.3f,%.3f,%.3f],"
            "\"area\":%.2f,\"segmentation\":[],\"iscrowd\":0,\"score\":%.6f}",
            prelabels->object_count ? "," : "", prelabels->object_count + 1,
            prelabels->picture_count, label.class_id + 1, fmax(box.x - box.width / 2, 0) * width,
            fmax(box.y - box.height / 2, 0) * height, (double)box.width * width,
            (double)box.height * height, (double)box.width * width * box.height * height,
            result->objects[i].confidence);
        prelabels->object_count++;
    }
    return true;
}

static bool save_picture(Frame *frame, const char *path, Error *error) {
    if (!make_folders_above(path, error))
        return false;
    if (frame->input.is_video)
        return image_save(frame_colour(frame), path, error);
    size_t size;
    char *bytes = check_regular_file(frame->input.path, error)
                      ? file_read(frame->input.path, MAX_COPIED_BYTES, &size, error)
                      : NULL;
    bool ok = bytes && file_write(path, bytes, size, error);
    free(bytes);
    return ok;
}

static bool save_labels_of(const Prelabels *prelabels, const FrameResult *result,
                           const char *picture, Error *error) {
    LabelPlaces places = label_places(picture);
    const char *path = places.paths[places.count - 1]; // as Ultralytics looks, in labels/
    AtomicFile file;
    bool ok = make_folders_above(path, error) && atomic_file_open(&file, path, error);
    Truth label;
    for (int i = 0; ok && i < result->count; i++)
        if (label_of(prelabels, result, i, &label))
            fprintf(file.stream, "%d %.6f %.6f %.6f %.6f\n", label.class_id, label.box.x,
                    label.box.y, label.box.width, label.box.height);
    ok = ok && atomic_file_commit(&file, FILE_ORDINARY, error);
    label_places_free(&places);
    return ok;
}

// The layout is that of CVAT's "Ultralytics YOLO" format.
static bool add_to_folder(Prelabels *prelabels, const FrameResult *result, Error *error) {
    const Input *input = &result->frame->input;
    char *name = must_format("images/train/%s%s", input->stem,
                             input->is_video ? ".jpg" : path_extension(input->path));
    for (char *at = name; (at = strpbrk(at, "\r\n\\"));) // a list could not hold these
        *at = '_';
    char *path = path_join(prelabels->path, name);
    bool ok =
        save_picture(result->frame, path, error) && save_labels_of(prelabels, result, path, error);
    fprintf(prelabels->pictures.stream, "./%s\n", name);
    free(path);
    free(name);
    return ok;
}

bool prelabels_add(Prelabels *prelabels, const FrameResult *result, Error *error) {
    return result->frame->input.problem ||
           (prelabels->is_coco ? add_to_coco : add_to_folder)(prelabels, result, error);
}

static bool write_coco(const Prelabels *prelabels, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, prelabels->path, error))
        return false;
    fputs("{\"info\":{\"description\":\"Labelled by a model, with nn\"},\"licenses\":[],\n"
          "\"categories\":[",
          file.stream);
    for (int i = 0; i < prelabels->names.count; i++) {
        fprintf(file.stream, "%s\n{\"id\":%d,\"supercategory\":\"\",\"name\":", i ? "," : "",
                i + 1);
        json_print_string(file.stream, prelabels->names.items[i]);
        fputc('}', file.stream);
    }
    fprintf(file.stream, "],\n\"images\":[%s],\n\"annotations\":[%s]}\n", prelabels->pictures.bytes,
            prelabels->objects.bytes);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

// A JSON string is also a YAML one.
static bool write_yaml(const Names *names, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    fputs("# Labelled by a model, with nn\ntrain: train.txt\nnames:\n", file.stream);
    for (int i = 0; i < names->count; i++) {
        fprintf(file.stream, "  %d: ", i);
        json_print_string(file.stream, names->items[i]);
        fputc('\n', file.stream);
    }
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

bool prelabels_finish(Prelabels *prelabels, Error *error) {
    if (fflush(prelabels->pictures.stream) != 0 || fflush(prelabels->objects.stream) != 0)
        return FAIL_AS(error, ERROR_MEMORY, "%s: out of memory", prelabels->path);
    if (prelabels->is_coco)
        return write_coco(prelabels, error);
    char *list = path_join(prelabels->path, "train.txt");
    char *names = path_join(prelabels->path, "classes.txt");
    char *yaml = path_join(prelabels->path, "data.yaml");
    bool ok = file_write(list, prelabels->pictures.bytes, prelabels->pictures.size, error) &&
              names_write(&prelabels->names, names, error) &&
              write_yaml(&prelabels->names, yaml, error);
    free(list);
    free(names);
    free(yaml);
    return ok;
}

void prelabels_free(Prelabels *prelabels) {
    if (!prelabels)
        return;
    must_close_memory(prelabels->pictures.stream);
    must_close_memory(prelabels->objects.stream);
    free(prelabels->pictures.bytes);
    free(prelabels->objects.bytes);
    names_free(&prelabels->names);
    free(prelabels->classes);
    free(prelabels);
}
