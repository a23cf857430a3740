// Recognising a detection head. Each decoding that nn has is fitted to the graph's, and is accepted
// only if the two agree on random logits, for every anchor and scale.
#pragma once

#include "onnx/import/box_table.h"
#include "onnx/import/plan.h"
#include "onnx/import/selection.h"

typedef enum {
    BOXES_DISTANCES, // YOLOv8 and later
    BOXES_YOLOX,
    BOXES_YOLOV5,
    BOXES_DARKNET,
} BoxDecoding;

// One anchor at one scale.
typedef struct {
    Logit *logits[PART_PROTOTYPES];
    double anchor[2]; // width and height, in pixels
    double scale_xy;
} Branch;

typedef struct {
    BoxTable table;
    Shape input;
    int box_column; // the first of four
    bool has_corners, has_fractions, is_undecoded;
    BoxDecoding decoding;
    int sizes[PART_PROTOTYPES]; // logits in each
    double bin_values[MAX_HEAD_BINS];
    int keypoint_values;
    double keypoint_scale, keypoint_offset;
    bool scores_include_objectness;
    Branch branches[MAX_ROW_GROUPS]; // one for each group of rows
} FoundHead;

// Each is false, with no failure, if nothing fits.
bool head_fit_boxes(FoundHead *head, bool may_be_undecoded);
bool head_fit_columns(FoundHead *head);

// Whether a coordinate of the graph's, in pixels, is the one that nn would compute.
bool head_agrees(const FoundHead *head, int column, double found, double expected, double stride);
// Pixels to a cell, and to a unit of the table's coordinates. Axis 0 is x.
double head_stride(const FoundHead *head, Cell cell, int axis);
double head_unit(const FoundHead *head, int axis);

static inline double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

// Adds the head that the outputs decode, with all the layers that lead to it.
bool lower_detector(Plan *plan, Value *const *outputs, int count, bool *takes_yolox_input);
