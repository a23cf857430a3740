// [deconvolutional]: a 1x1 convolution gives each input pixel's share of every tap, and col2im adds
// the shares up where they fall. So it runs on the convolution kernels.
#pragma once

#include "ops/elements.h"

// Tap v of input row y falls on output row y * stride + v - padding.
typedef struct {
    int size, stride, padding;
} Col2im;

// Its settings are a Col2im, and its input's channels are [size][size][the output's channels].
extern const Op col2im_op;
extern const Op im2col_op; // its gradient

// The input rows or columns, from `first` to `last`, that have a tap on this one of the output.
typedef struct {
    int first, last;
} Contributors;

PORTABLE Contributors col2im_contributors(const Col2im *window, int position, int extent) {
    int padded = position + window->padding;
    Contributors range = {divide_up(max_int(padded - window->size + 1, 0), window->stride),
                          min_int(padded / window->stride, extent - 1)};
    return range;
}

// The tap by which input pixel (row, column) reaches output pixel (y, x).
PORTABLE int col2im_tap(const Col2im *window, int y, int x, int row, int column) {
    return (y + window->padding - row * window->stride) * window->size + x + window->padding -
           column * window->stride;
}

PORTABLE float col2im_value(const void *settings, const View *inputs, const View *output,
                            Element at) {
    const Col2im *window = (const Col2im *)settings;
    Contributors rows = col2im_contributors(window, at.y, inputs->height);
    Contributors columns = col2im_contributors(window, at.x, inputs->width);
    float sum = 0;
    for (int row = rows.first; row <= rows.last; row++) {
        for (int column = columns.first; column <= columns.last; column++) {
            int tap = col2im_tap(window, at.y, at.x, row, column);
            Element from = {at.picture, row, column, tap * output->channels + at.channel};
            sum += element_value(inputs, from);
        }
    }
    return sum;
}

PORTABLE float im2col_value(const void *settings, const View *inputs, const View *output,
                            Element at) {
    (void)output;
    const Col2im *window = (const Col2im *)settings;
    int tap = at.channel / inputs->channels;
    Element from = {at.picture, at.y * window->stride + tap / window->size - window->padding,
                    at.x * window->stride + tap % window->size - window->padding,
                    at.channel % inputs->channels};
    bool is_inside =
        from.y >= 0 && from.y < inputs->height && from.x >= 0 && from.x < inputs->width;
    return is_inside ? element_value(inputs, from) : 0;
}
