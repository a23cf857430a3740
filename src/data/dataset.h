// The pictures of one list, and their labels.
#pragma once

#include "data/labels.h"

typedef struct {
    char *path;
    int line; // of the list; 0 in an export
    Truths truths;
    Truths ignored;                      // boxes that scoring neither rewards nor punishes
    int width, height;                   // upright; 0 until dataset_check_pictures
    int labelled_width, labelled_height; // that its annotation states, or 0
    bool is_exported;                    // so detections are clipped to it, as its labels are
    bool has_crowds; // its ignored boxes are regions, and not single difficult objects
} Sample;

void sample_free(Sample *sample);

// In a classifier's data set.
static inline int sample_class(const Sample *sample) {
    return sample->truths.items[0].class_id;
}

typedef struct {
    const char *list; // or the export
    Sample *samples;
    int count;
} Dataset;

// A folder stands for the pictures below it. The path must outlive the data set. After a fault it
// has no samples.
Dataset dataset_read_list(const char *list, Faults *faults);
void dataset_free(Dataset *dataset);

// A picture without a label file has no objects, and a warning. Returns how many have one.
int dataset_read_labels(Dataset *dataset, LabelRules rules, Faults *faults);
// The same by Darknet's rules. `classes` is 0 if it is not known.
void dataset_read_boxes(Dataset *dataset, int classes, Faults *faults);
// Decodes every picture.
void dataset_check_pictures(Dataset *dataset, Faults *faults);

// Adds to counts[class], for the classes below `classes`.
void dataset_count_objects(const Dataset *dataset, int classes, long *counts);
// Class i becomes numbers[i], for the classes below `classes`.
void dataset_renumber(Dataset *dataset, const int *numbers, int classes);
