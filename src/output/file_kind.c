#include "output/file_kind.h"

#include <regex.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "image/decode.h"
#include "input/inputs.h"
#include "model/weights.h"

enum { START_BYTES = 8192 };

#define BLANK_LINES "^(\xEF\xBB\xBF)?([[:space:]]|[#;][^\r\n]*[\r\n])*"
#define LINE_END "[ \t]*([\r\n]|$)"

static const struct {
    const char *name, *extensions;
    const char *pattern; // that the start of a text file matches; may be NULL
} kinds[FILE_KIND_COUNT] = {
    [FILE_KIND_OTHER] = {"a file", "", NULL},
    [FILE_KIND_REPORT] = {"a report", "", "^\\{\"(errors|ap50|top1|anchors|traceEvents)\":"},
    [FILE_KIND_CFG] = {"part of a model, its cfg", "cfg", BLANK_LINES "\\[net(work)?]"},
    [FILE_KIND_JSON_NETWORK] = {"a network", "",
                                "^[^[]*\"format\"[[:space:]]*:[[:space:]]*\"nn-network\""},
    [FILE_KIND_WEIGHTS] = {"part of a model, its weights", "weights", NULL},
    [FILE_KIND_STATE] = {"a checkpoint", "state", "^nn-state"},
    [FILE_KIND_ONNX] = {"an ONNX model", "onnx", NULL},
    [FILE_KIND_FOREIGN_MODEL] = {"a model that nn did not make", "pt pth", NULL},
    [FILE_KIND_NAMES] = {"part of a model, its class names", "names", NULL},
    [FILE_KIND_DATA] = {"the description of a data set", "data",
                        "(^|\n)(train|valid?|names)[ \t]*(=|:[ \t]*([^ \t0-9]|$))"},
    [FILE_KIND_LIST] = {"a list of pictures", "",
                        BLANK_LINES
                        "([a-z]:)?[^:{\r\n]*\\.(jpe?g|png|bmp|tiff?|webp|p[gp]m)\"?" LINE_END},
    [FILE_KIND_LABELS] = {"a label file", "",
                          BLANK_LINES "[0-9.]+([ \t]+-?[01]?([.,][-+0-9e]+)?){4,}" LINE_END},
    [FILE_KIND_ANNOTATIONS] = {"a file of annotations", "",
                               "\"(annotations|categories|images|licenses|shapes)\"[[:space:]]*:"
                               "[[:space:]]*\\[|<annotations?[ >]"},
    [FILE_KIND_PICTURE] = {"a picture", PICTURE_EXTENSIONS " " UNREAD_PICTURE_EXTENSIONS,
                           "^(\xFF\xD8\xFF|\x89PNG)"},
    [FILE_KIND_VIDEO] = {"a video", VIDEO_EXTENSIONS, NULL},
};

typedef union {
    char text[START_BYTES + 1];
    struct __attribute__((packed)) {
        int32_t major, minor, revision;
        uint64_t seen;
        float first;
    } weights;
} FileStart;

static size_t read_start(const char *path, FileStart *start) {
    memset(start, 0, sizeof *start);
    FILE *stream = path_is_file(path) ? fopen(path, "rbe") : NULL;
    if (!stream)
        return 0;
    size_t size = fread(start->text, 1, START_BYTES, stream);
    fclose(stream);
    return size;
}

static bool matches(const char *text, const char *pattern) {
    regex_t expression;
    if (!pattern || regcomp(&expression, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool is_match = regexec(&expression, text, 0, NULL, 0) == 0;
    regfree(&expression);
    return is_match;
}

static FileKind kind_by_content(const char *path) {
    FileStart start;
    if (read_start(path, &start) >= sizeof start.weights) {
        if (start.weights.major == 0 && (start.weights.minor == 1 || start.weights.minor == 2))
            return FILE_KIND_WEIGHTS;
        // An ONNX model starts with field 1, its IR version, and field 2, its producer's name.
        if (start.text[0] == '\x08' && start.text[2] == '\x12')
            return memcmp(start.text + 3, "\x02nn", 3) == 0 ? FILE_KIND_ONNX
                                                            : FILE_KIND_FOREIGN_MODEL;
    }
    for (FileKind kind = FILE_KIND_OTHER; kind < FILE_KIND_COUNT; kind++)
        if (matches(start.text, kinds[kind].pattern))
            return kind;
    return FILE_KIND_OTHER;
}

static FileKind kind_by_extension(const char *path) {
    for (FileKind kind = FILE_KIND_OTHER; kind < FILE_KIND_COUNT; kind++)
        if (path_has_extension(path, kinds[kind].extensions))
            return kind;
    return FILE_KIND_OTHER;
}

FileKind file_kind_of(const char *path) {
    char *target = path_is_file(path) ? realpath(path, NULL) : NULL;
    if (!target)
        return FILE_KIND_OTHER;
    FileKind kind = kind_by_content(target);
    if (kind == FILE_KIND_OTHER)
        kind = kind_by_extension(target);
    free(target);
    return kind == FILE_KIND_OTHER ? kind_by_extension(path) : kind;
}

const char *file_kind_name(FileKind kind) {
    return kinds[kind].name;
}

WeightsOrigin weights_origin_of(const char *path) {
    FileStart start;
    if (read_start(path, &start) < sizeof start.weights)
        return WEIGHTS_RANDOM;
    if (start.weights.seen > 0)
        return WEIGHTS_TRAINED;
    return is_first_random_weight(start.weights.first) ? WEIGHTS_RANDOM : WEIGHTS_UNCOUNTED;
}
