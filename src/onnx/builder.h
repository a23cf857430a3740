// Building an ONNX graph from protobuf-c's messages. Values are known by their names.
#pragma once

#include "base/alloc.h"
#include "graph/graph.h"
#include "onnx.pb-c.h"
#include "ops/network.h"

typedef const char *Name;

typedef struct {
    Onnx__GraphProto message;
    Graph *graph;         // what is being translated; its memory holds the messages
    const Origin *origin; // new values are named after it
    int name_count;
    int batch; // 0 for a dynamic one
    bool is_int8;
    const char *batch_name; // of a dynamic one; may be NULL
    Onnx__StringStringEntryProto **metadata;
    size_t metadata_count;
    Name *values;       // by storage
    float *weight_room; // for weights in ONNX's order
} OnnxBuilder;

typedef struct {
    const int64_t *items;
    int count;
} Ints;

#define INTS(...)                                                                                  \
    ((Ints){(const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))})

// In a Reshape, the size stays as it is; in a declared shape, it is the batch.
enum { BATCH = 0 };

void onnx_builder_free(OnnxBuilder *onnx);

// The values are not copied.
Name onnx_floats(OnnxBuilder *onnx, const float *values, Ints shape);
Name onnx_bytes(OnnxBuilder *onnx, const void *values, bool are_signed, Ints shape);
// These are.
Name onnx_scalar(OnnxBuilder *onnx, float value);
Name onnx_ints(OnnxBuilder *onnx, Ints values);

// Adds a node and returns its output.
Name onnx_node(OnnxBuilder *onnx, const char *type, const Name *inputs, int input_count);
#define NODE(onnx, type, ...)                                                                      \
    onnx_node(onnx, type, (const Name[]){__VA_ARGS__}, COUNT_OF(((const Name[]){__VA_ARGS__})))

// Each gives the last node an attribute.
void onnx_set_int(OnnxBuilder *onnx, const char *name, int64_t value);
void onnx_set_ints(OnnxBuilder *onnx, const char *name, Ints values);
void onnx_set_float(OnnxBuilder *onnx, const char *name, float value);
void onnx_set_text(OnnxBuilder *onnx, const char *name, const char *text);

// An operation whose second operand is a number, as in "Mul" by 2.
Name onnx_with_scalar(OnnxBuilder *onnx, const char *type, Name x, float value);
Name onnx_reshape(OnnxBuilder *onnx, Name x, Ints shape);
Name onnx_transpose(OnnxBuilder *onnx, Name x, Ints order);
Name onnx_slice(OnnxBuilder *onnx, Name x, int axis, int first, int count);
Name onnx_gather(OnnxBuilder *onnx, Name x, int axis, Ints indices);
Name onnx_concat(OnnxBuilder *onnx, const Name *parts, int count, int axis);
// A ReduceMax or ReduceMean. The axes stay, with size 1.
Name onnx_reduce(OnnxBuilder *onnx, const char *type, Name x, Ints axes);

// Takes the value over.
void onnx_set_metadata(OnnxBuilder *onnx, const char *key, char *value);
void onnx_add_input(OnnxBuilder *onnx, Name name, Ints shape);
void onnx_add_output(OnnxBuilder *onnx, Name name, Name value, Ints shape);
