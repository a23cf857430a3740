// [implicit]: a learned tensor, the same for every picture.
#pragma once

#include "ops/elements.h"

extern const Op implicit_op; // its one input is the weights, [1][atoms][filters]
extern const Op implicit_gradient_op;

PORTABLE float implicit_value(const void *settings, const View *inputs, const View *output,
                              Element at) {
    (void)settings, (void)output;
    Element source = {0, 0, at.y, at.channel};
    return element_value(inputs, source);
}

PORTABLE float implicit_gradient(const void *settings, const View *inputs, const View *output,
                                 Element at) {
    (void)settings, (void)output;
    float sum = 0;
    for (Element source = {0, at.x, 0, at.channel}; source.picture < inputs->batch;
         source.picture++)
        sum += element_value(inputs, source);
    return sum;
}
