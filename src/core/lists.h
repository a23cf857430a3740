// Lists of plain values.
#pragma once

typedef struct {
    int *items;
    int count;
} IntList;

typedef struct {
    float *items;
    int count;
} FloatList;

typedef struct {
    const char **items;
    int count;
} TextList;
