// Arithmetic. Operators that others can spell are written out in those, so that later stages see
// one form.
#include <math.h>

#include "onnx/import/operator.h"

static Value *with(const Call *call, Function function, Value *x, double number) {
    return value_apply(call->import, function, x, value_scalar(call->import, number));
}

static Value *unary(const Call *call) {
    return value_apply(call->import, call->variant, call->in[0], NULL);
}

static Value *variadic(const Call *call) {
    Value *result = call->in[0];
    for (int i = 1; i < call->input_count; i++)
        result = value_apply(call->import, call->variant, result, call->in[i]);
    return result;
}

static Value *binary(const Call *call) {
    return value_apply(call->import, call->variant, call->in[0], call->in[1]);
}

static bool is_function(const Value *value, ValueKind kind, Function function) {
    return value->kind == kind && value->function == function;
}

// A softmax written by hand, exp(x - max x) / sum exp(x - max x), becomes one.
static Value *divide(const Call *call) {
    Value *powers = call->in[0], *sum = call->in[1];
    if (!is_function(powers, KIND_POINTWISE, FUNCTION_EXP) ||
        !is_function(sum, KIND_REDUCE, FUNCTION_ADD) || sum->inputs[0] != powers)
        return value_apply(call->import, FUNCTION_DIV, powers, sum);
    Value *x = powers->inputs[0];
    if (is_function(x, KIND_POINTWISE, FUNCTION_SUB) && x->inputs[1]->kind == KIND_REDUCE &&
        same_dims(&x->inputs[1]->dims, &sum->dims) && same_dims(&x->inputs[0]->dims, &x->dims))
        x = x->inputs[0];
    int axis = 0;
    while (axis < x->dims.rank - 1 && x->dims.size[axis] == sum->dims.size[axis])
        axis++;
    return same_dims(&x->dims, &sum->dims) ? value_apply(call->import, FUNCTION_DIV, powers, sum)
                                           : value_softmax(call->import, x, axis);
}

static Value *modulo(const Call *call) {
    Function function = integer_attribute(call->node, "fmod", 0) ? FUNCTION_FMOD : FUNCTION_MOD;
    return value_apply(call->import, function, call->in[0], call->in[1]);
}

static Value *negate(const Call *call) {
    return with(call, FUNCTION_MUL, call->in[0], -1);
}

static Value *reciprocal(const Call *call) {
    return with(call, FUNCTION_POW, call->in[0], -1);
}

static Value *where(const Call *call) {
    return value_where(call->import, call->in[0], call->in[1], call->in[2]);
}

static Value *converted(const Call *call, bool is_integer) {
    Value *x = call->in[0];
    if (x->is_integer == is_integer)
        return x;
    if (is_integer)
        return value_apply(call->import, FUNCTION_TRUNCATE, x, NULL);
    Value *real = value_create(call->import, KIND_RESHAPE, x->dims, &x, 1);
    real->is_integer = false;
    return real;
}

static Value *cast(const Call *call) {
    int64_t type = integer_attribute(call->node, "to", 0);
    if (type == ONNX_TYPE(BOOL))
        return value_apply(call->import, FUNCTION_NOT,
                           value_apply(call->import, FUNCTION_NOT, call->in[0], NULL), NULL);
    return converted(call, type != ONNX_TYPE(FLOAT) && type != ONNX_TYPE(FLOAT16) &&
                               type != ONNX_TYPE(BFLOAT16) && type != ONNX_TYPE(DOUBLE));
}

static Value *cast_like(const Call *call) {
    return converted(call, call->in[1]->is_integer);
}

static Value *relu(const Call *call) {
    return with(call, FUNCTION_MAX, call->in[0], 0);
}

static Value *leaky_relu(const Call *call) {
    return with(call, FUNCTION_LEAKY, call->in[0], real_attribute(call->node, "alpha", 0.01));
}

static Value *elu(const Call *call) {
    return with(call, FUNCTION_ELU, call->in[0], real_attribute(call->node, "alpha", 1));
}

static Value *selu(const Call *call) {
    Value *x = with(call, FUNCTION_ELU, call->in[0], real_attribute(call->node, "alpha", 1.673263));
    return with(call, FUNCTION_MUL, x, real_attribute(call->node, "gamma", 1.050701));
}

static Value *clip(const Call *call) {
    static const char *const names[] = {"min", "max"};
    Value *x = call->in[0];
    for (int i = 0; i < 2; i++) {
        Function function = i ? FUNCTION_MIN : FUNCTION_MAX;
        if (call->in[1 + i])
            x = value_apply(call->import, function, x, call->in[1 + i]);
        else if (attribute_named(call->node, names[i]))
            x = with(call, function, x, real_attribute(call->node, names[i], 0));
    }
    return x;
}

static Value *clipped_line(const Call *call, double slope, double middle) {
    Value *line = with(call, FUNCTION_ADD, with(call, FUNCTION_MUL, call->in[0], slope), middle);
    return with(call, FUNCTION_MIN, with(call, FUNCTION_MAX, line, 0), 1);
}

static Value *hard_sigmoid(const Call *call) {
    return clipped_line(call, real_attribute(call->node, "alpha", 0.2),
                        real_attribute(call->node, "beta", 0.5));
}

static Value *gated(const Call *call, Value *gate) {
    return value_apply(call->import, FUNCTION_MUL, call->in[0], gate);
}

static Value *hard_swish(const Call *call) {
    return gated(call, clipped_line(call, 1. / 6, 0.5));
}

// The variant is alpha's default, in thousandths.
static Value *swish(const Call *call) {
    double alpha = real_attribute(call->node, "alpha", call->variant / 1000.);
    Value *x = with(call, FUNCTION_MUL, call->in[0], alpha);
    return gated(call, value_apply(call->import, FUNCTION_SIGMOID, x, NULL));
}

static Value *mish(const Call *call) {
    Value *soft = value_apply(call->import, FUNCTION_SOFTPLUS, call->in[0], NULL);
    return gated(call, value_apply(call->import, FUNCTION_TANH, soft, NULL));
}

static Value *gelu(const Call *call) {
    Value *x = call->in[0], *curve;
    if (text_attribute_is(call->node, "approximate", "none", "tanh")) {
        Value *cubic = with(call, FUNCTION_MUL, with(call, FUNCTION_POW, x, 3), 0.044715);
        x = value_apply(call->import, FUNCTION_ADD, x, cubic);
        curve = value_apply(call->import, FUNCTION_TANH,
                            with(call, FUNCTION_MUL, x, sqrt(2 / M_PI)), NULL);
    } else {
        curve = value_apply(call->import, FUNCTION_ERF, with(call, FUNCTION_DIV, x, M_SQRT2), NULL);
    }
    return gated(call, with(call, FUNCTION_MUL, with(call, FUNCTION_ADD, curve, 1), 0.5));
}

static Value *batch_norm(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0], *terms[5];
    for (int i = 1; i < 5; i++)
        terms[i] = value_along_axis(import, call->in[i], 1, x->dims.rank);
    double epsilon = real_attribute(call->node, "epsilon", 1e-5);
    Value *deviation =
        value_apply(import, FUNCTION_SQRT, with(call, FUNCTION_ADD, terms[4], epsilon), NULL);
    x = value_apply(import, FUNCTION_SUB, x, terms[3]);
    x = value_apply(import, FUNCTION_MUL, x,
                    value_apply(import, FUNCTION_DIV, terms[1], deviation));
    return value_apply(import, FUNCTION_ADD, x, terms[2]);
}

static Value *softmax(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0];
    // Before opset 13 it covers all axes from `axis` on.
    bool is_old = import->opset < 13;
    Dims dims = x->dims;
    int axis = axis_of(call, integer_attribute(call->node, "axis", is_old ? 1 : -1), dims.rank);
    if (!is_old || axis == dims.rank - 1)
        return value_softmax(import, x, axis);
    x = value_reshape(import, x,
                      DIMS(dims_product(&dims, 0, axis), dims_product(&dims, axis, dims.rank)));
    return value_reshape(import, value_softmax(import, x, 1), dims);
}

// The sum of stacked tensors, as in YOLOv9's CBFuse, is their plain sum. NULL for anything else.
static Value *sum_of_stack(Import *import, const Value *x, int axis, Dims result) {
    if (x->kind != KIND_CONCAT || x->is_constant || x->input_count != x->dims.size[axis])
        return NULL;
    for (int i = 0; i < x->input_count; i++)
        if (x->inputs[i]->dims.size[axis] != 1)
            return NULL;
    Value *sum = value_reshape(import, x->inputs[0], result);
    for (int i = 1; i < x->input_count; i++)
        sum = value_apply(import, FUNCTION_ADD, sum, value_reshape(import, x->inputs[i], result));
    return sum;
}

enum { MEAN = -1, PLANE_AXES = 0xc };

static Value *reduce(const Call *call) {
    Import *import = call->import;
    Value *x = call->in[0];
    Integers axes = integers_of(call, "axes", 1);
    if (!axes.count && integer_attribute(call->node, "noop_with_empty_axes", 0))
        return x;
    Dims dims = x->dims, result = {0};
    unsigned mask = axes.count ? axis_mask(call, axes, dims.rank) : ~0U;
    for (int i = 0; i < dims.rank; i++)
        if (!(mask >> i & 1) || integer_attribute(call->node, "keepdims", 1))
            result.size[result.rank++] = mask >> i & 1 ? 1 : dims.size[i];
    if (import->failed)
        return x;
    if (call->variant == MEAN && dims.rank == 4 && mask == PLANE_AXES && !x->is_constant)
        return value_reshape(import,
                             value_create(import, KIND_GLOBAL_AVERAGE,
                                          DIMS(dims.size[0], dims.size[1], 1, 1), &x, 1),
                             result);
    Value *sum = call->variant == FUNCTION_ADD && axes.count == 1
                     ? sum_of_stack(import, x, __builtin_ctz(mask), result)
                     : NULL;
    if (sum)
        return sum;
    for (int i = 0; i < dims.rank; i++) {
        if (mask >> i & 1)
            x = value_reduce(import, call->variant == MEAN ? FUNCTION_ADD : call->variant, x, i);
        if (mask >> i & 1 && call->variant == MEAN)
            x = with(call, FUNCTION_DIV, x, (double)dims.size[i]);
    }
    return value_reshape(import, x, result);
}

static Value *matmul(const Call *call) {
    return value_matmul(call->import, call->in[0], call->in[1]);
}

static Value *gemm_term(const Call *call, Value *x, const char *factor_name) {
    double factor = real_attribute(call->node, factor_name, 1);
    return factor == 1 ? x : with(call, FUNCTION_MUL, x, factor);
}

static Value *gemm(const Call *call) {
    Import *import = call->import;
    Value *operands[] = {call->in[0], call->in[1]};
    for (int i = 0; i < 2; i++) {
        if (operands[i]->dims.rank != 2)
            return value_fail(import, "an operand is no matrix");
        if (integer_attribute(call->node, i ? "transB" : "transA", 0))
            operands[i] = value_transpose(import, operands[i], (int64_t[]){1, 0});
    }
    Value *product = gemm_term(call, value_matmul(import, operands[0], operands[1]), "alpha");
    if (!call->in[2])
        return product;
    return value_apply(import, FUNCTION_ADD, product, gemm_term(call, call->in[2], "beta"));
}

const Operator math_operators[] = {
    {"Abs", 1, unary, FUNCTION_ABS},
    {"Add", 2, binary, FUNCTION_ADD},
    {"And", 2, binary, FUNCTION_MIN},
    {"BatchNormalization", 5, batch_norm, 0},
    {"Cast", 1, cast, 0},
    {"CastLike", 2, cast_like, 0},
    {"Ceil", 1, unary, FUNCTION_CEIL},
    {"Clip", 1, clip, 0},
    {"Cos", 1, unary, FUNCTION_COS},
    {"Div", 2, divide, 0},
    {"Elu", 1, elu, 0},
    {"Equal", 2, binary, FUNCTION_EQUAL},
    {"Erf", 1, unary, FUNCTION_ERF},
    {"Exp", 1, unary, FUNCTION_EXP},
    {"Floor", 1, unary, FUNCTION_FLOOR},
    {"Gelu", 1, gelu, 0},
    {"Gemm", 2, gemm, 0},
    {"Greater", 2, binary, FUNCTION_GREATER},
    {"GreaterOrEqual", 2, binary, FUNCTION_GREATER_OR_EQUAL},
    {"HardSigmoid", 1, hard_sigmoid, 0},
    {"HardSwish", 1, hard_swish, 0},
    {"LeakyRelu", 1, leaky_relu, 0},
    {"Less", 2, binary, FUNCTION_LESS},
    {"LessOrEqual", 2, binary, FUNCTION_LESS_OR_EQUAL},
    {"Log", 1, unary, FUNCTION_LOG},
    {"MatMul", 2, matmul, 0},
    {"Max", ALL_INPUTS, variadic, FUNCTION_MAX},
    {"Min", ALL_INPUTS, variadic, FUNCTION_MIN},
    {"Mish", 1, mish, 0},
    {"Mod", 2, modulo, 0},
    {"Mul", 2, binary, FUNCTION_MUL},
    {"Neg", 1, negate, 0},
    {"Not", 1, unary, FUNCTION_NOT},
    {"Or", 2, binary, FUNCTION_MAX},
    {"Pow", 2, binary, FUNCTION_POW},
    {"PRelu", 2, binary, FUNCTION_LEAKY},
    {"QuickGelu", 1, swish, 1702},
    {"Reciprocal", 1, reciprocal, 0},
    {"ReduceMax", 1, reduce, FUNCTION_MAX},
    {"ReduceMean", 1, reduce, MEAN},
    {"ReduceMin", 1, reduce, FUNCTION_MIN},
    {"ReduceProd", 1, reduce, FUNCTION_MUL},
    {"ReduceSum", 1, reduce, FUNCTION_ADD},
    {"Relu", 1, relu, 0},
    {"Round", 1, unary, FUNCTION_ROUND},
    {"Selu", 1, selu, 0},
    {"Sigmoid", 1, unary, FUNCTION_SIGMOID},
    {"Sin", 1, unary, FUNCTION_SIN},
    {"Softmax", 1, softmax, 0},
    {"Softplus", 1, unary, FUNCTION_SOFTPLUS},
    {"Sqrt", 1, unary, FUNCTION_SQRT},
    {"Sub", 2, binary, FUNCTION_SUB},
    {"Sum", ALL_INPUTS, variadic, FUNCTION_ADD},
    {"Swish", 1, swish, 1000},
    {"Tanh", 1, unary, FUNCTION_TANH},
    {"Where", 3, where, 0},
    {0},
};
