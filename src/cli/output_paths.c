#include "cli/output_paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "data/labels.h"
#include "image/decode.h"
#include "image/video.h"

static bool refuse(const char *path, const char *what, Error *error) {
    return FAIL_AS(error, ERROR_USAGE, "%s is %s; write to another file", path, what);
}

bool check_is_no_operand(const Arguments *arguments, const char *path, Error *error) {
    bool is_input = arguments->names && same_file(path, arguments->names);
    for (int i = 0; i < arguments->operands.count; i++)
        is_input |= same_file(path, input_file(arguments->operands.items[i]));
    return !is_input || !path_is_file(path) || refuse(path, "an input", error);
}

static bool holds_labels(const char *path) {
    Faults faults = {0};
    Truths truths = labels_read(path, 0, &faults);
    free(truths.items);
    faults_free(&faults);
    return truths.count > 0;
}

bool check_may_replace(const Arguments *arguments, const char *path, Error *error) {
    if (!path_is_file(path))
        return true;
    if (!check_is_no_operand(arguments, path, error))
        return false;
    if (path_has_extension(path, "cfg weights names data"))
        return refuse(path, "part of a model or a data set", error);
    return !path_has_extension(path, "txt") || !holds_labels(path) ||
           refuse(path, "a label file", error);
}

bool check_results_path(const Arguments *arguments, bool may_overwrite, Error *error) {
    const char *out = arguments->out;
    if (path_has_extension(out, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS))
        return FAIL_AS(
            error, ERROR_USAGE,
            "--out %s: results are text; for pictures and video use nn detect --draw DIR", out);
    if (arguments->format == FORMAT_TEXT && path_has_extension(out, "json jsonl csv"))
        warning("%s gets plain text; choose another --format", out);
    return may_overwrite || check_may_replace(arguments, out, error);
}
