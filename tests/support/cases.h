// Cases worked by hand. Their values are in Darknet's order, as its files and formulas have them.
#pragma once

#include "support/networks.h"
#include "support/test.h"

typedef struct {
    Shape shape;        // of the input
    const char *layers; // the cfg after [net]
    Values weights, input, output;
} Case;

#define VALUES(...) ((Values){(float[]){__VA_ARGS__}, COUNT_OF(((float[]){__VA_ARGS__}))})

// 0, 1, 2, ...
Values counting(size_t count);

// The layers start on line 5.
const char *cfg_text(Shape input, const char *layers);

// Fails unless plain C gives the case's output from its last layer.
void check_case(Case worked);
