// Quantised models are imported dequantised: weights keep their rounding, and an activation is held
// as the real number that it stands for. Its range is kept, for --precision int8.
#include <float.h>
#include <math.h>
#include <string.h>

#include "onnx/import/operator.h"

// The same numbers, as a value of their own whose flags may differ.
static Value *alias(Import *import, Value *x) {
    return value_create(import, KIND_RESHAPE, x->dims, &x, 1);
}

static Value *real(Import *import, Value *x) {
    x = alias(import, x);
    x->is_integer = false;
    return x;
}

static void integer_range(const Call *call, Value *zero, double *low, double *high) {
    int64_t type = integer_attribute(call->node, "output_dtype", ONNX_TYPE(UINT8));
    const Value *stored =
        zero && zero->count ? element_source(call->import, (ValueElement){zero, 0}).value : NULL;
    if (stored && stored->kind == KIND_STORED)
        type = stored->stored.type;
    double span = type == ONNX_TYPE(INT16) || type == ONNX_TYPE(UINT16) ? 65536 : 256;
    *low = type == ONNX_TYPE(INT8) || type == ONNX_TYPE(INT16) ? -span / 2 : 0;
    *high = *low + span - 1;
}

static bool is_number(const Value *value) {
    return value && value->is_constant && value->count == 1;
}

static Value *dequantised_activation(const Call *call, Value *x, Value *scale, Value *zero) {
    if (!x->is_quantised)
        return x;
    bool is_just_quantised = x->kind == KIND_RESHAPE && !x->inputs[0]->is_quantised &&
                             same_dims(&x->dims, &x->inputs[0]->dims);
    x = is_just_quantised ? x->inputs[0] : alias(call->import, x);
    x->is_quantised = false;
    if (is_number(scale) && (!zero || is_number(zero))) {
        double low, high, step = number_of(call, scale), origin = zero ? number_of(call, zero) : 0;
        integer_range(call, zero, &low, &high);
        if (high - low == 255 && origin >= low && origin <= high && step > 0 &&
            step < FLT_MAX / 512)
            x->int8_range =
                (Interval){(float)((low - origin) * step), (float)((high - origin) * step)};
    }
    return x;
}

// `scale` and `zero` may be NULL.
static Value *dequantised(const Call *call, Value *x, Value *scale, Value *zero, int64_t axis) {
    Import *import = call->import;
    if (!x->is_constant)
        return dequantised_activation(call, x, scale, zero);
    int rank = x->dims.rank;
    bool is_by_axis = (scale && scale->count > 1) || (zero && zero->count > 1);
    int along = is_by_axis ? axis_of(call, axis, rank) : 0;
    x = real(import, x);
    if (zero)
        x = value_apply(import, FUNCTION_SUB, x, value_along_axis(import, zero, along, rank));
    if (scale)
        x = value_apply(import, FUNCTION_MUL, x, value_along_axis(import, scale, along, rank));
    x->is_rounded = true;
    return x;
}

// Quantisers drop a ReLU or ReLU6 and let the range start at 0 instead, so that much is kept.
static Value *saturated(const Call *call, Value *x, Value *scale, Value *zero) {
    Import *import = call->import;
    bool may_be_negative = x->kind == KIND_CONVOLUTION ||
                           (x->kind == KIND_MATMUL && x->inputs[1]->is_constant) ||
                           (x->kind == KIND_POINTWISE && x->function == FUNCTION_ADD);
    if (!may_be_negative || scale->count != 1)
        return x;
    double low, high;
    integer_range(call, zero, &low, &high);
    if ((zero ? number_of(call, zero) : 0) != low)
        return x;
    bool ends_at_six = fabs((high - low) * number_of(call, scale) - 6) < 1e-3;
    return value_apply(import, FUNCTION_SATURATE, x,
                       value_scalar(import, ends_at_six ? 6 : INFINITY));
}

static Value *quantised(const Call *call, Value *x, Value *scale, Value *zero) {
    Import *import = call->import;
    if (!require_constant(call, scale) || !require_constant(call, zero))
        return x;
    if (!x->is_constant) {
        x = alias(import, saturated(call, x, scale, zero));
        x->is_quantised = true;
        return x;
    }
    int rank = x->dims.rank;
    int axis = scale->count > 1 ? axis_of(call, integer_attribute(call->node, "axis", 1), rank) : 0;
    double low, high;
    integer_range(call, zero, &low, &high);
    x = value_apply(import, FUNCTION_DIV, x, value_along_axis(import, scale, axis, rank));
    x = value_apply(import, FUNCTION_ROUND, x, NULL);
    if (zero)
        x = value_apply(import, FUNCTION_ADD, x, value_along_axis(import, zero, axis, rank));
    x = value_apply(import, FUNCTION_MAX, x, value_scalar(import, low));
    return value_apply(import, FUNCTION_MIN, x, value_scalar(import, high));
}

static Value *quantize(const Call *call) {
    return quantised(call, call->in[0], call->in[1], call->in[2]);
}

static Value *dequantize(const Call *call) {
    if (integer_attribute(call->node, "block_size", 0))
        return value_fail(call->import, "nn reads no weights that are quantised in blocks; "
                                        "quantise by tensor or by channel");
    return dequantised(call, call->in[0], call->in[1], call->in[2],
                       integer_attribute(call->node, "axis", 1));
}

// A scale of 1 and a zero point of 0 leave the activation as it is.
static Value *quantize_dynamically(const Call *call) {
    for (size_t i = 1; i < call->node->n_output; i++)
        call->out[i] = value_scalar(call->import, i == 1);
    return call->in[0];
}

// Translates the node as the float operator `type`, with other inputs.
static Value *as_float(const Call *call, const char *type, Value *const *inputs, int count) {
    const Operator *plain = operator_named(type);
    Call other = *call;
    other.in = import_allocate(call->import, (size_t)count + MIN_CALL_INPUTS, sizeof(Value *));
    memcpy(other.in, inputs, sizeof(Value *) * count);
    other.input_count = count;
    other.variant = plain->variant;
    return call->import->failed ? inputs[0] : plain->translate(&other);
}

static Value *integer_product(const Call *call) {
    bool is_convolution = node_is(call->node, "ConvInteger");
    if (call->in[0]->is_quantised || call->in[1]->is_quantised)
        return value_fail(call->import, "nn takes this only after DynamicQuantizeLinear; quantise "
                                        "the model in the QDQ format");
    Value *inputs[] = {dequantised(call, call->in[0], NULL, call->in[2], 0),
                       dequantised(call, call->in[1], NULL, call->in[3], is_convolution ? 0 : -1)};
    return as_float(call, is_convolution ? "Conv" : "MatMul", inputs, 2);
}

// The operators below take each operand as three inputs: integers, a scale and a zero point.
static Value *operand_at(const Call *call, int first, int64_t axis) {
    if (!call->in[first] || !call->in[first + 1])
        return value_fail(call->import, "input %d or its scale is missing", first);
    return dequantised(call, call->in[first], call->in[first + 1], call->in[first + 2], axis);
}

static Value *result_at(const Call *call, Value *x, int first) {
    return call->in[first] ? quantised(call, x, call->in[first], call->in[first + 1]) : x;
}

static Value *bias_at(const Call *call, int input) {
    if (!call->in[input] || call->import->failed)
        return NULL;
    Value *scale = value_apply(call->import, FUNCTION_MUL, call->in[1], call->in[4]);
    return dequantised(call, call->in[input], scale, NULL, -1);
}

static Value *linear_convolution(const Call *call) {
    Value *inputs[] = {operand_at(call, 0, 1), operand_at(call, 3, 0), NULL};
    inputs[2] = bias_at(call, 8);
    return result_at(call, as_float(call, "Conv", inputs, 3), 6);
}

static Value *linear_gemm(const Call *call) {
    int64_t axis = !integer_attribute(call->node, "transB", 0);
    Value *inputs[] = {operand_at(call, 0, 0), operand_at(call, 3, axis), NULL};
    inputs[2] = bias_at(call, 6);
    if (real_attribute(call->node, "alpha", 1) != 1)
        return value_fail(call->import, "nn takes only alpha=1");
    return result_at(call, as_float(call, "Gemm", inputs, 3), 7);
}

// QLinearAdd and its like, which are named after the float operator. The variant counts operands.
static Value *linear_operator(const Call *call) {
    if (integer_attribute(call->node, "channels_last", 0))
        return value_fail(call->import, "nn takes only channels_last=0");
    Value *inputs[2] = {0};
    for (int i = 0; i < call->variant; i++)
        inputs[i] = operand_at(call, 3 * i, -1);
    const char *type = call->node->op_type + strlen("QLinear");
    return result_at(call, as_float(call, type, inputs, call->variant), 3 * call->variant);
}

static Value *linear_concat(const Call *call) {
    int count = (call->input_count - 2) / 3;
    if (count < 1)
        return value_fail(call->import, "it has nothing to join");
    Value **parts = import_allocate(call->import, (size_t)count, sizeof(Value *));
    for (int i = 0; i < count; i++)
        parts[i] = operand_at(call, 2 + 3 * i, 0);
    return result_at(call, as_float(call, "Concat", parts, count), 0);
}

const Operator quantised_operators[] = {
    {"ConvInteger", 2, integer_product, 0},
    {"DequantizeLinear", 2, dequantize, 0},
    {"DynamicQuantizeLinear", 1, quantize_dynamically, 0},
    {"MatMulInteger", 2, integer_product, 0},
    {"QGemm", 5, linear_gemm, 0},
    {"QLinearAdd", 2, linear_operator, 2},
    {"QLinearAveragePool", 2, linear_operator, 1},
    {"QLinearConcat", 1, linear_concat, 0},
    {"QLinearConv", 8, linear_convolution, 0},
    {"QLinearGlobalAveragePool", 2, linear_operator, 1},
    {"QLinearLeakyRelu", 2, linear_operator, 1},
    {"QLinearMatMul", 8, linear_operator, 2},
    {"QLinearMul", 2, linear_operator, 2},
    {"QLinearSigmoid", 2, linear_operator, 1},
    {"QLinearSoftmax", 2, linear_operator, 1},
    {"QuantizeLinear", 2, quantize, 0},
    {0},
};
