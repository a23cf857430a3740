#include "support/fake_kernels.h"

#include "ops/layers.h"
#include "support/test.h"

static void convert(const View *to, const View *from) {
    for (size_t pixel = 0; pixel < view_pixel_count(to); pixel++)
        for (int c = 0; c < to->channels; c++)
            value_store(to->data, to->type, pixel * to->pitch + c,
                        value_load(from->data, from->type, pixel * from->pitch + c));
}

// The view itself if it is fp32, and else a copy that is.
static View widen(const View *view) {
    View wide = *view;
    if (view->type == VALUE_FP32)
        return wide;
    wide.type = VALUE_FP32;
    wide.pitch = view->channels;
    wide.data = NEW_ARRAY(float, view_pixel_count(view) * view->channels);
    convert(&wide, view);
    return wide;
}

static void release_wide(const View *wide, const View *view, bool is_written) {
    if (wide->data == view->data)
        return;
    if (is_written)
        convert(view, wide);
    free(wide->data);
}

// A GPU kernel writes whole vectors, but not into a packed array such as the heads' costs.
static void spoil_padding(const View *view) {
    if (view->pitch % FAKE_CHANNEL_ALIGNMENT != 0)
        return;
    int end = round_up(view->channels, FAKE_CHANNEL_ALIGNMENT);
    for (size_t pixel = 0; pixel < view_pixel_count(view); pixel++)
        for (int c = view->channels; c < end; c++)
            value_store(view->data, view->type, pixel * view->pitch + c, NAN);
}

static const View *step_view(const Step *step, int index) {
    int inputs = step->node->input_count;
    return index < inputs ? &step->inputs[index] : &step->outputs[index - inputs];
}

void perform_step(const void *request) {
    const Step *step = request;
    const Node *node = step->node;
    View *wide = NEW_ARRAY(View, node_tensor_count(node));
    for (int i = 0; i < node_tensor_count(node); i++)
        wide[i] = widen(step_view(step, i));
    Step widened = *step;
    widened.inputs = wide;
    widened.outputs = wide + node->input_count;
    node->op->run(&widened);
    for (int i = 0; i < node_tensor_count(node); i++)
        release_wide(&wide[i], step_view(step, i), i >= node->input_count);
    free(wide);
    for (int i = 0; node->op != &copy_op && !node->on_host && i < node->output_count; i++)
        spoil_padding(&step->outputs[i]);
}

void perform_fitting(const void *request) {
    const Fitting *fitting = request;
    Fitting widened = *fitting;
    widened.input = widen(&fitting->input);
    fit_pictures(&widened);
    release_wide(&widened.input, &fitting->input, true);
}

void perform_augmentation(const void *request) {
    const Augmentation *augmentation = request;
    Augmentation widened = *augmentation;
    widened.input = widen(&augmentation->input);
    augment_pictures(&widened);
    release_wide(&widened.input, &augmentation->input, true);
}

void perform_postprocessing(const void *request) {
    postprocess(request);
}
