// What all stages of one import share: its memory, its limits and its first error.
//
// A failure is sticky. After one, functions return harmless placeholders, so callers need check
// `failed` only before they rely on a result.
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "onnx.pb-c.h"

typedef struct Value Value;
typedef struct Probe Probe;
typedef Onnx__NodeProto OnnxNode;

enum { MAX_ONNX_NODES = 100000, MAX_ONNX_DEPTH = 5000 };

typedef struct {
    const char *path;
    Error *error;
    bool failed;
    void **blocks;
    size_t block_count;
    size_t source_bytes; // of the file and its external data; the limits below grow with it
    size_t allocated_bytes;
    int64_t steps; // of tracing and evaluation

    const Onnx__ModelProto *model;
    int64_t opset, batch;
    const OnnxNode *node; // the one being translated, or NULL
    int value_count;
    Value *placeholder;
    Probe *probe;
} Import;

// Names the file, and the node unless it is NULL. Always false.
bool import_fail(Import *import, const OnnxNode *node, const char *format, ...) PRINTF_LIKE(3);
#define NODE_FAIL(import, ...) import_fail(import, (import)->node, __VA_ARGS__)

// Zeroed memory that lasts until import_free. Past the import's limit, the first gives NULL; the
// second, which is for small sizes, fails the import and still gives memory.
void *import_try_allocate(Import *import, size_t count, size_t size);
void *import_allocate(Import *import, size_t count, size_t size) __attribute__((returns_nonnull));
// The same without zeroing.
void *import_try_reserve(Import *import, size_t bytes);
char *import_format(Import *import, const char *format, ...) PRINTF_LIKE(2);

// Counts work against the limit. False once the import has failed.
bool import_spend(Import *import, int64_t steps);

void import_free(Import *import);
