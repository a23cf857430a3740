#include "onnx/export_quantised.h"

Name onnx_quantised_activation(OnnxBuilder *onnx, Name x, Interval range) {
    Quantiser quantiser = quantiser_for_range(range);
    uint8_t *byte = graph_allocate(onnx->graph, 1);
    *byte = (uint8_t)quantiser.zero_point;
    Name scale = onnx_scalar(onnx, quantiser.scale),
         zero = onnx_bytes(onnx, byte, false, (Ints){0});
    return NODE(onnx, "DequantizeLinear", NODE(onnx, "QuantizeLinear", x, scale, zero), scale,
                zero);
}

Name onnx_quantised_weights(OnnxBuilder *onnx, const float *weights, Ints shape) {
    size_t filters = (size_t)shape.items[0], depth = 1;
    for (int i = 1; i < shape.count; i++)
        depth *= (size_t)shape.items[i];
    float *scales = graph_allocate(onnx->graph, sizeof *scales * filters);
    int8_t *levels = graph_allocate(onnx->graph, filters * depth);
    for (size_t filter = 0; filter < filters; filter++) {
        Quantiser quantiser = quantiser_for_weights(weights + filter * depth, (int)depth);
        scales[filter] = quantiser.scale;
        for (size_t i = filter * depth; i < (filter + 1) * depth; i++)
            levels[i] = (int8_t)quantised_level(quantiser, weights[i]);
    }
    Name stored = onnx_bytes(onnx, levels, true, shape);
    Name scale = onnx_floats(onnx, scales, INTS(shape.items[0]));
    Name zero = onnx_bytes(onnx, graph_allocate(onnx->graph, filters), true, INTS(shape.items[0]));
    Name result = NODE(onnx, "DequantizeLinear", stored, scale, zero);
    onnx_set_int(onnx, "axis", 0);
    return result;
}
