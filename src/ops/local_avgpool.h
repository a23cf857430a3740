// [local_avgpool]: the mean of those cells of a window that lie inside the picture.
#pragma once

#include "ops/elements.h"
#include "ops/maxpool.h"

extern const Op local_avgpool_op; // its settings are a PoolWindow

// The rows or columns from `first` up to but not including `end`.
typedef struct {
    int first, end;
} Span;

PORTABLE Span pooled_span(const PoolWindow *window, int position, int stride, int extent) {
    int start = position * stride - window->offset;
    Span span = {max_int(start, 0), min_int(start + window->size, extent)};
    return span;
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
    return sum / (float)((rows.end - rows.first) * (columns.end - columns.first));
}
