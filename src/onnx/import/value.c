#include "onnx/import/value.h"

#include <stdarg.h>
#include <string.h>

#include "base/numbers.h"

#define MAX_ELEMENTS ((int64_t)1 << 36)

int64_t dims_product(const Dims *dims, int first, int end) {
    int64_t product = 1;
    for (int i = first; i < end; i++)
        product *= dims->size[i];
    return product;
}

bool same_dims(const Dims *a, const Dims *b) {
    return a->rank == b->rank && memcmp(a->size, b->size, sizeof *a->size * a->rank) == 0;
}

const char *dims_text(Import *import, const Dims *dims) {
    const char *text = dims->rank ? "" : "a scalar";
    for (int i = 0; i < dims->rank; i++)
        text = import_format(import, "%s%s%lld", text, i ? "x" : "", (long long)dims->size[i]);
    return text;
}

// Axes of size 0 are left out of the check, so that no part of the product can overflow either.
static bool dims_are_valid(const Dims *dims) {
    double product = 1;
    for (int i = 0; i < dims->rank; i++) {
        if (dims->size[i] < 0)
            return false;
        product *= dims->size[i] ? (double)dims->size[i] : 1;
    }
    return product <= (double)MAX_ELEMENTS;
}

static Value *placeholder(Import *import) {
    static const double zero;
    if (!import->placeholder) {
        import->placeholder = import_allocate(import, 1, sizeof(Value));
        *import->placeholder = (Value){
            .count = 1, .is_constant = true, .stored = {(const uint8_t *)&zero, ONNX_TYPE(DOUBLE)}};
    }
    return import->placeholder;
}

Value *value_fail(Import *import, const char *format, ...) {
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    NODE_FAIL(import, "%s", reason);
    return placeholder(import);
}

Value *value_create(Import *import, ValueKind kind, Dims dims, Value *const *inputs, int count) {
    if (import->failed)
        return placeholder(import);
    if (!dims_are_valid(&dims))
        return value_fail(import, "a tensor of %s is negative in size, or over the limit of 2^36",
                          dims_text(import, &dims));
    Value *value = import_allocate(import, 1, sizeof *value + sizeof(Value *) * count);
    *value = (Value){.kind = kind,
                     .id = ++import->value_count,
                     .node = import->node,
                     .dims = dims,
                     .count = dims_product(&dims, 0, dims.rank),
                     .inputs = (Value **)(value + 1),
                     .input_count = count,
                     .is_constant = kind < KIND_INPUT,
                     .is_integer = count && inputs[0]->is_integer,
                     .is_layer_output = kind >= KIND_INPUT && kind < KIND_PAD,
                     .is_selective = kind == KIND_SELECTED};
    for (int i = 0; i < count; i++) {
        value->inputs[i] = inputs[i];
        value->depth = max_int(value->depth, inputs[i]->depth + 1);
        value->is_constant &= inputs[i]->is_constant;
        value->is_quantised |= inputs[i]->is_quantised;
        value->is_rounded |= inputs[i]->is_rounded && !value->is_layer_output;
        value->is_selective |= inputs[i]->is_selective && !value->is_layer_output;
    }
    if (value->depth > MAX_ONNX_DEPTH)
        return value_fail(import, "the graph is over the limit of %d operations in a row",
                          MAX_ONNX_DEPTH);
    return value;
}

Value *value_stored(Import *import, int type, const void *bytes, Dims dims) {
    Value *value = value_create(import, KIND_STORED, dims, NULL, 0);
    if (import->failed)
        return placeholder(import);
    value->stored.bytes = bytes;
    value->stored.type = type;
    value->is_integer = type != ONNX_TYPE(FLOAT) && type != ONNX_TYPE(DOUBLE) &&
                        type != ONNX_TYPE(FLOAT16) && type != ONNX_TYPE(BFLOAT16);
    return value;
}

Value *value_scalar(Import *import, double number) {
    double *kept = import_allocate(import, 1, sizeof *kept);
    *kept = number;
    return value_stored(import, ONNX_TYPE(DOUBLE), kept, (Dims){0});
}

Value *value_integers(Import *import, const int64_t *numbers, Dims dims) {
    size_t count = (size_t)dims_product(&dims, 0, dims.rank);
    int64_t *kept = import_allocate(import, count, sizeof *kept);
    for (size_t i = 0; i < count; i++)
        kept[i] = numbers[i];
    return value_stored(import, ONNX_TYPE(INT64), kept, dims);
}

Value *value_reshape(Import *import, Value *x, Dims dims) {
    if (same_dims(&x->dims, &dims))
        return x;
    Value *value = value_create(import, KIND_RESHAPE, dims, &x, 1);
    if (value->count != x->count)
        return value_fail(import, "a tensor of %s cannot be reshaped to %s",
                          dims_text(import, &x->dims), dims_text(import, &dims));
    return value;
}

static Value *strided(Import *import, Value *x, Dims dims, int64_t offset, const int64_t *strides) {
    Value *value = value_create(import, KIND_STRIDED, dims, &x, 1);
    if (import->failed)
        return placeholder(import);
    value->strided.offset = offset;
    memcpy(value->strided.strides, strides, sizeof *strides * dims.rank);
    return value;
}

static int64_t stride_of(const Value *x, int axis) {
    return dims_product(&x->dims, axis + 1, x->dims.rank);
}

Value *value_transpose(Import *import, Value *x, const int64_t *order) {
    Dims dims = x->dims;
    int64_t strides[MAX_RANK];
    unsigned seen = 0;
    for (int i = 0; i < dims.rank; i++) {
        if (order[i] < 0 || order[i] >= dims.rank || seen & 1U << order[i])
            return value_fail(import, "the order of axes is no permutation");
        seen |= 1U << order[i];
        dims.size[i] = x->dims.size[order[i]];
        strides[i] = stride_of(x, (int)order[i]);
    }
    // Transposing a matrix twice, as a dense layer's weights are, costs nothing.
    if (x->kind == KIND_STRIDED && dims.rank == 2 && order[0] == 1 && x->strided.offset == 0 &&
        same_dims(&dims, &x->inputs[0]->dims) && x->strided.strides[0] == 1 &&
        x->strided.strides[1] == dims.size[1])
        return x->inputs[0];
    return strided(import, x, dims, 0, strides);
}

static Dims broadcast_dims(Import *import, Dims a, Dims b) {
    Dims result = a.rank > b.rank ? a : b;
    for (int i = 1; i <= min_int(a.rank, b.rank); i++) {
        int64_t left = a.size[a.rank - i], right = b.size[b.rank - i];
        if (left != right && left != 1 && right != 1)
            NODE_FAIL(import, "tensors of %s and %s do not fit together", dims_text(import, &a),
                      dims_text(import, &b));
        result.size[result.rank - i] = left == 1 ? right : left;
    }
    return result;
}

Value *value_broadcast(Import *import, Value *x, Dims dims) {
    dims = broadcast_dims(import, x->dims, dims);
    if (same_dims(&dims, &x->dims))
        return x;
    int64_t strides[MAX_RANK] = {0};
    for (int i = 0; i < x->dims.rank; i++)
        strides[dims.rank - x->dims.rank + i] = x->dims.size[i] == 1 ? 0 : stride_of(x, i);
    return strided(import, x, dims, 0, strides);
}

Value *value_slice(Import *import, Value *x, int axis, int64_t first, int64_t count, int64_t step) {
    if (import->failed)
        return placeholder(import);
    int64_t length = x->dims.size[axis];
    step = count > 1 ? step : 1;
    double last = (double)first + (double)(count - 1) * (double)step;
    if (count && (first < 0 || first >= length || last < 0 || last >= (double)length))
        return value_fail(import, "a slice lies outside a tensor of %s",
                          dims_text(import, &x->dims));
    if (count == length && step == 1)
        return x;
    Dims dims = x->dims;
    dims.size[axis] = count;
    int64_t strides[MAX_RANK];
    for (int i = 0; i < dims.rank; i++)
        strides[i] = stride_of(x, i) * (i == axis ? step : 1);
    return strided(import, x, dims, count ? first * stride_of(x, axis) : 0, strides);
}

static Value *along(Import *import, ValueKind kind, Dims dims, Value *const *inputs, int count,
                    int axis) {
    Value *value = value_create(import, kind, dims, inputs, count);
    if (import->failed)
        return placeholder(import);
    value->axis.length = (kind == KIND_CONCAT ? dims : inputs[0]->dims).size[axis];
    value->axis.inner = stride_of(inputs[0], axis);
    value->axis.cached_row = -1;
    return value;
}

Value *value_concat(Import *import, Value *const *parts, int count, int axis) {
    if (count == 1)
        return parts[0];
    Dims dims = parts[0]->dims;
    int64_t length = 0;
    for (int i = 0; i < count; i++) {
        dims.size[axis] = parts[i]->dims.size[axis];
        if (!same_dims(&dims, &parts[i]->dims))
            return value_fail(import, "tensors of %s and %s cannot be joined along axis %d",
                              dims_text(import, &parts[0]->dims),
                              dims_text(import, &parts[i]->dims), axis);
        length += dims.size[axis];
    }
    dims.size[axis] = length;
    return along(import, KIND_CONCAT, dims, parts, count, axis);
}

Value *value_along_axis(Import *import, Value *vector, int axis, int rank) {
    if (vector->count == 1)
        return value_reshape(import, vector, (Dims){0});
    Dims dims = {.rank = rank};
    for (int i = 0; i < rank; i++)
        dims.size[i] = i == axis ? vector->count : 1;
    return value_reshape(import, vector, dims);
}

static Value *pointwise(Import *import, Function function, Value *const *operands, int count) {
    Dims dims = {0};
    for (int i = 0; i < count; i++)
        dims = broadcast_dims(import, dims, operands[i]->dims);
    Value *value = value_create(import, KIND_POINTWISE, dims, operands, count);
    if (value->is_quantised)
        return value_fail(import, "nn cannot do arithmetic on quantised integers; use the model "
                                  "from before it was quantised");
    if (import->failed)
        return placeholder(import);
    value->function = function;
    value->is_integer = function >= FUNCTION_TRUNCATE ||
                        operands[function == FUNCTION_WHERE ? count - 1 : 0]->is_integer;
    value->is_selective |= function >= FUNCTION_EQUAL && !value->is_constant;
    const Value *argument = value_affine_argument(value);
    value->is_layer_output = argument && argument->is_layer_output;
    value->is_rounded &= !value->is_layer_output;
    return value;
}

Value *value_apply(Import *import, Function function, Value *a, Value *b) {
    return pointwise(import, function, (Value *[]){a, b}, b ? 2 : 1);
}

Value *value_where(Import *import, Value *condition, Value *a, Value *b) {
    return pointwise(import, FUNCTION_WHERE, (Value *[]){condition, a, b}, 3);
}

Value *value_reduce(Import *import, Function function, Value *x, int axis) {
    Dims dims = x->dims;
    if (dims.size[axis] == 0)
        return value_fail(import, "an empty axis cannot be reduced");
    dims.size[axis] = 1;
    Value *value = along(import, KIND_REDUCE, dims, &x, 1, axis);
    value->function = function;
    value->is_selective |= function == FUNCTION_MAX && !value->is_constant;
    return value;
}

Value *value_softmax(Import *import, Value *x, int axis) {
    return along(import, KIND_SOFTMAX, x->dims, &x, 1, axis);
}

// The operands get equal ranks and equal leading axes.
static Value *matrix_product(Import *import, Value *a, Value *b) {
    Dims left = a->dims, right = b->dims;
    left.rank -= 2;
    right.rank -= 2;
    int64_t rows = left.size[left.rank], inner = left.size[left.rank + 1];
    int64_t columns = right.size[right.rank + 1];
    if (inner != right.size[right.rank])
        return value_fail(import, "matrices of %s and %s cannot be multiplied",
                          dims_text(import, &a->dims), dims_text(import, &b->dims));
    Dims dims = broadcast_dims(import, left, right);
    int64_t *matrix = dims.size + dims.rank;
    dims.rank += 2;
    matrix[0] = rows, matrix[1] = inner;
    a = value_broadcast(import, a, dims);
    matrix[0] = inner, matrix[1] = columns;
    b = value_broadcast(import, b, dims);
    matrix[0] = rows;
    return value_create(import, KIND_MATMUL, dims, (Value *[]){a, b}, 2);
}

Value *value_matmul(Import *import, Value *a, Value *b) {
    if (a->dims.rank == 0 || b->dims.rank == 0)
        return value_fail(import, "a scalar is no matrix");
    bool is_row = a->dims.rank == 1, is_column = b->dims.rank == 1;
    Value *product =
        matrix_product(import, is_row ? value_reshape(import, a, DIMS(1, a->count)) : a,
                       is_column ? value_reshape(import, b, DIMS(b->count, 1)) : b);
    if (import->failed)
        return placeholder(import);
    Dims dims = product->dims;
    if (is_row)
        dims.size[dims.rank - 2] = dims.size[dims.rank - 1];
    dims.rank -= is_row + is_column;
    return value_reshape(import, product, dims);
}

Value *value_affine_argument(const Value *value) {
    if (value->kind != KIND_POINTWISE || value->function > FUNCTION_DIV || value->is_constant)
        return NULL;
    bool constant_is_first = value->inputs[0]->is_constant;
    Value *x = value->inputs[constant_is_first];
    const Value *constant = value->inputs[!constant_is_first];
    if (!constant->is_constant || !same_dims(&x->dims, &value->dims) ||
        (constant_is_first && value->function == FUNCTION_DIV))
        return NULL;
    int axis = 1 - (value->dims.rank - constant->dims.rank);
    bool is_by_channel =
        axis >= 0 && axis < constant->dims.rank && constant->dims.size[axis] == constant->count;
    return constant->count == 1 || is_by_channel ? x : NULL;
}
