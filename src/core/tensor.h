// Every tensor is NHWC, on every device: a pixel's channels are contiguous.
#pragma once

#include <stdbool.h>

#include "core/values.h"

// Of one picture.
typedef struct {
    int channels, height, width;
} Shape;

// A range of channels of one of a graph's storages.
typedef struct {
    int storage, first_channel, channels;
} Tensor;

// A tensor with an address, as a kernel sees it. Pixels are `pitch` values apart, which is more
// than `channels` in a slice of a concatenation or where a device pads. Padding holds no meaning:
// a kernel may write it, and no result may depend on it.
typedef struct {
    void *data;
    ValueType type;
    int batch, height, width, channels, pitch;
} View;

PORTABLE size_t shape_size(Shape shape) {
    return (size_t)shape.channels * shape.height * shape.width;
}

PORTABLE bool same_plane(Shape a, Shape b) {
    return a.height == b.height && a.width == b.width;
}

PORTABLE bool same_shape(Shape a, Shape b) {
    return same_plane(a, b) && a.channels == b.channels;
}

PORTABLE bool same_tensor(Tensor a, Tensor b) {
    return a.storage == b.storage && a.first_channel == b.first_channel && a.channels == b.channels;
}

PORTABLE bool tensors_overlap(Tensor a, Tensor b) {
    return a.storage == b.storage && a.first_channel < b.first_channel + b.channels &&
           b.first_channel < a.first_channel + a.channels;
}

// Kernels write whole vectors, so an unaligned slice would overwrite its neighbour.
PORTABLE bool tensor_is_aligned(Tensor tensor, int alignment) {
    return tensor.first_channel % alignment == 0 && tensor.channels % alignment == 0;
}

PORTABLE Tensor tensor_slice(Tensor tensor, int first_channel, int channels) {
    Tensor slice = {tensor.storage, tensor.first_channel + first_channel, channels};
    return slice;
}

PORTABLE size_t view_pixel_count(const View *view) {
    return (size_t)view->batch * view->height * view->width;
}

PORTABLE size_t view_pixel_index(const View *view, int picture, int y, int x) {
    return ((size_t)picture * view->height + y) * view->width + x;
}

// These are for fp32 views, which is all that plain C ever sees.
PORTABLE float *view_pixel(const View *view, size_t pixel) {
    return (float *)view->data + pixel * view->pitch;
}

PORTABLE float *view_at(const View *view, int picture, int y, int x) {
    return view_pixel(view, view_pixel_index(view, picture, y, x));
}

PORTABLE void view_clear(const View *view) {
    for (size_t pixel = 0; pixel < view_pixel_count(view); pixel++)
        memset(view_pixel(view, pixel), 0, sizeof(float) * view->channels);
}

// Whether each pixel starts on a 16-byte boundary, and can be read eight channels at a time.
PORTABLE bool view_is_vectorized(const View *view) {
    return (uintptr_t)view->data % (8 * value_size(view->type)) == 0 && view->pitch % 8 == 0;
}
