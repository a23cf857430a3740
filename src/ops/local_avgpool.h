// [local_avgpool]: the mean of those cells of a window that lie inside the picture.
#pragma once

#include "ops/elements.h"
#include "ops/maxpool.h"

extern const Op local_avgpool_op, local_avgpool_gradient_op; // their settings are a PoolWindow

// The rows or columns from `first` up to but not including `end`.
typedef struct {
    int first, end;
} Span;

PORTABLE Span pooled_span(const PoolWindow *window, int position, int stride, int extent) {
    int start = position * stride - window->offset;
    Span span = {max_int(start, 0), min_int(start + window->size, extent)};
    return span;
}

PORTABLE float cell_count(Span rows, Span columns) {
    return (float)((rows.end - rows.first) * (columns.end - columns.first));
}

PORTABLE float window_mean(const void *settings, const View *inputs, const View *output,
                           Element at) {
    (void)output;
    const PoolWindow *window = (const PoolWindow *)settings;
    Span rows = pooled_span(window, at.y, window->stride_y, inputs->height);
    Span columns = pooled_span(window, at.x, window->stride_x, inputs->width);
    float sum = 0;
    for (at.y = rows.first; at.y < rows.end; at.y++)
        for (at.x = columns.first; at.x < columns.end; at.x++)
            sum += element_value(inputs, at);
    return sum / cell_count(rows, columns);
}

// The windows, of `count` along this axis, that cover a row or column.
PORTABLE Span covering_windows(const PoolWindow *window, int position, int stride, int count) {
    int padded = position + window->offset;
    Span span = {divide_up(max_int(padded - window->size + 1, 0), stride),
                 min_int(padded / stride + 1, count)};
    return span;
}

PORTABLE float window_mean_gradient(const void *settings, const View *inputs, const View *output,
                                    Element at) {
    const PoolWindow *window = (const PoolWindow *)settings;
    Span down = covering_windows(window, at.y, window->stride_y, inputs->height);
    Span across = covering_windows(window, at.x, window->stride_x, inputs->width);
    float sum = 0;
    for (at.y = down.first; at.y < down.end; at.y++)
        for (at.x = across.first; at.x < across.end; at.x++)
            sum += element_value(inputs, at) /
                   cell_count(pooled_span(window, at.y, window->stride_y, output->height),
                              pooled_span(window, at.x, window->stride_x, output->width));
    return sum;
}
