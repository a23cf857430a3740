#include "data/labels.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

enum { RECORD_FIELDS = 5 };

// Further outside the picture than this, a box is no slip of the hand but in other units.
#define MOST_OUTSIDE 0.25

typedef struct {
    const char *path;
    int line;
    LabelRules rules;
    Faults *faults;
    double *values; // of the line
    int value_count;
    Label *labels;
    int label_count;
} Reader;

typedef enum { LINE_BOXES, LINE_BOX_AND_MORE, LINE_POLYGON, LINE_WRONG } LineKind;

#define REJECT(reader, ...)                                                                        \
    (faults_add((reader)->faults, FAULT_ERROR, (reader)->path, (reader)->line, __VA_ARGS__), false)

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

// After the box come x, y and a visibility of 0, 1 or 2 for each point.
static bool has_keypoints(const Reader *reader) {
    int extra = reader->value_count - RECORD_FIELDS;
    if (reader->rules.keypoint_numbers > 0)
        return extra == reader->rules.keypoint_numbers;
    bool has_two = false;
    for (int i = RECORD_FIELDS + 2; i < reader->value_count; i += 3) {
        double visibility = reader->values[i];
        if (visibility != 0 && visibility != 1 && visibility != 2)
            return false;
        has_two |= visibility == 2;
    }
    return extra > 0 && extra % 3 == 0 && (has_two || extra % 2 == 1);
}

// Darknet takes several records on one line.
static bool may_be_records(const Reader *reader) {
    bool whole = reader->value_count % RECORD_FIELDS == 0 && !reader->rules.is_export;
    for (int i = RECORD_FIELDS; i < reader->value_count; i += RECORD_FIELDS)
        whole &= reader->values[i] == floor(reader->values[i]);
    return whole;
}

// A polygon with points on the picture's edge can have 0 or 1 wherever a record has its class.
static LineKind records_or_polygon(const Reader *reader) {
    bool all_inside = true;
    for (const double *at = reader->values; at < reader->values + reader->value_count;
         at += RECORD_FIELDS) {
        if (at > reader->values && at[0] > 1)
            return LINE_BOXES;
        all_inside &= at[3] > 0 && at[4] > 0 && fabs(at[1] - 0.5) + at[3] / 2 < 0.51 &&
                      fabs(at[2] - 0.5) + at[4] / 2 < 0.51;
    }
    bool is_records = all_inside && reader->label_count == 0;
    faults_add(
        reader->faults, FAULT_WARNING, reader->path, reader->line,
        "the line may be %d boxes or one polygon, and is read as %s; write a box on each line",
        reader->value_count / RECORD_FIELDS, is_records ? "boxes" : "a polygon");
    return is_records ? LINE_BOXES : LINE_POLYGON;
}

static LineKind classify_line(const Reader *reader) {
    int count = reader->value_count;
    bool may_be_polygon = count > RECORD_FIELDS && count % 2 == 1;
    if (count == 0 || count == RECORD_FIELDS)
        return LINE_BOXES;
    // CVAT puts the number of a track after a box.
    bool has_track = reader->rules.is_export && count == RECORD_FIELDS + 1 &&
                     reader->values[RECORD_FIELDS] == floor(reader->values[RECORD_FIELDS]);
    if (has_track || has_keypoints(reader))
        return LINE_BOX_AND_MORE;
    if (may_be_records(reader))
        return may_be_polygon ? records_or_polygon(reader) : LINE_BOXES;
    return may_be_polygon && reader->rules.keypoint_numbers == 0 ? LINE_POLYGON : LINE_WRONG;
}

static bool reject_count(const Reader *reader) {
    int count = reader->value_count;
    if (reader->rules.keypoint_numbers > 0)
        return REJECT(reader, "the line has %d numbers, and kpt_shape asks for %d; make them agree",
                      count, RECORD_FIELDS + reader->rules.keypoint_numbers);
    const char *cause = count < RECORD_FIELDS        ? ""
                        : count == RECORD_FIELDS + 1 ? "; remove the confidence or id column"
                                                     : ", or a class and a polygon's x y pairs";
    return REJECT(reader, "the line has %d numbers, and needs 5: class x y width height%s", count,
                  cause);
}

static bool check_class(const Reader *reader, double class_id) {
    if (class_id < 0 || class_id != floor(class_id) || class_id > 1e9)
        return REJECT(reader, "the class must be a whole number from 0, not %g", class_id);
    int classes = reader->rules.classes;
    if (classes > 0 && class_id >= classes)
        return REJECT(reader,
                      "class %.0f is out of range: %d classes are numbered 0 to %d; fix the label, "
                      "or %s",
                      class_id, classes, classes - 1,
                      reader->rules.is_export ? "add the class's name" : "raise classes=");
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
        if (i >= 2 && box[i] < 0)
            return REJECT(reader, "%s is %g; give the box a size above 0, or remove the line",
                          fields[i], box[i]);
        if (box[i] < -MOST_OUTSIDE || box[i] > 1 + MOST_OUTSIDE)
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

static void add_label(Reader *reader, double class_id, Box box) {
    APPEND(reader->labels, reader->label_count, (Label){{box, (int)class_id}, reader->line});
}

static bool read_polygon(Reader *reader) {
    Bounds bounds = NO_BOUNDS;
    for (int i = 1; i < reader->value_count; i += 2)
        bounds_add(&bounds, reader->values[i], reader->values[i + 1]);
    // A rotated box's corner may lie well outside the picture.
    if (fmin(bounds.left, bounds.top) < -1 || fmax(bounds.right, bounds.bottom) > 1.5)
        return REJECT(reader,
                      "the line has %d numbers, which as a polygon lie outside 0 to 1; give "
                      "fractions of the picture, remove any id column, and do not use commas both "
                      "as decimals and between numbers",
                      reader->value_count);
    if (!check_class(reader, reader->values[0]))
        return false;
    Box box = bounds_box(bounds, 1, 1), clipped = box_clipped(box);
    add_label(reader, reader->values[0], clipped.width > 0 && clipped.height > 0 ? clipped : box);
    return true;
}

static bool read_line(Reader *reader, char *line) {
    line[strcspn(line, "#")] = '\0';
    if (reader->line == 1 && is_header(line))
        return true;
    normalize_numbers(line);
    if (!read_values(reader, line))
        return false;
    LineKind kind = classify_line(reader);
    if (kind == LINE_WRONG || kind == LINE_POLYGON)
        return kind == LINE_WRONG ? reject_count(reader) : read_polygon(reader);
    int count = kind == LINE_BOX_AND_MORE ? RECORD_FIELDS : reader->value_count;
    for (int i = 0; i < count; i += RECORD_FIELDS) {
        const double *record = reader->values + i;
        if (!check_class(reader, record[0]) || !check_box(reader, record + 1))
            return false;
        add_label(reader, record[0],
                  (Box){(float)record[1], (float)record[2], (float)record[3], (float)record[4]});
    }
    return true;
}

Truths labels_read_by(const char *path, LabelRules rules, Faults *faults) {
    Reader reader = {.path = path, .rules = rules, .faults = faults};
    TextFile text;
    Error error;
    if (!check_regular_file(path, &error) || !text_open(&text, path, MAX_LABEL_BYTES, &error)) {
        faults_add_error(faults, path, &error);
        return (Truths){0};
    }
    for (char *line; (line = text_next_line(&text));) {
        reader.line = text.line_number;
        read_line(&reader, trim_blanks(line));
    }
    text_close(&text);
    Truths truths =
        truths_from_labels(reader.labels, reader.label_count, FROM_TEXT_LINES, path, NULL, faults);
    free(reader.values);
    free(reader.labels);
    return truths;
}

Truths labels_read(const char *path, int classes, Faults *faults) {
    return labels_read_by(path, (LabelRules){.classes = classes}, faults);
}

double number_in_text(const char *text) {
    char copy[64], *end;
    if (!text || snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return NAN;
    // 1,234 may be a thousand.
    char *comma = strchr(copy, ',');
    if (comma && strspn(comma + 1, "0123456789") != 3)
        *comma = '.';
    const char *start = trim_blanks(copy);
    double value = strtod(start, &end);
    return end > start && *end == '\0' && isfinite(value) ? value : NAN;
}

bool check_regular_file(const char *path, Error *error) {
    return path_is_file(path) || !path_exists(path) ||
           FAIL(error, "%s: it is a pipe, a device or a folder, and a data set needs files", path);
}
