// What a kernel holds for each filter besides its weights: the shift, and for int8 more.
#pragma once

#include "convolution/convolution.h"

// Output rows, or columns, whose windows meet the padding alike. The `inner` first ones have a
// class each, those up to `last_inner` share the next, and the rest have one each again.
typedef struct {
    int inner, last_inner, count;
} BorderClasses;

PORTABLE BorderClasses border_classes(const Window *window, int stride, int input, int output) {
    int padding = window->padding * window->dilation,
        reach = (window->size - 1) * window->dilation + 1;
    int inner = divide_up(padding, stride),
        last_inner = min_int(window_positions(padding + input, reach, stride), output) - 1;
    BorderClasses classes = {inner, last_inner, inner + output - last_inner},
                  one_each = {output, output, output};
    return inner <= last_inner ? classes : one_each;
}

PORTABLE int border_class(BorderClasses classes, int position) {
    return min_int(position, classes.inner) + max_int(position - classes.last_inner, 0);
}

PORTABLE BorderClasses row_classes(const Convolution *convolution) {
    return border_classes(&convolution->window, convolution->window.stride_y,
                          convolution->input.height, convolution->outputs[0].height);
}

PORTABLE BorderClasses column_classes(const Convolution *convolution) {
    return border_classes(&convolution->window, convolution->window.stride_x,
                          convolution->input.width, convolution->outputs[0].width);
}

PORTABLE int padded_filters(const Convolution *convolution) {
    return round_up(convolution->filters, SHIFT_PADDING);
}

// With int8 input, a value is scale * sum + shift. The scales follow the shift in memory. Then come
// the sums that each class of row and of column starts from.
PORTABLE const float *int8_scales(const Convolution *convolution) {
    return convolution->shift + padded_filters(convolution);
}

PORTABLE const int *int8_border_sums(const Convolution *convolution) {
    return (const int *)int8_scales(convolution) + padded_filters(convolution);
}

// Of the shift, and of what follows it.
static inline size_t filter_constant_bytes(const Convolution *convolution) {
    int classes = row_classes(convolution).count * column_classes(convolution).count;
    return sizeof(float) * padded_filters(convolution) *
           (convolution->input.type == VALUE_INT8 ? 2 + classes : 1);
}
