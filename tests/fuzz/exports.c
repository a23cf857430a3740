// The bytes become an annotation file beside one picture. Their first decides its kind.
#include "data/export.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "data/data_yaml.h"
#include "fuzz/input.h"

static char folder[] = "/tmp/nn-fuzz-XXXXXX";

static char *put_file(const char *name, const void *bytes, size_t size) {
    char *path = path_join(folder, name);
    Error error;
    if (!file_write(path, bytes, size, &error))
        fatal(error.message);
    return path;
}

static void remove_folder(void) {
    rmdir(folder);
}

static void check_boxes(const Dataset *set, int classes) {
    for (int index = 0; index < set->count; index++) {
        const Sample *sample = &set->samples[index];
        for (int i = 0; i < sample->truths.count; i++) {
            Truth truth = sample->truths.items[i];
            if (truth.class_id < 0 || truth.class_id >= classes || !(truth.box.width > 0) ||
                !(truth.box.height > 0) || !(truth.box.x + truth.box.y < 3))
                fatal("a label that training cannot use was let through");
        }
    }
}

// A data.yaml can name any folder of the machine, so only its parser is run.
static void parse_yaml(const uint8_t *data, size_t size) {
    DataYaml yaml;
    Error error;
    data_yaml_read(&yaml, file_holding(data, size), &error);
    data_yaml_free(&yaml);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0 || !strchr("<{[", data[0])) {
        parse_yaml(data, size);
        return 0;
    }
    if (!path_is_folder(folder) && (!mkdtemp(folder) || atexit(remove_folder) != 0))
        fatal("cannot create a folder");
    static const char picture[] = "P5 2 1 255 ab";
    char *paths[] = {put_file("a.pgm", picture, strlen(picture)),
                     put_file(data[0] == '<' ? "a.xml" : "a.json", data, size)};
    Splits splits = {0};
    export_read(&splits, folder);
    for (SplitKind split = 0; split < SPLIT_UNNAMED; split++)
        check_boxes(splits_get(&splits, split), splits.names.count);
    splits_free(&splits);
    for (int i = 0; i < COUNT_OF(paths); i++) {
        unlink(paths[i]);
        free(paths[i]);
    }
    return 0;
}
