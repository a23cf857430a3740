#include "data/data_yaml.h"

#include <limits.h>
#include <string.h>
#include <yaml.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "data/labels.h"
#include "input/list.h"

enum { MAX_YAML_CLASSES = 1 << 20, MAX_YAML_SOURCES = 4096 };

typedef struct {
    DataYaml *yaml;
    yaml_document_t document;
    const char *path;
    Error *error;
} Reading;

#define REJECT(reading, node, format, ...)                                                         \
    FAIL((reading)->error, "%s:%d: " format, (reading)->path, line_of(node), __VA_ARGS__)

static int line_of(const yaml_node_t *node) {
    return (int)node->start_mark.line + 1;
}

static yaml_node_t *node_at(Reading *reading, int index) {
    return yaml_document_get_node(&reading->document, index);
}

static const char *scalar(const yaml_node_t *node) {
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node) {
    const char *text = scalar(node);
    return !node || (text && (!*text || !strcmp(text, "~") || !strcasecmp(text, "null") ||
                              !strcmp(text, "None")));
}

// A scalar counts as a sequence of itself.
static int item_count(const yaml_node_t *node) {
    return node->type == YAML_SEQUENCE_NODE
               ? (int)(node->data.sequence.items.top - node->data.sequence.items.start)
           : node->type == YAML_MAPPING_NODE
               ? (int)(node->data.mapping.pairs.top - node->data.mapping.pairs.start)
               : 1;
}

static const yaml_node_t *item_at(Reading *reading, const yaml_node_t *node, int i) {
    return node->type == YAML_SEQUENCE_NODE ? node_at(reading, node->data.sequence.items.start[i])
           : node->type == YAML_MAPPING_NODE
               ? node_at(reading, node->data.mapping.pairs.start[i].value)
               : node;
}

static const char *key_at(Reading *reading, const yaml_node_t *mapping, int i) {
    const char *key = scalar(node_at(reading, mapping->data.mapping.pairs.start[i].key));
    return key ? key : "";
}

// Of two equal keys the last counts, as in PyYAML.
static const yaml_node_t *find(Reading *reading, const yaml_node_t *mapping, const char *key) {
    for (int i = item_count(mapping) - 1; i >= 0; i--)
        if (strcasecmp(key_at(reading, mapping, i), key) == 0)
            return is_null(item_at(reading, mapping, i)) ? NULL : item_at(reading, mapping, i);
    return NULL;
}

static int whole_number(const char *text, int limit) {
    double value = number_in_text(text);
    return value >= 0 && value <= limit && value == floor(value) ? (int)value : -1;
}

static bool read_names(Reading *reading, const yaml_node_t *node) {
    Names *names = &reading->yaml->names;
    if (scalar(node)) {
        char *file = find_written_path(scalar(node), reading->path);
        bool ok = path_is_file(file)
                      ? names_read(names, file, reading->error)
                      : REJECT(reading, node, "names must be a list, such as %s", "[cat, dog]");
        free(file);
        return ok;
    }
    int count = item_count(node);
    size_t bytes = 0; // aliases can repeat a long name
    *names = (Names){NEW_ARRAY(char *, count), count};
    for (int i = 0; i < count; i++) {
        const yaml_node_t *item = item_at(reading, node, i);
        int number =
            node->type == YAML_MAPPING_NODE ? whole_number(key_at(reading, node, i), count - 1) : i;
        if (number < 0 || names->items[number])
            return REJECT(reading, item, "number the %d names from 0 to %d, each once", count,
                          count - 1);
        if (!scalar(item) || (bytes += strlen(scalar(item))) > MAX_YAML_BYTES)
            return REJECT(reading, item, "name %d is no short text; put it in quotes", number);
        names->items[number] = must_strdup(scalar(item));
    }
    return true;
}

static bool read_classes(Reading *reading, const yaml_node_t *root) {
    const yaml_node_t *names = find(reading, root, "names"), *nc = find(reading, root, "nc");
    int count = whole_number(scalar(nc), MAX_YAML_CLASSES);
    if (!names && count <= 0)
        return REJECT(reading, root, "it has no names; add a line such as %s", "names: [cat, dog]");
    if (!names)
        reading->yaml->names = names_numbered(count);
    if (names && !read_names(reading, names))
        return false;
    if (nc && count != reading->yaml->names.count)
        warning("%s:%d: nc does not agree with the %d names, which count; correct or remove it",
                reading->path, line_of(nc), reading->yaml->names.count);
    return true;
}

// CVAT names the keys after its subsets, as in "Validation".
static bool read_sources(Reading *reading, const yaml_node_t *root) {
    DataYaml *yaml = reading->yaml;
    for (int i = 0; i < item_count(root); i++) {
        const char *key = key_at(reading, root, i);
        SplitKind split = split_of_word(key, strlen(key));
        const yaml_node_t *value = item_at(reading, root, i);
        if ((split == SPLIT_UNNAMED && strcmp(key, "default") != 0) || is_null(value))
            continue;
        for (int j = 0; j < item_count(value); j++) {
            const char *path = scalar(item_at(reading, value, j));
            if (!path || value->type == YAML_MAPPING_NODE || strlen(path) >= PATH_MAX ||
                yaml->source_count == MAX_YAML_SOURCES)
                return REJECT(reading, value, "%s must be a path, or a list of up to %d paths", key,
                              MAX_YAML_SOURCES);
            APPEND(yaml->sources, yaml->source_count,
                   (YamlSource){tidy_path(path), split, line_of(value)});
        }
    }
    return true;
}

static bool read_document(Reading *reading) {
    const yaml_node_t *root = yaml_document_get_root_node(&reading->document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return FAIL(reading->error,
                    "%s: it describes no data set; it needs lines such as train: images/train and "
                    "names: [cat, dog]",
                    reading->path);
    const char *base = scalar(find(reading, root, "path"));
    reading->yaml->base = base ? tidy_path(base) : NULL;
    const yaml_node_t *shape = find(reading, root, "kpt_shape");
    if (shape && item_count(shape) == 2)
        reading->yaml->keypoint_numbers =
            max_int(whole_number(scalar(item_at(reading, shape, 0)), 10000), 0) *
            max_int(whole_number(scalar(item_at(reading, shape, 1)), 4), 0);
    return read_sources(reading, root) && read_classes(reading, root);
}

static void start_parser(yaml_parser_t *parser, const char *text, size_t size) {
    if (!yaml_parser_initialize(parser))
        fatal("out of memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)text, size);
}

// libyaml takes time that grows with the square of the depth, and of the number of anchors.
static bool is_within_limits(const char *text, size_t size) {
    yaml_parser_t parser;
    start_parser(&parser, text, size);
    int depth = 0, anchors = 0;
    yaml_token_t token;
    while (depth <= MAX_YAML_DEPTH && yaml_parser_scan(&parser, &token) && token.type) {
        yaml_token_type_t type = token.type;
        yaml_token_delete(&token);
        anchors += type == YAML_ANCHOR_TOKEN || type == YAML_TAG_DIRECTIVE_TOKEN;
        depth += type == YAML_BLOCK_SEQUENCE_START_TOKEN ||
                 type == YAML_BLOCK_MAPPING_START_TOKEN || type == YAML_FLOW_SEQUENCE_START_TOKEN ||
                 type == YAML_FLOW_MAPPING_START_TOKEN;
        depth -=
            depth > 0 && (type == YAML_BLOCK_END_TOKEN || type == YAML_FLOW_SEQUENCE_END_TOKEN ||
                          type == YAML_FLOW_MAPPING_END_TOKEN);
    }
    yaml_parser_delete(&parser);
    return depth <= MAX_YAML_DEPTH && anchors <= MAX_YAML_ANCHORS;
}

bool data_yaml_read(DataYaml *yaml, const char *path, Error *error) {
    *yaml = (DataYaml){0};
    size_t size;
    char *text = text_read(path, MAX_YAML_BYTES, &size, error);
    if (!text)
        return false;
    // Web pages give no-break spaces for the blanks that YAML needs.
    for (char *at = text; (at = strstr(at, "\u00a0")); at++)
        if (at == text || strchr(":-,\n ", at[-1]))
            at[0] = at[1] = ' ';
    Reading reading = {yaml, .path = path, .error = error};
    yaml_parser_t parser;
    start_parser(&parser, text, size);
    bool ok = is_within_limits(text, size) ||
              FAIL(error, "%s: it is over the limit of %d levels of nesting or %d anchors", path,
                   MAX_YAML_DEPTH, MAX_YAML_ANCHORS);
    if (ok && !yaml_parser_load(&parser, &reading.document)) {
        size_t line = parser.problem_mark.line + 1;
        for (size_t i = 0; parser.error == YAML_READER_ERROR && i < parser.problem_offset; i++)
            line += text[i] == '\n';
        ok = FAIL(error,
                  "%s:%zu: bad YAML: %s; save it as UTF-8, indent with spaces, and put single "
                  "quotes round a text with a colon or a backslash",
                  path, line, parser.problem ? parser.problem : "out of memory");
    } else if (ok) {
        ok = read_document(&reading);
        yaml_document_delete(&reading.document);
    }
    yaml_parser_delete(&parser);
    free(text);
    return ok;
}

void data_yaml_free(DataYaml *yaml) {
    for (int i = 0; i < yaml->source_count; i++)
        free(yaml->sources[i].path);
    free(yaml->sources);
    free(yaml->base);
    names_free(&yaml->names);
}
