// Convolutions, pools and upsampling: their geometry and output shapes.
#include <math.h>

#include "onnx/import/operator.h"
#include "ops/layers.h"

static bool require_pictures(const Call *call, const Value *x) {
    if (x->dims.rank != 4 || x->count == 0 || x->is_constant)
        NODE_FAIL(call->import, "nn needs an input of N x C x H x W that comes from the picture");
    return !call->import->failed;
}

static void read_pairs(const Call *call, const char *name, int64_t *first, int64_t *second,
                       int64_t least) {
    Integers list = integers_of(call, name, -1);
    if (list.is_given && list.count != (second ? 4 : 2))
        NODE_FAIL(call->import, "%s has %d numbers, which does not suit pictures", name,
                  list.count);
    for (int i = 0; i < list.count && !call->import->failed; i++) {
        if (list.at[i] < least || list.at[i] > MAX_WINDOW)
            NODE_FAIL(call->import, "%s must be from %d to %d", name, (int)least, MAX_WINDOW);
        else if (i < 2)
            first[i] = list.at[i];
        else if (second)
            second[i - 2] = list.at[i];
    }
}

static int64_t window_reach(const Geometry *geometry, int axis) {
    return (geometry->size[axis] - 1) * geometry->dilation[axis] + 1;
}

// `weights` is NULL for a pool.
static Geometry geometry_of(const Call *call, const Value *weights) {
    Geometry geometry = {
        {1, 1}, {1, 1}, {1, 1}, .groups = integer_attribute(call->node, "group", 1)};
    read_pairs(call, "kernel_shape", geometry.size, NULL, 1);
    read_pairs(call, "strides", geometry.stride, NULL, 1);
    read_pairs(call, "dilations", geometry.dilation, NULL, 1);
    read_pairs(call, "pads", geometry.before, geometry.after, 0);
    bool upper = text_attribute_is(call->node, "auto_pad", "", "SAME_UPPER");
    bool lower = text_attribute_is(call->node, "auto_pad", "", "SAME_LOWER");
    for (int axis = 0; axis < 2; axis++) {
        if (weights)
            geometry.size[axis] = weights->dims.size[2 + axis];
        if (!upper && !lower)
            continue;
        int64_t total = window_reach(&geometry, axis) - 1 -
                        (call->in[0]->dims.size[2 + axis] - 1) % geometry.stride[axis];
        total = total < 0 ? 0 : total;
        geometry.before[axis] = upper ? total / 2 : total - total / 2;
        geometry.after[axis] = total - geometry.before[axis];
    }
    return geometry;
}

static Value *windowed(const Call *call, ValueKind kind, Value *x, Value *weights,
                       Geometry geometry) {
    Dims dims = x->dims;
    if (weights)
        dims.size[1] = weights->dims.size[0];
    bool rounds_up = integer_attribute(call->node, "ceil_mode", 0);
    for (int axis = 0; axis < 2; axis++) {
        int64_t extent = dims.size[2 + axis] + geometry.before[axis],
                stride = geometry.stride[axis];
        int64_t room = extent + geometry.after[axis] - window_reach(&geometry, axis);
        if (room < 0)
            return value_fail(call->import, "the window is larger than the input, %s",
                              dims_text(call->import, &x->dims));
        int64_t steps = room / stride;
        dims.size[2 + axis] =
            steps + 1 + (rounds_up && room % stride && (steps + 1) * stride < extent);
    }
    Value *value = value_create(call->import, kind, dims, (Value *[]){x, weights}, weights ? 2 : 1);
    if (!call->import->failed)
        value->geometry = geometry;
    return value;
}

static Value *with_bias(const Call *call, Value *x) {
    if (!call->in[2])
        return x;
    return value_apply(call->import, FUNCTION_ADD, x,
                       value_along_axis(call->import, call->in[2], 1, 4));
}

static bool require_filters(const Call *call) {
    const Value *weights = call->in[1];
    if (weights->dims.rank != 4 || weights->count == 0 || weights->dims.size[2] > MAX_WINDOW ||
        weights->dims.size[3] > MAX_WINDOW)
        NODE_FAIL(call->import, "nn needs two-dimensional filters of up to %d a side", MAX_WINDOW);
    return require_pictures(call, call->in[0]) && require_constant(call, weights);
}

// A head takes the mean of its distribution bins with a convolution, which is no layer.
static bool averages_bins(const Call *call, const Geometry *geometry) {
    const Value *weights = call->in[1];
    return weights->count == call->in[0]->dims.size[1] && weights->dims.size[1] == weights->count &&
           geometry->stride[0] * geometry->stride[1] == 1 &&
           geometry->before[0] + geometry->before[1] + geometry->after[0] + geometry->after[1] ==
               0 &&
           element_source(call->import, (ValueElement){call->in[0], 0}).value->kind == KIND_SOFTMAX;
}

static Value *convolution(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0], *weights = call->in[1];
    if (!require_filters(call))
        return x;
    Geometry geometry = geometry_of(call, weights);
    const int64_t *in = x->dims.size;
    if (geometry.groups < 1 || in[1] % geometry.groups || weights->dims.size[0] % geometry.groups ||
        in[1] / geometry.groups != weights->dims.size[1])
        return value_fail(import, "filters of %s in %lld groups do not fit an input of %s",
                          dims_text(import, &weights->dims), (long long)geometry.groups,
                          dims_text(import, &x->dims));
    if (averages_bins(call, &geometry)) {
        Value *means = value_matmul(import, value_reshape(import, weights, DIMS(1, in[1])),
                                    value_reshape(import, x, DIMS(in[0], in[1], in[2] * in[3])));
        return with_bias(call, value_reshape(import, means, DIMS(in[0], 1, in[2], in[3])));
    }
    for (; x->kind == KIND_PAD; x = x->inputs[0]) {
        for (int axis = 0; axis < 2; axis++) {
            geometry.before[axis] += x->geometry.before[axis];
            geometry.after[axis] += x->geometry.after[axis];
        }
    }
    return with_bias(call, windowed(call, KIND_CONVOLUTION, x, weights, geometry));
}

static bool is_pair(const int64_t pair[2], int64_t number) {
    return pair[0] == number && pair[1] == number;
}

static Value *deconvolution(const Call *call) {
    Value *x = call->in[0], *weights = call->in[1];
    if (!require_filters(call))
        return x;
    Geometry g = geometry_of(call, weights);
    int64_t extra[2] = {0};
    read_pairs(call, "output_padding", extra, NULL, 0);
    if (g.groups != 1 || weights->dims.size[0] != x->dims.size[1] || !is_pair(g.size, g.size[0]) ||
        !is_pair(g.stride, g.stride[0]) || !is_pair(g.dilation, 1) || !is_pair(extra, 0) ||
        !is_pair(g.before, g.before[0]) || !is_pair(g.after, g.before[0]) ||
        attribute_named(call->node, "output_shape") ||
        !text_attribute_is(call->node, "auto_pad", "NOTSET", "NOTSET"))
        return value_fail(call->import, "nn's transposed convolution is square, with equal padding "
                                        "and no groups, dilation or output padding");
    Dims dims = x->dims;
    dims.size[1] = weights->dims.size[1];
    for (int axis = 2; axis < 4; axis++)
        dims.size[axis] = (dims.size[axis] - 1) * g.stride[0] + g.size[0] - 2 * g.before[0];
    Value *value = value_create(call->import, KIND_DECONVOLUTION, dims, call->in, 2);
    if (!call->import->failed)
        value->geometry = g;
    return with_bias(call, value);
}

static Value *global_average(const Call *call) {
    const int64_t *in = call->in[0]->dims.size;
    require_pictures(call, call->in[0]);
    return value_create(call->import, KIND_GLOBAL_AVERAGE, DIMS(in[0], in[1], 1, 1), call->in, 1);
}

static Value *pool(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0];
    if (!require_pictures(call, x))
        return x;
    Geometry g = geometry_of(call, NULL);
    bool is_padded = !is_pair(g.before, 0) || !is_pair(g.after, 0);
    if (call->variant == KIND_AVERAGE_POOL && !is_padded && is_pair(g.dilation, 1) &&
        g.size[0] == x->dims.size[2] && g.size[1] == x->dims.size[3])
        return global_average(call);
    if (call->variant == KIND_MAX_POOL || !is_padded ||
        !integer_attribute(call->node, "count_include_pad", 0))
        return windowed(call, call->variant, x, NULL, g);
    if (integer_attribute(call->node, "ceil_mode", 0))
        return value_fail(import,
                          "nn has no average pool with both count_include_pad and ceil_mode");
    // A mean that counts the padding is a convolution.
    g.groups = x->dims.size[1];
    Value *weight = value_scalar(import, 1 / (double)(g.size[0] * g.size[1]));
    return windowed(call, KIND_CONVOLUTION, x,
                    value_broadcast(import, weight, DIMS(g.groups, 1, g.size[0], g.size[1])), g);
}

static Value *pad(const Call *call) {
    Value *x = call->in[0];
    Integers pads = integers_of(call, "pads", 1);
    int64_t total = 0;
    for (int i = 0; i < pads.count; i++)
        total += llabs(pads.at[i]);
    if (total == 0)
        return x;
    double fill = call->in[2] && call->in[2]->count ? number_of(call, call->in[2])
                                                    : real_attribute(call->node, "value", 0);
    Geometry geometry = {0};
    Dims dims = x->dims;
    for (int axis = 0; pads.count == 8 && axis < 2; axis++) {
        geometry.before[axis] = pads.at[2 + axis];
        geometry.after[axis] = pads.at[6 + axis];
        dims.size[2 + axis] += pads.at[2 + axis] + pads.at[6 + axis];
        total -= total <= MAX_WINDOW ? pads.at[2 + axis] + pads.at[6 + axis] : 0;
    }
    if (!require_pictures(call, x) || total || fill != 0 || call->in[3] ||
        !text_attribute_is(call->node, "mode", "constant", "constant"))
        return value_fail(call->import, "nn pads only rows and columns, with zeros");
    Value *value = value_create(call->import, KIND_PAD, dims, &x, 1);
    if (!call->import->failed)
        value->geometry = geometry;
    return value;
}

// Whether each of the first `factor` output pixels takes the first input pixel.
static bool repeats_pixels(const Call *call, int factor) {
    const OnnxNode *node = call->node;
    if (!text_attribute_is(node, "mode", "nearest", "nearest"))
        return false;
    if (call->import->opset < 11 || node_is(node, "Upsample"))
        return true;
    const char *mapping = "coordinate_transformation_mode", *rounding = "nearest_mode";
    bool floors = text_attribute_is(node, rounding, "", "floor");
    if (text_attribute_is(node, mapping, "", "asymmetric"))
        return floors || (factor == 2 && text_attribute_is(node, rounding, "round_prefer_floor",
                                                           "round_prefer_floor"));
    if (text_attribute_is(node, mapping, "", "tf_half_pixel_for_nn"))
        return floors;
    return !floors && !text_attribute_is(node, rounding, "", "ceil") &&
           !text_attribute_is(node, mapping, "", "align_corners") &&
           !text_attribute_is(node, mapping, "", "tf_crop_and_resize");
}

static Value *resize(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0], *sizes = call->in[3] && call->in[3]->count ? call->in[3] : NULL;
    Value *given = sizes ? sizes : call->in[call->input_count == 2 ? 1 : 2];
    Integers axes = integers_of(call, "axes", -1);
    if (!require_pictures(call, x) || !given || !require_constant(call, given) ||
        given->count != (axes.is_given ? axes.count : 4))
        return value_fail(import, "it needs a constant scale or size for each axis");
    double factors[] = {1, 1, 1, 1};
    for (int i = 0; i < given->count; i++) {
        int axis = axis_of(call, axes.is_given ? axes.at[i] : i, 4);
        factors[axis] = value_evaluate(import, given, i) / (sizes ? (double)x->dims.size[axis] : 1);
    }
    double factor = factors[2];
    if (factors[0] != 1 || factors[1] != 1 || factors[3] != factor || factor != floor(factor) ||
        factor < 1 || factor > MAX_WINDOW || (factor > 1 && !repeats_pixels(call, (int)factor)))
        return value_fail(import, "nn resizes only by repeating each pixel a whole number of times "
                                  "(nearest); see docs/onnx.md for the models that nn runs");
    if (factor == 1)
        return x;
    Dims dims = x->dims;
    dims.size[2] *= (int64_t)factor;
    dims.size[3] *= (int64_t)factor;
    return value_create(import, KIND_UPSAMPLE, dims, &x, 1);
}

const Operator layer_operators[] = {
    {"AveragePool", 1, pool, KIND_AVERAGE_POOL},
    {"Conv", 2, convolution, 0},
    {"ConvTranspose", 2, deconvolution, 0},
    {"GlobalAveragePool", 1, global_average, 0},
    {"MaxPool", 1, pool, KIND_MAX_POOL},
    {"Pad", 1, pad, 0},
    {"Resize", 1, resize, 0},
    {"Upsample", 2, resize, 0},
    {0},
};
