// A picture's label file: a line of `class x y width height` for each object.
#pragma once

#include "data/truths.h"

enum { MAX_LABEL_BYTES = 16 << 20, MAX_LABEL_PLACES = 3 };

typedef struct {
    int classes;          // 0 if it is not known
    bool is_export;       // so no line holds several boxes, as one of Darknet's may
    int keypoint_numbers; // that follow each box; 0 if it is not known
} LabelRules;

// A polygon or a rotated box gives the box around it, and keypoints are dropped. A line with an
// error gives no label.
Truths labels_read_by(const char *path, LabelRules rules, Faults *faults);
Truths labels_read(const char *path, int classes, Faults *faults);

// NaN unless the text is one finite number, which may have a decimal comma. `text` may be NULL.
double number_in_text(const char *text);

// Refuses a pipe, which would block, and a device. A missing file passes.
bool check_regular_file(const char *path, Error *error);

// Where a picture's label file may be, Darknet's place first.
typedef struct {
    char *paths[MAX_LABEL_PLACES];
    int count;
} LabelPlaces;

LabelPlaces label_places(const char *picture);
void label_places_free(LabelPlaces *places);
// A file of labels in any format, beside the picture or in VOC's place, or NULL. To be freed.
char *find_other_label_file(const char *picture);
