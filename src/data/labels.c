#include "data/labels.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

enum { RECORD_FIELDS = 5 };

// Tools that round put a box on the edge a little past it.
#define EDGE_TOLERANCE 0.01

typedef struct {
    const char *path;
    int line, classes;
    Faults *faults;
    double *values; // of the line
    int value_count;
    Truths truths;
} Reader;

#define REJECT(reader, ...)                                                                        \
    (faults_add((reader)->faults, FAULT_ERROR, (reader)->path, (reader)->line, __VA_ARGS__), false)

// Leaves numbers with decimal points, between spaces. A comma is a decimal one within quotes, or
// between digits in a line with no points whose fields blanks or semicolons separate.
static void normalize(char *line) {
    bool decimal_commas = !strpbrk(line, ".\"") && strpbrk(line, " \t;"), quoted = false;
    for (char *at = line; *at; at++) {
        memset(at, ' ', blank_length(at));
        quoted ^= *at == '"';
        if (*at == ',' && (quoted || (decimal_commas && isdigit((unsigned char)at[1]))))
            *at = '.';
        else if (strchr(",;\"", *at))
            *at = ' ';
    }
}

static bool read_values(Reader *reader, char *line) {
    reader->value_count = 0;
    char *rest;
    for (char *field = strtok_r(line, " ", &rest); field; field = strtok_r(NULL, " ", &rest)) {
        char *end;
        double value = strtod(field, &end);
        if (*end != '\0' || !isfinite(value))
            return REJECT(reader, "\"%.40s\" is not a number; %s", field,
                          reader->value_count == 0
                              ? "a line starts with the class's number, from 0"
                              : "write class x y width height, such as 0 0.5 0.5 0.2 0.3");
        APPEND(reader->values, reader->value_count, value);
    }
    return true;
}

// Darknet also takes several records on one line.
static bool check_count(const Reader *reader) {
    int count = reader->value_count;
    bool whole_records = count % RECORD_FIELDS == 0;
    for (int i = RECORD_FIELDS; i < count; i += RECORD_FIELDS)
        whole_records &= reader->values[i] == floor(reader->values[i]);
    if (whole_records)
        return true;
    const char *cause = count < RECORD_FIELDS        ? ""
                        : count == RECORD_FIELDS + 1 ? "; remove the confidence or id column"
                                                     : "; convert polygons to boxes, and do not "
                                                       "use commas both as decimals and between "
                                                       "numbers";
    return REJECT(reader, "the line has %d numbers, and needs 5: class x y width height%s", count,
                  cause);
}

static bool check_class(const Reader *reader, double class_id) {
    if (class_id < 0 || class_id != floor(class_id) || class_id > 1e9)
        return REJECT(reader, "the class must be a whole number from 0, not %g", class_id);
    if (reader->classes > 0 && class_id >= reader->classes)
        return REJECT(reader,
                      "class %.0f is out of range: %d classes are numbered 0 to %d; fix the label, "
                      "or raise classes=",
                      class_id, reader->classes, reader->classes - 1);
    return true;
}

static bool check_box(const Reader *reader, const double *box) {
    static const char *const fields[] = {"x", "y", "width", "height"};
    for (int i = 0; i < 4; i++)
        if (box[i] >= 2)
            return REJECT(reader,
                          "%s is %g, which looks like pixels; divide x and width by the picture's "
                          "width, and y and height by its height",
                          fields[i], box[i]);
    for (int i = 0; i < 4; i++) {
        if (i >= 2 && (float)box[i] <= 0)
            return REJECT(reader, "%s is %g; give the box a size above 0, or remove the line",
                          fields[i], box[i]);
        if (box[i] < 0 || box[i] > 1 + EDGE_TOLERANCE)
            return REJECT(reader,
                          "%s is %g, outside 0 to 1; give the box's centre and size as fractions "
                          "of the picture",
                          fields[i], box[i]);
    }
    return true;
}

// As a spreadsheet or pandas writes above the numbers.
static bool is_header(const char *line) {
    return strcasestr(line, "class") && !strpbrk(line, "0123456789");
}

static void read_line(Reader *reader, char *line) {
    line[strcspn(line, "#")] = '\0';
    if (reader->line == 1 && is_header(line))
        return;
    normalize(line);
    if (!read_values(reader, line) || !check_count(reader))
        return;
    for (int i = 0; i < reader->value_count; i += RECORD_FIELDS) {
        const double *record = reader->values + i;
        if (!check_class(reader, record[0]) || !check_box(reader, record + 1))
            return;
        Box box = {(float)record[1], (float)record[2], (float)record[3], (float)record[4]};
        APPEND(reader->truths.items, reader->truths.count, (Truth){box, (int)record[0]});
    }
}

Truths labels_read(const char *path, int classes, Faults *faults) {
    Reader reader = {.path = path, .classes = classes, .faults = faults};
    TextFile text;
    Error error;
    if (!text_open(&text, path, MAX_LABEL_BYTES, &error)) {
        faults_add_error(faults, path, &error);
        return reader.truths;
    }
    for (char *line; (line = text_next_line(&text));) {
        reader.line = text.line_number;
        read_line(&reader, trim_blanks(line));
    }
    text_close(&text);
    free(reader.values);
    return reader.truths;
}

// The last folder of the path that has this name, or NULL.
static const char *find_folder(const char *path, const char *name) {
    const char *found = NULL;
    for (const char *at = path; (at = strcasestr(at, name)); at++)
        if ((at == path || at[-1] == '/') && at[strlen(name)] == '/')
            found = at;
    return found;
}

static void add_sibling(LabelPlaces *places, const char *beside, const char *folder_name) {
    const char *folder = find_folder(beside, folder_name);
    if (folder)
        places->paths[places->count++] =
            must_format("%.*slabels%s", (int)(folder - beside), beside, strchr(folder, '/'));
}

// Darknet looks in labels/ only for these folders of COCO's.
static bool is_in_coco_folder(const char *path) {
    return strstr(path, "/images/train2014/") || strstr(path, "/images/val2014/") ||
           strstr(path, "/images/train2017/") || strstr(path, "/images/val2017/");
}

LabelPlaces label_places(const char *picture) {
    char *beside = must_format("%.*s.txt", (int)(path_extension(picture) - picture), picture);
    LabelPlaces places = {0};
    add_sibling(&places, beside, "JPEGImages");
    if (is_in_coco_folder(picture))
        add_sibling(&places, beside, "images");
    places.paths[places.count++] = beside;
    if (!is_in_coco_folder(picture))
        add_sibling(&places, beside, "images");
    return places;
}

void label_places_free(LabelPlaces *places) {
    while (places->count > 0)
        free(places->paths[--places->count]);
}
