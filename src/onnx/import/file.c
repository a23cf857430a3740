#include "onnx/import/file.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "onnx/import/evaluate.h"

enum { OLDEST_OPSET = 7, MAX_PARSER_STACK_BYTES = 128 << 10 };

typedef struct {
    Import *import;
    uintptr_t stack_start;
} Parser;

// protobuf-c recurses into nested messages without a limit, but allocates at each level.
static void *allocate_for_parser(void *context, size_t bytes) {
    const Parser *parser = context;
    if (parser->stack_start - (uintptr_t)__builtin_frame_address(0) < MAX_PARSER_STACK_BYTES)
        return import_try_reserve(parser->import, bytes);
    import_fail(parser->import, NULL, "its graphs or types are nested too deeply");
    return NULL;
}

static void leave_to_import(void *context, void *block) {
    (void)context, (void)block;
}

// A model starts with one of its fields, which is nearly always the first: ir_version.
static bool is_no_model(const char *start, size_t size) {
    return size && (!*start || !strchr("\x08\x12\x1a\x22\x28\x32\x3a\x42\x72", *start));
}

static bool explain_bad_file(Import *import, const char *bytes, size_t size) {
    if (size == 0)
        return import_fail(import, NULL, "the file is empty; download or export it again");
    if (strncmp(bytes, "version https://git-lfs", 23) == 0)
        return import_fail(import, NULL,
                           "this is a Git LFS pointer, not the model; run git lfs pull");
    if (strncmp(bytes, "PK", 2) == 0)
        return import_fail(import, NULL,
                           "this is a zip archive or a PyTorch checkpoint, not ONNX; export it, as "
                           "in: yolo export model=best.pt format=onnx");
    return import_fail(import, NULL, "%s; download or export it again",
                       is_no_model(bytes, size) ? "this is not an ONNX model"
                                                : "the ONNX model is cut short or damaged");
}

static int64_t standard_opset(const Onnx__ModelProto *model) {
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const char *domain = model->opset_import[i]->domain;
        if (!domain || !*domain || strcmp(domain, "ai.onnx") == 0)
            return model->opset_import[i]->version;
    }
    return 0;
}

bool onnx_file_read(Import *import) {
    char *bytes =
        file_read_unless(import->path, INT_MAX, is_no_model, &import->source_bytes, import->error);
    if (!bytes) {
        import->failed = true;
        return false;
    }
    size_t size = import->source_bytes;
    Parser parser = {import, (uintptr_t)__builtin_frame_address(0)};
    ProtobufCAllocator allocator = {allocate_for_parser, leave_to_import, &parser};
    if (!is_no_model(bytes, size))
        import->model = onnx__model_proto__unpack(&allocator, size, (const uint8_t *)bytes);
    if (import->model)
        import->opset = standard_opset(import->model);
    if (!import->model || !import->model->graph || !import->opset)
        explain_bad_file(import, bytes, size);
    else if (import->opset < OLDEST_OPSET)
        import_fail(import, NULL, "opset %lld is too old; export the model with opset 11 or later",
                    (long long)import->opset);
    free(bytes);
    return !import->failed;
}

static const char *entry_value(Onnx__StringStringEntryProto *const *entries, size_t count,
                               const char *key) {
    for (size_t i = 0; i < count; i++)
        if (entries[i]->key && strcmp(entries[i]->key, key) == 0)
            return entries[i]->value;
    return NULL;
}

const char *onnx_file_metadata(const Import *import, const char *key) {
    return entry_value(import->model->metadata_props, import->model->n_metadata_props, key);
}

static bool is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

// Links are followed. A model hub's cache keeps the real model and data side by side, and links to
// both, so the folder of the model's real file also counts as its own.
static bool is_beside_model(const Import *import, const char *folder, const char *path) {
    char *real = realpath(path, NULL), *named = realpath(folder, NULL);
    char *model = realpath(import->path, NULL);
    if (model)
        *strrchr(model, '/') = '\0';
    bool ok =
        real && ((named && is_within(real, named)) || (model && *model && is_within(real, model)));
    free(real);
    free(named);
    free(model);
    return ok;
}

static const char *external_path(Import *import, const char *location) {
    const char *folder =
        import_format(import, "%.*s.", (int)(path_name(import->path) - import->path), import->path);
    const char *path = import_format(import, "%.*s%s", (int)strlen(folder) - 1, folder, location);
    bool leaves = *location == '/' || strstr(import_format(import, "/%s/", location), "/../");
    if (!leaves && !path_is_file(path))
        import_fail(import, NULL,
                    "its weights are in a second file, %.300s, which is missing; copy that too",
                    path);
    else if (leaves || !is_beside_model(import, folder, path))
        import_fail(import, NULL,
                    "its weights are said to be in %.300s, outside the model's folder; nn reads "
                    "external data only from there",
                    location);
    return import->failed ? NULL : path;
}

static const void *read_external(Import *import, const Onnx__TensorProto *tensor, size_t bytes) {
    const char *location = entry_value(tensor->external_data, tensor->n_external_data, "location");
    const char *offset_text = entry_value(tensor->external_data, tensor->n_external_data, "offset");
    const char *path = external_path(import, location ? location : "");
    FILE *stream =
        path && check_input(path, import->error) ? open_to_read(path, import->error) : NULL;
    if (!stream) {
        import->failed = true;
        return NULL;
    }
    size_t offset = offset_text ? strtoull(offset_text, NULL, 10) : 0;
    struct stat status;
    size_t size = fstat(fileno(stream), &status) == 0 ? (size_t)status.st_size : 0;
    void *data = NULL;
    if (offset <= size && bytes <= size - offset) {
        // Tensors that share their bytes must not raise the limits without end.
        if (import->source_bytes < (size_t)INT_MAX)
            import->source_bytes += bytes;
        data = import_try_reserve(import, bytes);
    }
    if (!data || fseeko(stream, (off_t)offset, SEEK_SET) || fread(data, 1, bytes, stream) != bytes)
        import_fail(import, NULL, "its weights file %.300s is cut short; copy it again", path);
    fclose(stream);
    return data;
}

// Types of under four bytes are listed as 32-bit numbers.
static const void *narrowed(Import *import, const int32_t *numbers, size_t count, size_t size) {
    uint8_t *bytes = import_try_reserve(import, count * size);
    for (size_t i = 0; bytes && i < count; i++)
        memcpy(bytes + i * size, &numbers[i], size);
    return bytes;
}

// NULL if the tensor does not hold `count` numbers.
static const void *tensor_bytes(Import *import, const Onnx__TensorProto *tensor, size_t count) {
    size_t size = stored_size(tensor->data_type);
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return read_external(import, tensor, count * size);
    if (tensor->has_raw_data)
        return tensor->raw_data.len == count * size ? tensor->raw_data.data : NULL;
    switch (tensor->data_type) {
    case ONNX_TYPE(FLOAT): return tensor->n_float_data == count ? tensor->float_data : NULL;
    case ONNX_TYPE(DOUBLE): return tensor->n_double_data == count ? tensor->double_data : NULL;
    case ONNX_TYPE(INT64): return tensor->n_int64_data == count ? tensor->int64_data : NULL;
    default:
        return tensor->n_int32_data == count ? narrowed(import, tensor->int32_data, count, size)
                                             : NULL;
    }
}

Value *onnx_file_tensor(Import *import, const Onnx__TensorProto *tensor) {
    const char *name = tensor->name ? tensor->name : "";
    if (!stored_size(tensor->data_type))
        return value_fail(import,
                          "tensor \"%.100s\" has data type %d, which nn cannot read; export the "
                          "model in fp32, fp16 or int8",
                          name, tensor->data_type);
    if (tensor->n_dims > MAX_RANK)
        return value_fail(import, "tensor \"%.100s\" is over the limit of %d axes", name, MAX_RANK);
    Dims dims = {.rank = (int)tensor->n_dims};
    for (int i = 0; i < dims.rank; i++)
        dims.size[i] = tensor->dims[i];
    Value *value = value_stored(import, tensor->data_type, NULL, dims);
    if (import->failed || value->count == 0)
        return value;
    value->stored.bytes = tensor_bytes(import, tensor, (size_t)value->count);
    if (!value->stored.bytes || import->failed)
        return value_fail(import,
                          "tensor \"%.100s\" does not hold the numbers of its shape, %s; the file "
                          "is damaged",
                          name, dims_text(import, &dims));
    return value;
}
