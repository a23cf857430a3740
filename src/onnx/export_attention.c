// [attention] as two matrix products, with a matrix for each head and area.
#include "onnx/export_nodes.h"

// Channels from `first`, as [N, heads * areas, size, pixels of an area].
static Name matrices(OnnxBuilder *onnx, const Attention *attention, Name x, int first, int size,
                     int64_t length) {
    int heads = attention->heads, areas = attention->areas;
    x = onnx_slice(onnx, x, 1, first, heads * size);
    if (areas > 1)
        x = onnx_transpose(onnx, onnx_reshape(onnx, x, INTS(BATCH, heads, size, areas, length)),
                           INTS(0, 1, 3, 2, 4));
    return onnx_reshape(onnx, x, INTS(BATCH, (int64_t)heads * areas, size, length));
}

Name onnx_attend(OnnxBuilder *onnx, const Attention *attention, Name x, Shape output) {
    int64_t length = (int64_t)output.height * output.width / attention->areas;
    int keys = attention->key_channels, values = attention->value_channels;
    Name q = matrices(onnx, attention, x, first_query_channel(attention, 0), keys, length);
    Name k = matrices(onnx, attention, x, first_key_channel(attention, 0), keys, length);
    Name v = matrices(onnx, attention, x, first_value_channel(attention, 0), values, length);
    q = onnx_transpose(onnx, onnx_with_scalar(onnx, "Mul", q, attention->scale), INTS(0, 1, 3, 2));
    Name weights = onnx_softmax(onnx, NODE(onnx, "MatMul", q, k), 3);
    x = NODE(onnx, "MatMul", v, onnx_transpose(onnx, weights, INTS(0, 1, 3, 2)));
    if (attention->areas > 1) {
        x = onnx_reshape(onnx, x, INTS(BATCH, attention->heads, attention->areas, values, length));
        x = onnx_transpose(onnx, x, INTS(0, 1, 3, 2, 4));
    }
    return onnx_reshape(onnx, x, INTS(BATCH, output.channels, output.height, output.width));
}
