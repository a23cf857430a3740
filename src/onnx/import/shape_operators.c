// Constants, shapes, and the operators that only rearrange elements.
#include <math.h>

#include "onnx/import/file.h"
#include "onnx/import/operator.h"

enum { MAX_RANGE_LENGTH = 1 << 20, MAX_SCATTER_ELEMENTS = 1 << 26 };

static Value *constant(const Call *call) {
    Import *import = call->import;
    const Onnx__AttributeProto *held = call->node->n_attribute ? call->node->attribute[0] : NULL;
    if (held && held->t)
        return onnx_file_tensor(import, held->t);
    if (attribute_named(call->node, "value_float") && held)
        return value_scalar(import, held->f);
    if (attribute_named(call->node, "value_int") && held)
        return value_integers(import, &held->i, (Dims){0});
    if (attribute_named(call->node, "value_ints") && held)
        return value_stored(import, ONNX_TYPE(INT64), held->ints, DIMS((int64_t)held->n_ints));
    if (attribute_named(call->node, "value_floats") && held)
        return value_stored(import, ONNX_TYPE(FLOAT), held->floats, DIMS((int64_t)held->n_floats));
    return value_fail(import, "nn reads only constants that are dense tensors of numbers");
}

static Value *constant_of_shape(const Call *call) {
    const Onnx__AttributeProto *held = attribute_named(call->node, "value");
    Value *number =
        held && held->t ? onnx_file_tensor(call->import, held->t) : value_scalar(call->import, 0);
    return value_broadcast(call->import, value_reshape(call->import, number, (Dims){0}),
                           dims_of(call, integers_of(call, NULL, 0)));
}

// As Python holds the end of a slice.
static int64_t clamped_index(int64_t index, int64_t length, int64_t low, int64_t high) {
    index += index < 0 ? length : 0;
    return index > high ? high : index < low ? low : index;
}

static Value *shape(const Call *call) {
    const Dims *dims = &call->in[0]->dims;
    int rank = dims->rank;
    int64_t first = clamped_index(integer_attribute(call->node, "start", 0), rank, 0, rank);
    int64_t end = clamped_index(integer_attribute(call->node, "end", rank), rank, first, rank);
    return value_integers(call->import, dims->size + first, DIMS(end - first));
}

static Value *size(const Call *call) {
    return value_integers(call->import, &call->in[0]->count, (Dims){0});
}

static Value *range(const Call *call) {
    double first = number_of(call, call->in[0]), step = number_of(call, call->in[2]);
    double count = fmax(ceil((number_of(call, call->in[1]) - first) / step), 0);
    if (!(count <= MAX_RANGE_LENGTH))
        return value_fail(call->import, "it is over the limit of %d numbers", MAX_RANGE_LENGTH);
    double *numbers = import_allocate(call->import, (size_t)count, sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = first + i * step;
    Value *value = value_stored(call->import, ONNX_TYPE(DOUBLE), numbers, DIMS((int64_t)count));
    value->is_integer = call->in[0]->is_integer;
    return value;
}

static Value *running_sum(const Call *call) {
    Value *x = call->in[0];
    if (!require_constant(call, x) || x->dims.rank != 1 || x->count > MAX_RANGE_LENGTH ||
        integer_attribute(call->node, "exclusive", 0) ||
        integer_attribute(call->node, "reverse", 0))
        return value_fail(call->import, "nn takes only the plain running sum of a constant vector");
    double *sums = import_allocate(call->import, (size_t)x->count, sizeof *sums);
    for (int i = 0; i < x->count; i++)
        sums[i] = value_evaluate(call->import, x, i) + (i ? sums[i - 1] : 0);
    Value *value = value_stored(call->import, ONNX_TYPE(DOUBLE), sums, x->dims);
    value->is_integer = x->is_integer;
    return value;
}

static Value *identity(const Call *call) {
    return call->in[0];
}

static Value *reshape(const Call *call) {
    Value *x = call->in[0];
    Dims dims = dims_of(call, integers_of(call, NULL, 1));
    bool keeps_zeros = integer_attribute(call->node, "allowzero", 0);
    int inferred = -1;
    double known = 1;
    for (int i = 0; i < dims.rank; i++) {
        if (dims.size[i] == 0 && !keeps_zeros && i < x->dims.rank)
            dims.size[i] = x->dims.size[i];
        if (dims.size[i] == -1)
            inferred = i;
        else
            known *= (double)dims.size[i];
    }
    if (inferred >= 0 && known > 0)
        dims.size[inferred] = (int64_t)((double)x->count / known);
    return value_reshape(call->import, x, dims);
}

static Value *flatten(const Call *call) {
    Value *x = call->in[0];
    int rank = x->dims.rank;
    int axis = (int)clamped_index(integer_attribute(call->node, "axis", 1), rank, 0, rank);
    return value_reshape(call->import, x,
                         DIMS(dims_product(&x->dims, 0, axis), dims_product(&x->dims, axis, rank)));
}

static Value *squeeze(const Call *call) {
    Value *x = call->in[0];
    Integers axes = integers_of(call, "axes", 1);
    unsigned mask = axis_mask(call, axes, x->dims.rank);
    Dims dims = {0};
    for (int i = 0; i < x->dims.rank; i++)
        if (axes.count ? !(mask >> i & 1) : x->dims.size[i] != 1)
            dims.size[dims.rank++] = x->dims.size[i];
    return value_reshape(call->import, x, dims);
}

static Value *unsqueeze(const Call *call) {
    Value *x = call->in[0];
    Integers axes = integers_of(call, "axes", 1);
    Dims dims = {.rank = x->dims.rank + axes.count};
    if (dims.rank > MAX_RANK)
        return value_fail(call->import, "a tensor is over the limit of %d axes", MAX_RANK);
    unsigned mask = axis_mask(call, axes, dims.rank);
    for (int i = 0, from = 0; i < dims.rank; i++)
        dims.size[i] = mask >> i & 1 || from == x->dims.rank ? 1 : x->dims.size[from++];
    return value_reshape(call->import, x, dims);
}

static Value *transpose(const Call *call) {
    int rank = call->in[0]->dims.rank;
    Integers given = integers_of(call, "perm", -1);
    if (given.is_given && given.count != rank)
        return value_fail(call->import, "perm has %d axes, and the input %d", given.count, rank);
    int64_t reversed[MAX_RANK];
    for (int i = 0; i < rank; i++)
        reversed[i] = rank - 1 - i;
    return value_transpose(call->import, call->in[0], given.is_given ? given.at : reversed);
}

static Value *expand(const Call *call) {
    return value_broadcast(call->import, call->in[0], dims_of(call, integers_of(call, NULL, 1)));
}

static Value *tile(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0];
    Integers repeats = integers_of(call, NULL, 1);
    if (repeats.count != x->dims.rank)
        return value_fail(import, "there must be a number of repeats for each axis");
    for (int axis = 0; axis < repeats.count; axis++) {
        Dims dims = x->dims;
        int64_t outer = dims_product(&dims, 0, axis), block = dims_product(&dims, axis, dims.rank);
        x = value_reshape(import, x, DIMS(outer, 1, block));
        x = value_broadcast(import, x, DIMS(outer, repeats.at[axis], block));
        if (import->failed)
            break;
        dims.size[axis] = x->count ? dims.size[axis] * repeats.at[axis] : 0;
        x = value_reshape(import, x, dims);
    }
    return x;
}

static Value *slice(const Call *call) {
    Value *x = call->in[0];
    Integers starts = integers_of(call, "starts", 1), ends = integers_of(call, "ends", 2);
    Integers axes = integers_of(call, "axes", 3), steps = integers_of(call, NULL, 4);
    if (ends.count != starts.count || (axes.is_given && axes.count != starts.count) ||
        (steps.is_given && steps.count != starts.count))
        return value_fail(call->import, "its starts, ends, axes and steps differ in length");
    for (int i = 0; i < starts.count; i++) {
        int axis = axis_of(call, axes.is_given ? axes.at[i] : i, x->dims.rank);
        int64_t length = x->dims.size[axis], step = steps.is_given ? steps.at[i] : 1;
        if (step == 0)
            return value_fail(call->import, "a step is 0");
        int64_t last = step > 0 ? length : length - 1;
        int64_t first = clamped_index(starts.at[i], length, 0, last);
        int64_t end = clamped_index(ends.at[i], length, step > 0 ? 0 : -1, last);
        int64_t count = (int64_t)fmax(ceil((double)(end - first) / (double)step), 0);
        x = value_slice(call->import, x, axis, first, count, step);
    }
    return x;
}

static Value *split(const Call *call) {
    Value *x = call->in[0];
    int axis = axis_of(call, integer_attribute(call->node, "axis", 0), x->dims.rank);
    int64_t parts = (int64_t)call->node->n_output, length = x->dims.size[axis], first = 0;
    Integers sizes = integers_of(call, "split", 1);
    if (sizes.is_given && sizes.count != parts)
        return value_fail(call->import, "it has %d sizes for %d outputs", sizes.count, (int)parts);
    for (int i = 0; i < parts; i++) {
        int64_t count = sizes.is_given ? sizes.at[i] : (length + parts - 1) / parts;
        if (!sizes.is_given && count > length - first)
            count = length - first;
        call->out[i] = value_slice(call->import, x, axis, first, count, 1);
        first += count;
    }
    return call->out[0];
}

static Value *concat(const Call *call) {
    int axis = axis_of(call, integer_attribute(call->node, "axis", 0), call->in[0]->dims.rank);
    return value_concat(call->import, call->in, call->input_count, axis);
}

static Value *gather(const Call *call) {
    Value *x = call->in[0], *indices = call->in[1];
    int axis = axis_of(call, integer_attribute(call->node, "axis", 0), x->dims.rank);
    if (!require_constant(call, indices) || x->dims.size[axis] == 0 ||
        x->dims.rank - 1 + indices->dims.rank > MAX_RANK)
        return value_fail(call->import, "the axis is empty, or the result has too many axes");
    Dims dims = {0};
    for (int i = 0; i < x->dims.rank; i++) {
        if (i != axis)
            dims.size[dims.rank++] = x->dims.size[i];
        for (int j = 0; i == axis && j < indices->dims.rank; j++)
            dims.size[dims.rank++] = indices->dims.size[j];
    }
    Value *value = value_create(call->import, KIND_GATHER, dims, call->in, 2);
    if (!call->import->failed) {
        value->axis.length = x->dims.size[axis];
        value->axis.inner = dims_product(&x->dims, axis + 1, x->dims.rank);
    }
    return value;
}

// The first element that one row of ScatterND's indices points to, or -1.
static int64_t scatter_target(const Call *call, int64_t row, int depth) {
    const Dims *dims = &call->in[0]->dims;
    int64_t target = 0;
    for (int axis = 0; axis < depth; axis++) {
        double index = value_evaluate(call->import, call->in[1], row * depth + axis);
        index += index < 0 ? (double)dims->size[axis] : 0;
        if (!(index >= 0 && index < (double)dims->size[axis]))
            return -1;
        target = target * dims->size[axis] + (int64_t)index;
    }
    return target * dims_product(dims, depth, dims->rank);
}

// An assignment to part of a tensor, as older YOLOv5 heads and YOLOX's decoding have.
static Value *scatter(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0], *indices = call->in[1], *updates = call->in[2];
    int64_t depth = indices->dims.rank ? indices->dims.size[indices->dims.rank - 1] : 0;
    if (!require_constant(call, indices) || depth < 1 || depth > x->dims.rank ||
        x->count > MAX_SCATTER_ELEMENTS || updates->count > x->count ||
        !text_attribute_is(call->node, "reduction", "none", "none"))
        return value_fail(import, "nn takes only a plain assignment of up to 2^26 elements");
    int64_t block = dims_product(&x->dims, (int)depth, x->dims.rank), rows = indices->count / depth;
    if ((double)rows * (double)block != (double)updates->count)
        return value_fail(import, "the updates do not fit the indices");
    int32_t *sources = import_try_allocate(import, (size_t)x->count, sizeof *sources);
    for (int64_t row = 0; row < rows && import_spend(import, block); row++) {
        int64_t target = scatter_target(call, row, (int)depth);
        if (target < 0)
            return value_fail(import, "an index is out of range");
        for (int64_t i = 0; i < block; i++)
            sources[target + i] = (int32_t)(row * block + i + 1);
    }
    Value *value = value_create(import, KIND_SCATTER, x->dims, (Value *[]){x, updates}, 2);
    if (!import->failed)
        value->scattered = sources;
    return value;
}

static Value *space_to_depth(const Call *call) {
    Import *import = call->import;
    const int64_t *in = call->in[0]->dims.size;
    int64_t side = integer_attribute(call->node, "blocksize", 0);
    if (call->in[0]->dims.rank != 4 || side < 1 || side > in[2] || side > in[3])
        return value_fail(import, "the block does not fit the input");
    int64_t height = in[2] / side, width = in[3] / side;
    Value *x = value_reshape(import, call->in[0], DIMS(in[0], in[1], height, side, width, side));
    x = value_transpose(import, x, (int64_t[]){0, 3, 5, 1, 2, 4});
    return value_reshape(import, x, DIMS(in[0], in[1] * side * side, height, width));
}

const Operator shape_operators[] = {
    {"Concat", ALL_INPUTS, concat, 0},
    {"Constant", 0, constant, 0},
    {"ConstantOfShape", 1, constant_of_shape, 0},
    {"CumSum", 2, running_sum, 0},
    {"Dropout", 1, identity, 0},
    {"Expand", 2, expand, 0},
    {"Flatten", 1, flatten, 0},
    {"Gather", 2, gather, 0},
    {"Identity", 1, identity, 0},
    {"Range", 3, range, 0},
    {"Reshape", 2, reshape, 0},
    {"ScatterND", 3, scatter, 0},
    {"Shape", 1, shape, 0},
    {"Size", 1, size, 0},
    {"Slice", 1, slice, 0},
    {"SpaceToDepth", 1, space_to_depth, 0},
    {"Split", 1, split, 0},
    {"Squeeze", 1, squeeze, 0},
    {"Tile", 2, tile, 0},
    {"Transpose", 1, transpose, 0},
    {"Unsqueeze", 1, unsqueeze, 0},
    {0},
};
