// A detector's decoded tensors as one table, with a row for each anchor of each cell. A head is
// recognised by what the table's entries read of the last layers, and what they make of it.
#pragma once

#include "onnx/import/evaluate.h"
#include "ops/head.h"

enum { MAX_READS = 4 * MAX_HEAD_BINS, MAX_ROW_GROUPS = 64, SAMPLE_ROWS = 5 };

// A channel of a layer's output.
typedef struct {
    Value *layer;
    int channel;
} Logit;

typedef struct {
    int height, width, y, x;
} Cell;

typedef struct {
    Logit logits[MAX_READS]; // each once
    int count;
    Cell cell;
    bool is_mixed; // of several cells, or too many logits
} Reading;

// Numbers for a cell's logits: seeded random ones, or 0 except for `count` that are `number`.
typedef struct {
    uint64_t seed;
    const Logit *logits;
    int count;
    double number;
} Stimulus;

typedef struct {
    Value *tensor;
    int64_t first, row_stride;
} Column;

// The rows of one anchor at one scale.
typedef struct {
    Logit key;
    Cell plane;
    int64_t count, samples[SAMPLE_ROWS];
} RowGroup;

typedef struct {
    Import *import;
    Column *columns; // to be freed
    int column_count;
    int64_t rows;
    RowGroup groups[MAX_ROW_GROUPS];
    int group_count;
    Reading reading; // of the last entry
    int64_t probe_count;
} BoxTable;

// False, with no failure, if it is no such tensor for the first picture, differs in its rows, or
// is there already.
bool table_add_columns(BoxTable *table, Value *tensor);
// False unless each group has a row for each cell of its layers.
bool table_group_rows(BoxTable *table);
double table_entry(BoxTable *table, int column, int64_t row, const Stimulus *stimulus);

double stimulus_number(const Stimulus *stimulus, Logit logit);
bool same_logit(Logit a, Logit b);
void reading_add(Reading *reading, Logit logit);
// By layer, then channel.
void reading_sort(Reading *reading);
