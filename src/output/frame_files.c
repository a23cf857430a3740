#include "output/frame_files.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "base/hash.h"
#include "base/path.h"
#include "data/labels.h"
#include "image/encode.h"
#include "image/maker_mark.h"
#include "output/annotate.h"
#include "output/video_writer.h"

enum { MAX_NAME_BYTES_IN_PATH = 64 };

bool create_output_folders(const FrameFiles *files, Error *error) {
    const char *const folders[] = {files->drawings, files->crops, files->labels};
    for (int i = 0; i < COUNT_OF(folders); i++)
        if (folders[i] && !make_folders(folders[i], error))
            return false;
    return true;
}

static bool refuse_to_replace(const char *path, const char *what, Error *error) {
    return FAIL(error, "%s is %s, so nn leaves it; choose another folder, or add --overwrite", path,
                what);
}

static bool prepare_path(const FrameFiles *files, const char *path, bool is_foreign, Error *error) {
    if (!check_replacement(path, NULL, error))
        return false;
    if (!files->overwrite && is_foreign)
        return refuse_to_replace(path, "a file that nn did not make", error);
    return make_folders_above(path, error);
}

static bool save_picture(const FrameFiles *files, const Image *image, const char *path,
                         Error *error) {
    return prepare_path(files, path, lacks_maker_mark(path), error) &&
           image_save(image, path, error);
}

// An empty file that tells --resume of an input whose crops could not all be saved.
static char *unsaved_crops_path(const FrameFiles *files, const Input *input) {
    return must_format("%s/.nn-unsaved-%016" PRIx64, files->crops,
                       hash_text(HASH_START, input->path));
}

static char *crop_path(const FrameFiles *files, const Input *input, int index, const char *name) {
    bool fits = strlen(name) <= MAX_NAME_BYTES_IN_PATH;
    char *leaf = must_format("%d%s%s.jpg", index, fits ? "." : "", fits ? name : "");
    for (char *slash; (slash = strchr(leaf, '/'));)
        *slash = '_';
    char *path = must_format("%s/%s.%s", files->crops, input->stem, leaf);
    free(leaf);
    return path;
}

bool save_crops(const FrameFiles *files, const FrameResult *result, const Names *names,
                Error *error) {
    const Input *input = &result->frame->input;
    const Image *picture = frame_colour(result->frame);
    bool ok = true;
    for (int i = 0; ok && i < result->count; i++) {
        const Detection *object = &result->objects[i];
        char *path = crop_path(files, input, i, names->items[object->class_id]);
        Image part;
        ok = image_crop(picture, box_area(object->box, picture), &part, error) &&
             save_picture(files, &part, path, error);
        image_free(&part);
        free(path);
    }
    if (!ok) {
        Error ignored;
        char *path = unsaved_crops_path(files, input);
        file_write(path, "", 0, &ignored);
        free(path);
    }
    return ok;
}

char *labels_path(const FrameFiles *files, const Input *input) {
    return must_format("%s/%s.txt", files->labels, input->stem);
}

static bool file_says(const char *path, const char *text) {
    size_t size;
    Error ignored;
    char *bytes = file_read(path, MAX_LABEL_BYTES, &size, &ignored);
    bool same = bytes && strcmp(bytes, text) == 0;
    free(bytes);
    return same;
}

bool save_labels(const FrameFiles *files, const Input *input, const char *lines, Error *error) {
    char *path = labels_path(files, input);
    bool ok =
        files->overwrite || !path_exists(path)
            ? make_folders_above(path, error) && file_write(path, lines, strlen(lines), error)
            : file_says(path, lines) || refuse_to_replace(path, "a file with other labels", error);
    free(path);
    return ok;
}

// In the input's own format where nn can write that.
static char *drawing_path(const FrameFiles *files, const Input *input, const char *extensions,
                          const char *fallback) {
    return must_format("%s/%s%s", files->drawings, input->name,
                       path_has_extension(input->name, extensions) ? "" : fallback);
}

bool save_drawing(const FrameFiles *files, Frame *frame, Error *error) {
    char *path = drawing_path(files, &frame->input, SAVED_EXTENSIONS, ".jpg");
    bool ok = save_picture(files, frame_colour(frame), path, error);
    free(path);
    return ok;
}

char *prepare_drawn_video(const FrameFiles *files, const Input *input, Error *error) {
    char *path = drawing_path(files, input, SAVED_VIDEO_EXTENSIONS, ".mp4");
    bool is_foreign = lacks_maker_mark(path) && !(files->resume && is_unfinished_video(path));
    if (prepare_path(files, path, is_foreign, error))
        return path;
    free(path);
    return NULL;
}

bool pictures_are_missing(const FrameFiles *files, const Input *input) {
    bool is_missing = false;
    if (files->drawings) {
        char *path = input->is_video ? drawing_path(files, input, SAVED_VIDEO_EXTENSIONS, ".mp4")
                                     : drawing_path(files, input, SAVED_EXTENSIONS, ".jpg");
        is_missing = !path_exists(path) || lacks_maker_mark(path);
        free(path);
    }
    if (files->crops) {
        char *path = unsaved_crops_path(files, input);
        is_missing |= unlink(path) == 0;
        free(path);
    }
    return is_missing;
}
