#include "onnx/import/context.h"

#include <stdarg.h>
#include <string.h>

// Real files stay far below each allowance.
enum { BASE_BYTES = 256 << 20, BYTES_PER_SOURCE_BYTE = 12 };
enum { BASE_STEPS = 20000000, STEPS_PER_SOURCE_BYTE = 8 };
enum { BLOCK_OVERHEAD = 32 };

bool import_fail(Import *import, const OnnxNode *node, const char *format, ...) {
    if (import->failed)
        return false;
    import->failed = true;
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (!node)
        return FAIL(import->error, "%s: %s", import->path, reason);
    const char *name = node->name && *node->name ? node->name
                       : node->n_output          ? node->output[0]
                                                 : "";
    return FAIL(import->error, "%s: node \"%.100s\" (%.40s): %s", import->path, name,
                node->op_type ? node->op_type : "", reason);
}

static bool charge_memory(Import *import, size_t bytes) {
    size_t limit = BASE_BYTES + BYTES_PER_SOURCE_BYTE * import->source_bytes;
    if (bytes > limit || import->allocated_bytes + bytes > limit)
        return import_fail(import, NULL,
                           "reading it needs more than the limit of %zu MiB for a file of its size",
                           limit >> 20);
    import->allocated_bytes += bytes + BLOCK_OVERHEAD;
    return true;
}

static void *keep(Import *import, void *block) {
    APPEND(import->blocks, import->block_count, block);
    return block;
}

void *import_try_reserve(Import *import, size_t bytes) {
    if (!charge_memory(import, bytes))
        return NULL;
    void *block = malloc(bytes ? bytes : 1);
    if (!block)
        import_fail(import, NULL, "out of memory");
    return keep(import, block);
}

void *import_try_allocate(Import *import, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    void *block = import_try_reserve(import, bytes);
    return block ? memset(block, 0, bytes) : NULL;
}

void *import_allocate(Import *import, size_t count, size_t size) {
    charge_memory(import, count * size);
    return keep(import, must_calloc(count ? count : 1, size));
}

char *import_format(Import *import, const char *format, ...) {
    char *text;
    size_t length;
    FILE *stream = must_open_memory(&text, &length);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stream, format, arguments);
    va_end(arguments);
    must_close_memory(stream);
    charge_memory(import, length);
    return keep(import, text);
}

bool import_spend(Import *import, int64_t steps) {
    import->steps += steps;
    if (import->steps > BASE_STEPS + STEPS_PER_SOURCE_BYTE * (int64_t)import->source_bytes)
        NODE_FAIL(import, "the constants and shapes take too long to work out; simplify the model, "
                          "for instance with onnxslim");
    return !import->failed;
}

void import_free(Import *import) {
    for (size_t i = 0; i < import->block_count; i++)
        free(import->blocks[i]);
    free(import->blocks);
}
