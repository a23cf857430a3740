// The pictures of one list, and their labels.
#pragma once

#include "data/labels.h"

typedef struct {
    char *path;
    int line; // of the list
    Truths truths;
    Truths ignored;    // boxes that scoring neither rewards nor punishes
    int width, height; // upright; 0 until dataset_check_pictures
} Sample;

// In a classifier's data set.
static inline int sample_class(const Sample *sample) {
    return sample->truths.items[0].class_id;
}

typedef struct {
    const char *list;
    Sample *samples;
    int count;
} Dataset;

// A folder stands for the pictures below it. The path must outlive the data set. After a fault it
// has no samples.
Dataset dataset_read_list(const char *list, Faults *faults);
void dataset_free(Dataset *dataset);

// `classes` is 0 if it is not known. A picture without a label file has no objects, and a warning.
void dataset_read_boxes(Dataset *dataset, int classes, Faults *faults);
// Decodes every picture.
void dataset_check_pictures(Dataset *dataset, Faults *faults);

// Adds to counts[class], for the classes below `classes`.
void dataset_count_objects(const Dataset *dataset, int classes, long *counts);
