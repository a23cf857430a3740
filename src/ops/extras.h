// What post-processing hands over of a kept object besides its box, so that no head's tensor has to
// leave the device. These floats start at the detection's `first_extra`:
//   x, y and confidence of each keypoint, in fractions of the picture;
//   if the head has masks, a MaskWindow's four numbers, and the mask's logits there, row by row.
#pragma once

#include "ops/detect.h"

enum { KEYPOINT_EXTRAS = 3, WINDOW_EXTRAS = 4 };

// The pixels of the prototypes that upsampling reads within a box.
typedef struct {
    int left, top, width, height;
} MaskWindow;

typedef struct {
    Prediction prediction;
    const Placement *placement;
    int picture;
    MaskWindow window;
    int count; // of floats
} Extras;

// The inverse of axis_in_picture, held between 0 and 1.
PORTABLE float axis_in_input(AxisMap map, float fraction) {
    return fminf(fmaxf((fraction + map.shift) / map.scale, 0), 1);
}

PORTABLE void mask_span(AxisMap map, float centre, float size, int extent, int *first, int *count) {
    float low = axis_in_input(map, centre - size / 2) * (float)extent;
    float high = axis_in_input(map, centre + size / 2) * (float)extent;
    *first = max_int((int)low - 1, 0);
    *count = clamp_int((int)high + 2, *first + 1, extent) - *first;
}

PORTABLE Extras extras_of(const Head *head, const DetectViews *views, const Placement *placement,
                          int picture, const Detection *object) {
    Extras extras = {prediction_at(head, views, picture, object->slot),
                     placement,
                     picture,
                     {0, 0, 1, 1},
                     head->keypoint_count * KEYPOINT_EXTRAS};
    if (head->mask_count) {
        const View *prototypes = detect_view(head, views, PART_PROTOTYPES, 0);
        MaskWindow *window = &extras.window;
        Box box = object->box;
        mask_span(placement->across, box.x, box.width, prototypes->width, &window->left,
                  &window->width);
        mask_span(placement->down, box.y, box.height, prototypes->height, &window->top,
                  &window->height);
        extras.count += WINDOW_EXTRAS + window->width * window->height;
    }
    return extras;
}

PORTABLE float keypoint_extra(const Extras *extras, int keypoint, int item) {
    const Head *head = extras->prediction.head;
    if (item >= head->keypoint_values)
        return 1;
    Slot slot = prediction_part(&extras->prediction, PART_KEYPOINTS);
    float value = slot_value(slot, keypoint * head->keypoint_values + item);
    float cells = head->keypoint_offset + head->keypoint_scale * value;
    return item == 0   ? axis_in_picture(extras->placement->across,
                                         ((float)slot.x + cells) / (float)slot.view->width)
           : item == 1 ? axis_in_picture(extras->placement->down,
                                         ((float)slot.y + cells) / (float)slot.view->height)
                       : logistic(value);
}

// The number of the float at which the logits start.
PORTABLE int first_mask_extra(const Head *head) {
    return head->keypoint_count * KEYPOINT_EXTRAS + WINDOW_EXTRAS;
}

// The pixel of the prototypes that the window's `cell`-th logit belongs to.
PORTABLE size_t prototype_pixel(const Extras *extras, const View *prototypes, int cell) {
    MaskWindow window = extras->window;
    return view_pixel_index(prototypes, extras->picture, window.top + cell / window.width,
                            window.left + cell % window.width);
}

PORTABLE float mask_logit(const Extras *extras, int cell) {
    const Prediction *at = &extras->prediction;
    const View *prototypes = detect_view(at->head, at->views, PART_PROTOTYPES, 0);
    Slot coefficients = prediction_part(at, PART_MASKS);
    Slot pixel = {prototypes, prototype_pixel(extras, prototypes, cell) * prototypes->pitch, 0, 0,
                  0};
    float sum = 0;
    for (int i = 0; i < at->head->mask_count; i++)
        sum += slot_value(coefficients, i) * slot_value(pixel, i);
    return sum;
}

PORTABLE float extra_value(const Extras *extras, int index) {
    int cell = index - first_mask_extra(extras->prediction.head);
    MaskWindow window = extras->window;
    if (cell >= 0)
        return mask_logit(extras, cell);
    if (cell < -WINDOW_EXTRAS)
        return keypoint_extra(extras, index / KEYPOINT_EXTRAS, index % KEYPOINT_EXTRAS);
    return (float)(cell == -4   ? window.left
                   : cell == -3 ? window.top
                   : cell == -2 ? window.width
                                : window.height);
}
