#include "ops/collective.h"

#include "ranks/ranks.h"

static void run_all_reduce(const Step *step) {
    ranks_sum((Ranks *)step->settings, step->outputs[0].data, (size_t)step->outputs[0].channels);
}

static void run_blend(const Step *step) {
    BlendFactors blend = *(const BlendFactors *)step->settings;
    for (int i = 0; i < step->node->input_count; i++) {
        const View *input = &step->inputs[i];
        const float *in = input->data;
        float *out = step->outputs[i].data;
        for (size_t j = 0, size = view_pixel_count(input) * input->channels; j < size; j++)
            out[j] = blended(blend, &out[j], in[j]);
    }
}

const Op all_reduce_op = {.name = "all-reduce", .run = run_all_reduce};
const Op blend_op = {.name = "blend", .run = run_blend};
