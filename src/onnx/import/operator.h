// Translating one ONNX node into values. Each *_operators.c has a table of operators.
#pragma once

#include "onnx/import/evaluate.h"

typedef struct {
    Import *import;
    const OnnxNode *node;
    Value **in; // NULL where one is left out; there are at least MIN_CALL_INPUTS
    int input_count;
    Value **out; // for outputs after the first
    int variant; // from the table
} Call;

enum { MIN_CALL_INPUTS = 9, ALL_INPUTS = -1 };

typedef struct {
    const char *type;
    int required_inputs;
    Value *(*translate)(const Call *call); // gives the first output
    int variant;
} Operator;

// Each ends with a NULL type.
extern const Operator shape_operators[], math_operators[], layer_operators[], quantised_operators[];

// Of the standard domain, or ONNX Runtime's. NULL if nn has none.
const Operator *operator_named(const char *type);
bool node_is(const OnnxNode *node, const char *type);

// Numbers are held within ±2^40, which is beyond any size and safe to add up.
typedef struct {
    int64_t *at;
    int count;
    bool is_given;
} Integers;

const Onnx__AttributeProto *attribute_named(const OnnxNode *node, const char *name);
int64_t integer_attribute(const OnnxNode *node, const char *name, int64_t otherwise);
double real_attribute(const OnnxNode *node, const char *name, double otherwise);
bool text_attribute_is(const OnnxNode *node, const char *name, const char *otherwise,
                       const char *text);

// Fails unless the value is constant or NULL.
bool require_constant(const Call *call, const Value *value);
// A constant of one element.
double number_of(const Call *call, Value *value);
// From the attribute `name`, where older opsets have it, or else from an input; `input` may be -1.
Integers integers_of(const Call *call, const char *name, int input);
Dims dims_of(const Call *call, Integers sizes);
// An axis from 0, where a negative one counts from the end. It is 0 after a failure.
int axis_of(const Call *call, int64_t axis, int rank);
// A bit for each axis.
unsigned axis_mask(const Call *call, Integers axes, int rank);
