#include "output/output_paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "data/labels.h"
#include "input/inputs.h"

static bool refuse(const char *path, const char *what, Error *error) {
    return FAIL_AS(error, ERROR_USAGE, "%s is %s; write to another file", path, what);
}

bool check_is_no_input(TextList inputs, const char *path, Error *error) {
    bool is_input = false;
    for (int i = 0; i < inputs.count; i++)
        is_input |= same_file(path, input_file(inputs.items[i]));
    return !is_input || !path_is_file(path) || refuse(path, "an input", error);
}

static bool holds_labels(const char *path) {
    Faults faults = {0};
    Truths truths = labels_read(path, 0, &faults);
    free(truths.items);
    faults_free(&faults);
    return truths.count > 0;
}

bool check_may_replace(TextList inputs, const char *path, Error *error) {
    if (!path_is_file(path))
        return true;
    if (!check_is_no_input(inputs, path, error))
        return false;
    if (path_has_extension(path, "cfg weights names data"))
        return refuse(path, "part of a model or a data set", error);
    return !path_has_extension(path, "txt") || !holds_labels(path) ||
           refuse(path, "a label file", error);
}
