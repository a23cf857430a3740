// Convolutions, pools and the other values that are one layer each.
#include <ctype.h>

#include "onnx/import/lower.h"
#include "ops/convolutional.h"

enum { MAX_LABEL_BYTES = 80 };

// "/model.2/m/m.0/cv1/conv/Conv" gives "model.2.m.0.cv1".
const char *label_of(Import *import, const OnnxNode *node) {
    if (!node || !node->name || *node->name != '/' || strlen(node->name) > 4 * MAX_LABEL_BYTES)
        return NULL;
    char *label = import_allocate(import, strlen(node->name) + 1, 1), *end = label;
    for (const char *part = node->name + 1, *next; (next = strchr(part, '/')); part = next + 1) {
        size_t length = (size_t)(next - part);
        bool is_repeated = strncmp(part, next + 1, length) == 0 && next[1 + length] == '.';
        bool is_wrapped = end > label && strncmp(part, "conv/", 5) == 0 && !strchr(next + 1, '/');
        if (is_repeated || is_wrapped)
            continue;
        if (end > label)
            *end++ = '.';
        for (; part < next; part++)
            *end++ = isalnum((unsigned char)*part) || *part == '.' ? *part : '_';
    }
    return end > label && end - label <= MAX_LABEL_BYTES ? label : NULL;
}

static void add_strides(Plan *plan, Draft *draft, const int64_t stride[2], int factor) {
    int down = (int)stride[0] * factor, across = (int)stride[1] * factor;
    if (down != across)
        draft_add_keys(plan, draft, "stride_x=%d\nstride_y=%d\n", across, down);
    else if (down > 1)
        draft_add_keys(plan, draft, "stride=%d\n", down);
}

static bool gives_shape(Shape in, Shape out, int padding, int size, const int64_t stride[2]) {
    return window_positions(in.height + padding, size, (int)stride[0]) == out.height &&
           window_positions(in.width + padding, size, (int)stride[1]) == out.width;
}

// nn's windows are square and padded equally. Any other lies within one that is, among zeros.
static bool fit_window(Draft *draft, const Geometry *g, Shape in, int *padding) {
    int dilation = (int)g->dilation[g->size[0] == 1];
    *padding = 0;
    for (int axis = 0; axis < 2; axis++) {
        if (g->size[axis] > 1 && g->dilation[axis] != dilation)
            return false;
        if (g->before[axis] % dilation)
            return false;
        *padding = max_int(*padding, (int)g->before[axis] / dilation);
    }
    for (int last = *padding + (int)(g->after[0] + g->after[1]); *padding <= last; ++*padding) {
        for (int axis = 0; axis < 2; axis++)
            draft->offset[axis] = *padding - (int)g->before[axis] / dilation;
        int least = max_int(draft->offset[0] + (int)g->size[0], draft->offset[1] + (int)g->size[1]);
        for (draft->size = least; draft->size <= least + 2; draft->size++)
            if (gives_shape(in, draft->shape, 2 * *padding, draft->size, g->stride))
                return draft->size > 1 || dilation == 1 || *padding == 0;
    }
    return false;
}

// A dense convolution reads the channels of one layer in any order, and its pixels in blocks, if
// its weights are laid out to match.
static bool absorbs_rearrangement(const Feature *input, const Geometry *geometry) {
    const Draft *source = input->channels[0].layer;
    bool is_rearranged = input->step > 1;
    for (int i = 0; i < input->count; i++) {
        if (input->channels[i].layer != source)
            return false;
        is_rearranged |= input->count == source->shape.channels && input->channels[i].index != i;
    }
    return is_rearranged && geometry->groups == 1 &&
           (input->step == 1 || geometry->dilation[0] * geometry->dilation[1] == 1);
}

static Draft *convolution(Plan *plan, Value *value, Shape shape) {
    const Geometry *g = &value->geometry;
    Feature *input = lower_feature(plan, value->inputs[0], true);
    bool absorbs = input && absorbs_rearrangement(input, g);
    if (!input || (!absorbs && !lower_feature(plan, value->inputs[0], false)))
        return NULL;
    Draft *draft = plan_add(plan, "convolutional", shape,
                            absorbs ? feature_of_layer(plan, input->channels[0].layer) : input);
    draft_set_weights(plan, draft, value->inputs[1]);
    draft->taps = absorbs ? input : NULL;
    draft->filters_may_move = g->groups == 1;
    int padding, dilation = (int)g->dilation[g->size[0] == 1];
    if (!fit_window(draft, g, feature_shape(input), &padding)) {
        import_fail(plan->import, value->node,
                    "nn's convolution cannot take this padding with "
                    "this dilation and stride");
        return NULL;
    }
    draft->size *= input->step;
    padding *= input->step;
    draft_add_keys(plan, draft, "filters=%d\n", shape.channels);
    if (g->groups > 1)
        draft_add_keys(plan, draft, "groups=%d\n", (int)g->groups);
    draft_add_keys(plan, draft, "size=%d\n", draft->size);
    add_strides(plan, draft, g->stride, input->step);
    if (dilation > 1)
        draft_add_keys(plan, draft, "dilation=%d\n", dilation);
    if (padding && padding == draft->size / 2)
        draft_add_keys(plan, draft, "pad=1\n");
    else if (padding)
        draft_add_keys(plan, draft, "padding=%d\n", padding);
    Interval range = value->inputs[0]->int8_range;
    if (interval_is_set(range))
        draft_add_keys(plan, draft, "int8_range=%.7g,%.7g\n", range.low, range.high);
    return draft;
}

static Draft *plain_layer(Plan *plan, const char *section, Shape shape, Value *input) {
    Feature *feature = lower_feature(plan, input, false);
    return feature ? plan_add(plan, section, shape, feature) : NULL;
}

static Draft *deconvolution(Plan *plan, Value *value, Shape shape) {
    const Geometry *g = &value->geometry;
    Draft *draft = plain_layer(plan, "deconvolutional", shape, value->inputs[0]);
    if (!draft)
        return NULL;
    draft_set_weights(plan, draft, value->inputs[1]);
    draft->size = (int)g->size[0];
    draft_add_keys(plan, draft, "filters=%d\nsize=%d\nstride=%d\n", shape.channels, draft->size,
                   (int)g->stride[0]);
    if (g->before[0])
        draft_add_keys(plan, draft, "padding=%d\n", (int)g->before[0]);
    return draft;
}

static Draft *pool(Plan *plan, Value *value, Shape shape) {
    const Geometry *g = &value->geometry;
    const char *section = value->kind == KIND_MAX_POOL ? "maxpool" : "local_avgpool";
    Draft *draft = plain_layer(plan, section, shape, value->inputs[0]);
    if (!draft)
        return NULL;
    // The key is the total of both sides, and its smaller half comes first.
    int size = (int)g->size[0], padding = 2 * (int)g->before[0];
    Shape in = feature_shape(draft->input);
    padding += !gives_shape(in, shape, padding, size, g->stride);
    if (g->size[1] != size || g->before[1] != g->before[0] || g->dilation[0] * g->dilation[1] > 1 ||
        !gives_shape(in, shape, padding, size, g->stride)) {
        import_fail(plan->import, value->node,
                    "nn's pools are square, with no dilation, and padded equally on all sides");
        return NULL;
    }
    draft_add_keys(plan, draft, "size=%d\n", size);
    add_strides(plan, draft, g->stride, 1);
    if (padding != size - 1)
        draft_add_keys(plan, draft, "padding=%d\n", padding);
    return draft;
}

static Draft *upsample(Plan *plan, Value *value, Shape shape) {
    Draft *draft = plain_layer(plan, "upsample", shape, value->inputs[0]);
    if (draft)
        draft_add_keys(plan, draft, "stride=%d\n", shape.width / feature_shape(draft->input).width);
    return draft;
}

static Draft *connected(Plan *plan, Value *value, Shape shape) {
    Import *import = plan->import;
    Value *x = value->inputs[0];
    while (x->kind == KIND_RESHAPE)
        x = x->inputs[0];
    Draft *draft = plain_layer(plan, "connected", shape, x->dims.rank == 4 ? x : value->inputs[0]);
    if (!draft)
        return NULL;
    Shape in = feature_shape(draft->input);
    Value *rows = value_transpose(import, value->inputs[1], (int64_t[]){1, 0});
    draft_set_weights(
        plan, draft,
        value_reshape(import, rows, DIMS(shape.channels, in.channels, in.height, in.width)));
    draft_add_keys(plan, draft, "output=%d\n", shape.channels);
    return draft;
}

static Draft *softmax(Plan *plan, Value *value) {
    Import *import = plan->import;
    int64_t classes = value->axis.length;
    if (value->count != import->batch * classes || value->axis.inner != 1 ||
        classes > MAX_CHANNELS) {
        import_fail(import, value->node,
                    "nn takes a softmax only in attention, in a head, or over "
                    "a classifier's classes");
        return NULL;
    }
    return plain_layer(plan, "softmax", (Shape){(int)classes, 1, 1},
                       value_reshape(import, value->inputs[0], DIMS(import->batch, classes)));
}

static Draft *new_layer(Plan *plan, Value *value) {
    if (value->kind == KIND_SOFTMAX)
        return softmax(plan, value);
    Shape shape;
    if (!picture_shape(plan->import, value, &shape))
        return NULL;
    switch (value->kind) {
    case KIND_INPUT: return plan->input;
    case KIND_POINTWISE: return lower_pointwise(plan, value);
    case KIND_CONVOLUTION: return convolution(plan, value, shape);
    case KIND_DECONVOLUTION: return deconvolution(plan, value, shape);
    case KIND_MAX_POOL:
    case KIND_AVERAGE_POOL: return pool(plan, value, shape);
    case KIND_GLOBAL_AVERAGE: return plain_layer(plan, "avgpool", shape, value->inputs[0]);
    case KIND_UPSAMPLE: return upsample(plan, value, shape);
    default:
        if (value->kind == KIND_MATMUL && value->dims.rank == 2 && value->inputs[1]->is_constant)
            return connected(plan, value, shape);
        import_fail(plan->import, value->node,
                    "no layer of nn does this here; see docs/onnx.md for the models that nn runs");
        return NULL;
    }
}

Draft *lower_layer(Plan *plan, Value *value) {
    if (!value->layer && !plan->import->failed) {
        value->layer = new_layer(plan, value);
        if (value->layer && value->layer->section && !value->layer->label)
            value->layer->label = label_of(plan->import, value->node);
    }
    return plan->import->failed ? NULL : value->layer;
}
