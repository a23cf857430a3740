// The tensors of an ONNX graph as lazy expressions with known shapes.
//
// Nothing is computed when a value is made. evaluate.h follows one element back through the
// expression, which serves to fold constants, to see through rearrangements and to probe heads.
#pragma once

#include "core/quantiser.h"
#include "onnx/import/context.h"

#define ONNX_TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

enum { MAX_RANK = 8 };

typedef struct {
    int rank;
    int64_t size[MAX_RANK];
} Dims;

#define DIMS(...) ((Dims){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

typedef enum {
    KIND_STORED,
    // Rearrangements: each element is one element of an input.
    KIND_RESHAPE,
    KIND_STRIDED,
    KIND_CONCAT,
    KIND_GATHER,
    KIND_SCATTER,
    // Arithmetic that can be evaluated.
    KIND_POINTWISE,
    KIND_REDUCE,
    KIND_SOFTMAX,
    KIND_MATMUL,
    // These are never evaluated; they can only become layers.
    KIND_INPUT,
    KIND_CONVOLUTION,
    KIND_DECONVOLUTION,
    KIND_MAX_POOL,
    KIND_AVERAGE_POOL,
    KIND_GLOBAL_AVERAGE,
    KIND_UPSAMPLE,
    KIND_PAD,
    // What follows TopK, NMS and the like. Its shape is unknown.
    KIND_SELECTED,
} ValueKind;

typedef enum {
    FUNCTION_ADD,
    FUNCTION_SUB,
    FUNCTION_MUL,
    FUNCTION_DIV,
    FUNCTION_POW,
    FUNCTION_MOD,
    FUNCTION_FMOD,
    FUNCTION_MIN,
    FUNCTION_MAX,
    FUNCTION_LEAKY,
    FUNCTION_ELU,
    FUNCTION_SATURATE, // a quantiser's clamp, from 0 to the second operand
    FUNCTION_WHERE,
    FUNCTION_ABS,
    FUNCTION_SQRT,
    FUNCTION_EXP,
    FUNCTION_LOG,
    FUNCTION_ERF,
    FUNCTION_TANH,
    FUNCTION_SIGMOID,
    FUNCTION_SOFTPLUS,
    FUNCTION_SIN,
    FUNCTION_COS,
    FUNCTION_FLOOR,
    FUNCTION_CEIL,
    FUNCTION_ROUND,
    FUNCTION_TRUNCATE,
    // These give 0 or 1.
    FUNCTION_EQUAL,
    FUNCTION_LESS,
    FUNCTION_LESS_OR_EQUAL,
    FUNCTION_GREATER,
    FUNCTION_GREATER_OR_EQUAL,
    FUNCTION_NOT,
} Function;

// Of a convolution, pool, upsample or pad. Each pair is for rows, then columns.
typedef struct {
    int64_t size[2], stride[2], dilation[2], before[2], after[2], groups;
} Geometry;

struct Value {
    ValueKind kind;
    int id, depth;
    const OnnxNode *node;
    Dims dims;
    int64_t count;
    Value **inputs;
    int input_count;

    bool is_constant, is_integer;
    bool is_quantised;    // the file has integers here, and this is the real number they stand for
    bool is_rounded;      // it is, or is decoded with, a dequantised constant
    bool is_layer_output; // of a convolution or pool, perhaps scaled and shifted by channel
    bool is_selective;    // since the last layer, it has been through a maximum or a comparison
    Interval int8_range;  // set if the file quantises it

    union {
        struct {
            const uint8_t *bytes;
            int type;
        } stored;
        struct {
            int64_t offset, strides[MAX_RANK];
        } strided;
        struct {
            int64_t length, inner; // of the axis in the input, and of all axes after it
            // A softmax remembers its last row.
            int64_t cached_row, cached_probe;
            double largest, sum;
        } axis;
        const int32_t *scattered; // for each element: 1 + its index in the updates, or 0
        Geometry geometry;
    };
    Function function; // of a pointwise value or a reduction

    // Set by later stages.
    struct Draft *layer;
    struct Feature *feature;
    struct TracedAttention *attention;
    bool is_visited, holds_class;
};

int64_t dims_product(const Dims *dims, int first, int end);
bool same_dims(const Dims *a, const Dims *b);
// As "1x3x640x640".
const char *dims_text(Import *import, const Dims *dims);

// Each gives the import's placeholder, a scalar 0, if its arguments do not fit.
Value *value_create(Import *import, ValueKind kind, Dims dims, Value *const *inputs, int count);
__attribute__((format(printf, 2, 3))) Value *value_fail(Import *import, const char *format, ...);

// The bytes are not copied.
Value *value_stored(Import *import, int type, const void *bytes, Dims dims);
Value *value_scalar(Import *import, double number);
Value *value_integers(Import *import, const int64_t *numbers, Dims dims);

Value *value_reshape(Import *import, Value *x, Dims dims);
Value *value_transpose(Import *import, Value *x, const int64_t *order);
Value *value_broadcast(Import *import, Value *x, Dims dims);
// `count` indices along an axis, from `first`, `step` apart.
Value *value_slice(Import *import, Value *x, int axis, int64_t first, int64_t count, int64_t step);
Value *value_concat(Import *import, Value *const *parts, int count, int axis);
// A vector as [1, ..., length, 1, ...], to broadcast along one axis of `rank`.
Value *value_along_axis(Import *import, Value *vector, int axis, int rank);

// `b` is NULL for a function of one operand. Operands are broadcast.
Value *value_apply(Import *import, Function function, Value *a, Value *b);
Value *value_where(Import *import, Value *condition, Value *a, Value *b);
// Folds the axis with a function of two operands, and leaves it with size 1.
Value *value_reduce(Import *import, Function function, Value *x, int axis);
Value *value_softmax(Import *import, Value *x, int axis);
Value *value_matmul(Import *import, Value *a, Value *b);

// If the value is x + c, x - c, c - x, x * c or x / c, for a constant c that varies only along
// axis 1, gives x. Else NULL.
Value *value_affine_argument(const Value *value);
