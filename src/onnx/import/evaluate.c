#include "onnx/import/evaluate.h"

#include "core/values.h"

size_t stored_size(int type) {
    switch (type) {
    case ONNX_TYPE(BOOL):
    case ONNX_TYPE(INT8):
    case ONNX_TYPE(UINT8): return 1;
    case ONNX_TYPE(INT16):
    case ONNX_TYPE(UINT16):
    case ONNX_TYPE(FLOAT16):
    case ONNX_TYPE(BFLOAT16): return 2;
    case ONNX_TYPE(INT32):
    case ONNX_TYPE(FLOAT): return 4;
    case ONNX_TYPE(INT64):
    case ONNX_TYPE(DOUBLE): return 8;
    default: return 0;
    }
}

static inline double stored_number(const Value *value, int64_t index) {
    const void *bytes = value->stored.bytes;
    switch (value->stored.type) {
    case ONNX_TYPE(FLOAT): return ((const float *)bytes)[index];
    case ONNX_TYPE(FLOAT16): return value_load(bytes, VALUE_FP16, (size_t)index);
    case ONNX_TYPE(BFLOAT16): return value_load(bytes, VALUE_BF16, (size_t)index);
    case ONNX_TYPE(DOUBLE): return ((const double *)bytes)[index];
    case ONNX_TYPE(INT8): return ((const int8_t *)bytes)[index];
    case ONNX_TYPE(INT16): return ((const int16_t *)bytes)[index];
    case ONNX_TYPE(UINT16): return ((const uint16_t *)bytes)[index];
    case ONNX_TYPE(INT32): return ((const int32_t *)bytes)[index];
    case ONNX_TYPE(INT64): return (double)((const int64_t *)bytes)[index];
    default: return ((const uint8_t *)bytes)[index];
    }
}

static ValueElement strided_source(const Value *value, int64_t index) {
    int64_t source = value->strided.offset;
    for (int axis = value->dims.rank - 1; index; axis--) {
        source += index % value->dims.size[axis] * value->strided.strides[axis];
        index /= value->dims.size[axis];
    }
    return (ValueElement){value->inputs[0], source};
}

static ValueElement concat_source(Import *import, const Value *value, int64_t index) {
    int64_t block = value->axis.length * value->axis.inner;
    int64_t blocks = value->count / block, within = index % block;
    for (Value **part = value->inputs;; part++, import->steps++) {
        int64_t share = (*part)->count / blocks;
        if (within < share)
            return (ValueElement){*part, index / block * share + within};
        within -= share;
    }
}

static ValueElement gather_source(Import *import, const Value *value, int64_t index) {
    Value *indices = value->inputs[1];
    int64_t length = value->axis.length, inner = value->axis.inner;
    double chosen = value_evaluate(import, indices, index / inner % indices->count);
    chosen += chosen < 0 ? (double)length : 0;
    if (!(chosen >= 0 && chosen < (double)length)) {
        import_fail(import, value->node, "an index is out of range");
        chosen = 0;
    }
    int64_t outer = index / inner / indices->count;
    return (ValueElement){value->inputs[0],
                          (outer * length + (int64_t)chosen) * inner + index % inner};
}

// False if the value is no rearrangement.
static bool step_back(Import *import, ValueElement *element) {
    const Value *value = element->value;
    int64_t index = element->index;
    switch (value->kind) {
    case KIND_RESHAPE: element->value = value->inputs[0]; break;
    case KIND_STRIDED: *element = strided_source(value, index); break;
    case KIND_CONCAT: *element = concat_source(import, value, index); break;
    case KIND_GATHER: *element = gather_source(import, value, index); break;
    case KIND_SCATTER:
        *element = value->scattered[index]
                       ? (ValueElement){value->inputs[1], value->scattered[index] - 1}
                       : (ValueElement){value->inputs[0], index};
        break;
    default: return false;
    }
    return true;
}

ValueElement element_source(Import *import, ValueElement element) {
    while (import_spend(import, 1) && step_back(import, &element))
        continue;
    return element;
}

int64_t operand_index(const Value *value, const Value *operand, int64_t index) {
    if (operand->count == value->count)
        return index;
    int64_t source = 0;
    for (int64_t i = 1, stride = 1; stride < operand->count; i++) {
        int64_t size = value->dims.size[value->dims.rank - i];
        if (operand->dims.size[operand->dims.rank - i] == size) {
            source += index % size * stride;
            stride *= size;
        }
        index /= size;
    }
    return source;
}

static inline double compute(Function function, double a, double b, double c) {
    switch (function) {
    case FUNCTION_ADD: return a + b;
    case FUNCTION_SUB: return a - b;
    case FUNCTION_MUL: return a * b;
    case FUNCTION_DIV: return a / b;
    case FUNCTION_POW: return pow(a, b);
    case FUNCTION_MOD: return a - floor(a / b) * b;
    case FUNCTION_FMOD: return fmod(a, b);
    case FUNCTION_MIN: return a < b || isnan(a) ? a : b;
    case FUNCTION_MAX: return a > b || isnan(a) ? a : b;
    case FUNCTION_LEAKY: return a < 0 ? a * b : a;
    case FUNCTION_ELU: return a < 0 ? expm1(a) * b : a;
    case FUNCTION_SATURATE: return a < 0 ? 0 : a > b ? b : a;
    case FUNCTION_WHERE: return isnan(a) ? a : a != 0 ? b : c;
    case FUNCTION_ABS: return fabs(a);
    case FUNCTION_SQRT: return sqrt(a);
    case FUNCTION_EXP: return exp(a);
    case FUNCTION_LOG: return log(a);
    case FUNCTION_ERF: return erf(a);
    case FUNCTION_TANH: return tanh(a);
    case FUNCTION_SIGMOID: return 1 / (1 + exp(-a));
    case FUNCTION_SOFTPLUS: return log1p(exp(a));
    case FUNCTION_SIN: return sin(a);
    case FUNCTION_COS: return cos(a);
    case FUNCTION_FLOOR: return floor(a);
    case FUNCTION_CEIL: return ceil(a);
    case FUNCTION_ROUND: return nearbyint(a);
    case FUNCTION_TRUNCATE: return trunc(a);
    case FUNCTION_EQUAL: return a == b;
    case FUNCTION_LESS: return a < b;
    case FUNCTION_LESS_OR_EQUAL: return a <= b;
    case FUNCTION_GREATER: return a > b;
    case FUNCTION_GREATER_OR_EQUAL: return a >= b;
    case FUNCTION_NOT: return a == 0;
    }
    return NAN;
}

static double evaluate_pointwise(Import *import, const Value *value, int64_t index) {
    double operands[3] = {0};
    for (int i = 0; i < value->input_count; i++)
        operands[i] =
            value_evaluate(import, value->inputs[i], operand_index(value, value->inputs[i], index));
    // Within a head, a range that starts at 0 is only what calibration happened to see.
    if (value->function == FUNCTION_SATURATE && import->probe && !import->probe->argument)
        return operands[0];
    double result = compute(value->function, operands[0], operands[1], operands[2]);
    // Shape arithmetic relies on float32's rounding.
    return value->is_integer ? trunc(result) : (float)result;
}

static double evaluate_reduction(Import *import, const Value *value, int64_t index) {
    int64_t length = value->axis.length, inner = value->axis.inner;
    int64_t first = index / inner * length * inner + index % inner;
    double result = value_evaluate(import, value->inputs[0], first);
    for (int64_t i = 1; i < length && !import->failed; i++)
        result = compute(value->function, result,
                         value_evaluate(import, value->inputs[0], first + i * inner), 0);
    return result;
}

static double evaluate_softmax(Import *import, Value *value, int64_t index) {
    int64_t length = value->axis.length, inner = value->axis.inner;
    int64_t first = index - index / inner % length * inner;
    int64_t probe = import->probe ? import->probe->number : 0;
    if (value->axis.cached_row != first || value->axis.cached_probe != probe) {
        double largest = -INFINITY, sum = 0;
        for (int64_t i = 0; i < length && !import->failed; i++) {
            double x = value_evaluate(import, value->inputs[0], first + i * inner);
            sum = x > largest ? sum * exp(largest - x) + 1 : sum + exp(x - largest);
            largest = fmax(largest, x);
        }
        value->axis.cached_row = first;
        value->axis.cached_probe = probe;
        value->axis.largest = largest;
        value->axis.sum = sum;
    }
    return exp(value_evaluate(import, value->inputs[0], index) - value->axis.largest) /
           value->axis.sum;
}

int64_t product_length(const Value *product) {
    return product->inputs[0]->dims.size[product->dims.rank - 1];
}

void product_terms(const Value *product, int64_t index, int64_t term, ValueElement operands[2]) {
    const int64_t *matrix = product->dims.size + product->dims.rank - 2;
    int64_t length = product_length(product), row = index / matrix[1];
    operands[0] = (ValueElement){product->inputs[0], row * length + term};
    operands[1] = (ValueElement){product->inputs[1],
                                 (row / matrix[0] * length + term) * matrix[1] + index % matrix[1]};
}

static double evaluate_product(Import *import, const Value *value, int64_t index) {
    double sum = 0;
    for (int64_t term = 0; term < product_length(value) && !import->failed; term++) {
        ValueElement operands[2];
        product_terms(value, index, term, operands);
        sum += value_evaluate(import, operands[0].value, operands[0].index) *
               value_evaluate(import, operands[1].value, operands[1].index);
    }
    return sum;
}

static bool is_probed(const Probe *probe, const Value *value) {
    return probe && (probe->argument ? value == probe->argument : value->is_layer_output);
}

double value_evaluate(Import *import, Value *value, int64_t index) {
    ValueElement at = {value, index};
    do {
        if (!import_spend(import, 1))
            return NAN;
        if (is_probed(import->probe, at.value))
            return import->probe->read(import->probe, at);
    } while (step_back(import, &at));
    switch (at.value->kind) {
    case KIND_STORED: return stored_number(at.value, at.index);
    case KIND_POINTWISE: return evaluate_pointwise(import, at.value, at.index);
    case KIND_REDUCE: return evaluate_reduction(import, at.value, at.index);
    case KIND_SOFTMAX: return evaluate_softmax(import, at.value, at.index);
    case KIND_MATMUL: return evaluate_product(import, at.value, at.index);
    default: return NAN;
    }
}

static void read_all(Import *import, Value *constant, float *numbers);

// Quantising and dequantising apply one number to a long run of weights.
static void read_in_runs(Import *import, const Value *value, float *numbers) {
    Value *operand = value->input_count > 1 ? value->inputs[1] : value_scalar(import, 0);
    int64_t run = 1;
    for (int i = 1; i <= value->dims.rank; i++) {
        if (i <= operand->dims.rank && operand->dims.size[operand->dims.rank - i] != 1)
            break;
        run *= value->dims.size[value->dims.rank - i];
    }
    read_all(import, value->inputs[0], numbers);
    for (int64_t first = 0; first < value->count && !import->failed; first += run) {
        double number = value_evaluate(import, operand, operand_index(value, operand, first));
        for (int64_t i = first; i < first + run; i++)
            numbers[i] = (float)compute(value->function, numbers[i], number, 0);
    }
}

static void read_all(Import *import, Value *constant, float *numbers) {
    if (!import_spend(import, constant->count / 4))
        return;
    if (constant->kind == KIND_RESHAPE) {
        read_all(import, constant->inputs[0], numbers);
    } else if (constant->kind == KIND_STORED) {
        for (int64_t i = 0; i < constant->count; i++)
            numbers[i] = (float)stored_number(constant, i);
    } else if (constant->kind == KIND_POINTWISE && constant->input_count <= 2 &&
               !constant->is_integer && constant->inputs[0]->count == constant->count) {
        read_in_runs(import, constant, numbers);
    } else {
        for (int64_t i = 0; i < constant->count && !import->failed; i++)
            numbers[i] = (float)value_evaluate(import, constant, i);
    }
}

const float *value_floats(Import *import, Value *constant, float *room) {
    while (constant->kind == KIND_RESHAPE)
        constant = constant->inputs[0];
    if (constant->kind == KIND_STORED && constant->stored.type == ONNX_TYPE(FLOAT))
        return (const float *)constant->stored.bytes;
    read_all(import, constant, room);
    return room;
}
