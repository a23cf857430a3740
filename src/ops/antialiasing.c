#include "ops/antialiasing.h"

#include "ops/convolutional.h"

static Window window_of(Blur blur, int channels) {
    int size = blur.antialiasing == 2 ? 2 : 3;
    return (Window){size,          blur.stride_x,       blur.stride_y,
                    .dilation = 1, .padding = size - 2, .groups = channels};
}

Shape blurred_shape(Shape input, Blur blur) {
    if (!blur.antialiasing)
        return input;
    Window window = window_of(blur, input.channels);
    return (Shape){input.channels,
                   window_positions(input.height + 2 * window.padding, window.size, blur.stride_y),
                   window_positions(input.width + 2 * window.padding, window.size, blur.stride_x)};
}

Tensor graph_blur(Graph *graph, const Layer *layer, Blur blur, Tensor input) {
    if (!blur.antialiasing)
        return input;
    static const float binomial[] = {1, 2, 1, 2, 4, 2, 1, 2, 1};
    Window *window = graph_allocate(graph, sizeof *window);
    *window = window_of(blur, input.channels);
    int taps = window->size * window->size;
    float *values = graph_allocate(graph, sizeof *values * taps * input.channels);
    for (int i = 0; i < taps * input.channels; i++)
        values[i] = window->size == 2 ? 0.25F : binomial[i % taps] / 16;
    Storage weights = {
        .kind = STORAGE_STATE, .batch = input.channels, .shape = {1, 1, taps}, .values = values};
    Tensor operands[] = {input, graph_add_storage(graph, weights)};
    return graph_apply(graph, layer->origin, &convolution_op, window, operands, 2,
                       blurred_shape(tensor_shape(graph, input), blur));
}
