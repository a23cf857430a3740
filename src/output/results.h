// The formats that detections are written in. Each gives whole lines for a frame.
#pragma once

#include <stdio.h>

#include "core/names.h"
#include "detect/pipeline.h"

typedef struct {
    const char *header, *footer;
    // Leads every line that `print` writes, and is left out of the file's first. May be empty.
    const char *separator;
    void (*print)(FILE *stream, const FrameResult *result, const Names *names);
    // A line's start, up to and with the file's name. NULL if lines do not name their file.
    void (*print_key)(FILE *stream, const char *path);
    bool is_csv; // quotes in a name are doubled, and its line breaks stay
} ResultFormat;

extern const ResultFormat text_results, jsonl_results, coco_results, yolo_results, csv_results;
// For objects that are tracked.
extern const ResultFormat mot_results, tracked_csv_results;
// For a classifier, whose objects have no boxes.
extern const ResultFormat text_classes, jsonl_classes, csv_classes;

// COCO's own number for each of its 80 classes; for any other set, the class's number from 1.
int coco_category(int class_id, int classes);
