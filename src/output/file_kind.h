// What an existing file holds, so that an output does not replace something of another kind.
#pragma once

#include <stdbool.h>

typedef enum {
    FILE_KIND_OTHER,  // results, and all that nn does not know
    FILE_KIND_REPORT, // JSON from nn check, eval, anchors or a trace, which no command takes as
                      // input
    FILE_KIND_CFG,
    FILE_KIND_JSON_NETWORK,
    FILE_KIND_WEIGHTS,
    FILE_KIND_STATE,
    FILE_KIND_ONNX,
    FILE_KIND_FOREIGN_MODEL, // from another framework, or an ONNX file that nn did not make
    FILE_KIND_NAMES,
    FILE_KIND_DATA,
    FILE_KIND_LIST,
    FILE_KIND_LABELS,
    FILE_KIND_ANNOTATIONS,
    FILE_KIND_PICTURE,
    FILE_KIND_VIDEO,
    FILE_KIND_COUNT
} FileKind;

// By the first bytes of a regular file, or else by its extension. Links are followed.
FileKind file_kind_of(const char *path);
// With its article, as in "a label file".
const char *file_kind_name(FileKind kind);

// In the order of what they cost to make again.
typedef enum { WEIGHTS_RANDOM, WEIGHTS_UNCOUNTED, WEIGHTS_TRAINED } WeightsOrigin;

// A backbone and an imported model are uncounted: their header counts no training pictures.
WeightsOrigin weights_origin_of(const char *path);
