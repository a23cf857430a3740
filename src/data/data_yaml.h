// The data.yaml of a YOLO export.
#pragma once

#include "core/names.h"
#include "data/split_names.h"

enum { MAX_YAML_BYTES = 4 << 20, MAX_YAML_DEPTH = 64, MAX_YAML_ANCHORS = 1000 };

// A folder of pictures or a list of them, as it is written.
typedef struct {
    char *path;
    SplitKind split;
    int line;
} YamlSource;

typedef struct {
    char *base; // the key "path"; may be NULL
    YamlSource *sources;
    int source_count;
    Names names;          // from "names", or numbers if there is only "nc"
    int keypoint_numbers; // that follow a box on a label's line
} DataYaml;

// The description is to be freed even on failure.
bool data_yaml_read(DataYaml *yaml, const char *path, Error *error);
void data_yaml_free(DataYaml *yaml);
