// Following one element of a value back to where it comes from, or to its number.
#pragma once

#include "onnx/import/value.h"

typedef struct {
    Value *value;
    int64_t index; // in row-major order
} ValueElement;

// Stands in for the network while a value that depends on the picture is evaluated.
struct Probe {
    const Value *argument; // `read` is asked for this value or, if NULL, for the layers' outputs
    double (*read)(Probe *probe, ValueElement element);
    int64_t number; // must change whenever `read` would answer differently
};

// Follows rearrangements, to the element that was computed or stored.
ValueElement element_source(Import *import, ValueElement element);

// NaN if it depends on the picture in a way that the import's probe does not answer.
double value_evaluate(Import *import, Value *value, int64_t index);
// The index in an operand of a pointwise value that one of its elements reads.
int64_t operand_index(const Value *value, const Value *operand, int64_t index);
// The elements of a matrix product's operands that form term `term` of element `index`.
void product_terms(const Value *product, int64_t index, int64_t term, ValueElement operands[2]);
int64_t product_length(const Value *product);

// All of a constant: where it is stored, or else in `room`.
const float *value_floats(Import *import, Value *constant, float *room);

// 0 for a type that nn does not read.
size_t stored_size(int type);
