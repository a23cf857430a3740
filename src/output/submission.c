#include "output/submission.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "output/results.h"

// One class of one box.
typedef struct {
    const char *path, *id, *name;
    long picture;
    int class_id, class_count;
    float score, left, top, right, bottom;
} Record;

typedef enum { ONE_TEXT_FILE, ONE_JSON_ARRAY, FILE_PER_CLASS, FILE_PER_PICTURE } Layout;

typedef struct {
    const char *name, *stem;
    Layout layout;
    float origin; // the number of the first pixel
    void (*print)(FILE *stream, const Record *record);
} Kind;

struct Submission {
    const Kind *kind;
    char *start; // of its files' paths
    AtomicFile *files;
    int file_count;
    long records;
    bool warned_of_ids;
};

static void print_scored_corners(FILE *stream, const Record *record) {
    fprintf(stream, " %f %f %f %f %f\n", record->score, record->left, record->top, record->right,
            record->bottom);
}

static void print_voc(FILE *stream, const Record *record) {
    fputs(record->id, stream);
    print_scored_corners(stream, record);
}

static void print_imagenet(FILE *stream, const Record *record) {
    fprintf(stream, "%ld %d", record->picture, record->class_id + 1);
    print_scored_corners(stream, record);
}

static void print_coco(FILE *stream, const Record *record) {
    fprintf(stream, "{\"image_id\":%ld, \"category_id\":%d, ", strtol(record->id, NULL, 10),
            coco_category(record->class_id, record->class_count));
    fprintf(stream, "\"bbox\":[%f, %f, %f, %f], \"score\":%f}", record->left, record->top,
            record->right - record->left, record->bottom - record->top, record->score);
}

static void print_kitti(FILE *stream, const Record *record) {
    fprintf(stream, "%s -1 -1 -10 %f %f %f %f -1 -1 -1 -1000 -1000 -1000 -10 %f\n", record->name,
            record->left, record->top, record->right, record->bottom, record->score);
}

static void print_bdd(FILE *stream, const Record *record) {
    fputs("\t{\n\t\t\"name\":", stream);
    json_print_string(stream, record->path);
    fputs(",\n\t\t\"category\":", stream);
    json_print_string(stream, record->name);
    fprintf(stream, ",\n\t\t\"bbox\":[%f, %f, %f, %f],\n\t\t\"score\":%f\n\t}", record->left,
            record->top, record->right, record->bottom, record->score);
}

static const Kind kinds[] = {
    {"voc", "comp4_det_test_", FILE_PER_CLASS, 1, print_voc},
    {"coco", "coco_results", ONE_JSON_ARRAY, 0, print_coco},
    {"imagenet", "imagenet-detection", ONE_TEXT_FILE, 0, print_imagenet},
    {"kitti", "kitti_results", FILE_PER_PICTURE, 0, print_kitti},
    {"bdd", "bdd_results", ONE_JSON_ARRAY, 0, print_bdd},
};

static const Kind *find_kind(const char *name) {
    for (int i = 0; name && i < COUNT_OF(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            return &kinds[i];
    if (name)
        warning("eval=%s is not voc, coco, imagenet, kitti or bdd, so the files are VOC's", name);
    return kinds;
}

// Takes the path over.
static bool add_file(Submission *submission, char *path, Error *error) {
    AtomicFile file;
    bool ok = make_folders_above(path, error) && atomic_file_open(&file, path, error);
    if (ok)
        APPEND(submission->files, submission->file_count, file);
    free(path);
    return ok;
}

static bool add_class_file(Submission *submission, const char *name, Error *error) {
    char *path = must_format("%s%s.txt", submission->start, name);
    for (char *slash = path + strlen(submission->start); (slash = strchr(slash, '/'));)
        *slash = '_';
    if (!add_file(submission, path, error))
        return false;
    const AtomicFile *added = &submission->files[submission->file_count - 1];
    for (const AtomicFile *file = submission->files; file < added; file++)
        if (strcmp(file->path, added->path) == 0)
            return FAIL(error, "two classes would share %s; give each its own name", added->path);
    return true;
}

Submission *submission_open(const char *kind, const char *folder, const char *stem,
                            const Names *names, Error *error) {
    Submission *submission = NEW(Submission);
    submission->kind = find_kind(kind);
    submission->start = path_join(folder, stem ? stem : submission->kind->stem);
    Layout layout = submission->kind->layout;
    bool ok = true;
    for (int i = 0; ok && layout == FILE_PER_CLASS && i < names->count; i++)
        ok = add_class_file(submission, names->items[i], error);
    if (layout == ONE_TEXT_FILE || layout == ONE_JSON_ARRAY) {
        const char *extension = layout == ONE_TEXT_FILE ? "txt" : "json";
        ok = add_file(submission, must_format("%s.%s", submission->start, extension), error);
    }
    if (!ok) {
        submission_free(submission);
        return NULL;
    }
    if (layout == ONE_JSON_ARRAY)
        fputs("[\n", submission->files->stream);
    return submission;
}

static void add_record(Submission *submission, const PictureObjects *found, const Detection *object,
                       Record record) {
    const Kind *kind = submission->kind;
    Box box = object->box;
    float width = (float)found->width, height = (float)found->height, origin = kind->origin;
    record.name = found->names->items[object->class_id];
    record.class_id = object->class_id;
    record.class_count = found->names->count;
    record.score = object->confidence;
    record.left = fmaxf((box.x - box.width / 2) * width + origin, origin);
    record.top = fmaxf((box.y - box.height / 2) * height + origin, origin);
    record.right = fminf((box.x + box.width / 2) * width + origin, width);
    record.bottom = fminf((box.y + box.height / 2) * height + origin, height);
    FILE *stream = submission->files[kind->layout == FILE_PER_CLASS ? object->class_id : 0].stream;
    if (submission->records++ > 0 && kind->layout == ONE_JSON_ARRAY)
        fputs(",\n", stream);
    kind->print(stream, &record);
}

bool submission_add(Submission *submission, const PictureObjects *found, long number,
                    Error *error) {
    const char *name = path_name(found->path);
    char *id = must_format("%.*s", (int)strcspn(name, "."), name);
    if (submission->kind->print == print_coco && !isdigit((unsigned char)*id) &&
        !submission->warned_of_ids) {
        warning("%s: as in Darknet, a name that starts with no number gets image_id 0; nn detect "
                "--format coco has no such rule",
                found->path);
        submission->warned_of_ids = true;
    }
    bool has_own_file = submission->kind->layout == FILE_PER_PICTURE;
    bool ok = !has_own_file ||
              add_file(submission, must_format("%s/data/%s.txt", submission->start, id), error);
    for (int i = 0; ok && i < found->count; i++)
        add_record(submission, found, &found->objects[i],
                   (Record){.path = found->path, .id = id, .picture = number});
    free(id);
    return ok && (!has_own_file || submission_commit(submission, error));
}

bool submission_commit(Submission *submission, Error *error) {
    if (submission->kind->layout == ONE_JSON_ARRAY)
        fputs("\n]\n", submission->files->stream);
    while (submission->file_count > 0)
        if (!atomic_file_commit(&submission->files[--submission->file_count], FILE_ORDINARY, error))
            return false;
    return true;
}

void submission_free(Submission *submission) {
    if (!submission)
        return;
    for (int i = 0; i < submission->file_count; i++)
        atomic_file_abandon(&submission->files[i]);
    free(submission->files);
    free(submission->start);
    free(submission);
}
