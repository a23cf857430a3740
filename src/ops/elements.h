// Ops that are defined value by value. Plain C and the GPU then share the one definition.
#pragma once

#include "ops/network.h"

typedef struct {
    int picture, y, x, channel;
} Element;

// The value of `output` at one element. It only reads the shape of `output`.
typedef float (*ElementFunction)(const void *settings, const View *inputs, const View *output,
                                 Element at);

// Fills the step's first output.
void compute_elements(const Step *step, ElementFunction function);

// One element's share of a loss, whose inputs are those of graph/training.h.
typedef struct {
    float delta, cost;
} LossTerm;
typedef LossTerm (*LossFunction)(const void *settings, const View *inputs, Element at);

void compute_loss(const Step *step, LossFunction function);

PORTABLE size_t element_offset(const View *view, Element at) {
    return view_pixel_index(view, at.picture, at.y, at.x) * view->pitch + at.channel;
}

PORTABLE float element_value(const View *view, Element at) {
    return value_load(view->data, view->type, element_offset(view, at));
}

// Another channel of the same pixel.
PORTABLE float channel_value(const View *view, Element at, int channel) {
    at.channel = channel;
    return element_value(view, at);
}

PORTABLE int picture_size(const View *view) {
    return view->channels * view->height * view->width;
}

// Darknet defines some layers on the flat array of a picture, which it orders by channel, then row,
// then column.
PORTABLE int flat_index(const View *view, Element at) {
    return (at.channel * view->height + at.y) * view->width + at.x;
}

PORTABLE Element flat_element(const View *view, int picture, int index) {
    int row = index / view->width;
    Element at = {picture, row % view->height, index % view->width, row / view->height};
    return at;
}
