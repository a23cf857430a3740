// Seeing through reshapes, transposes, slices and joins, to the channels that they pick.
#include "base/random.h"
#include "onnx/import/lower.h"

int64_t sample_below(int64_t count, int64_t seed) {
    Random random = random_seeded((uint64_t)seed);
    return (int64_t)(random_bits(&random) % (uint64_t)count);
}

// NULL unless the value is x times or over a number.
static Value *scaled_operand(Import *import, const Value *value, double *factor) {
    Value *x = value->is_layer_output ? NULL : value_affine_argument(value);
    if (!x || (value->function != FUNCTION_MUL && value->function != FUNCTION_DIV))
        return NULL;
    Value *constant = value->inputs[value->inputs[0] == x];
    if (constant->count != 1)
        return NULL;
    double number = value_evaluate(import, constant, 0);
    *factor = value->function == FUNCTION_MUL ? number : 1 / number;
    return x;
}

ValueElement unscaled_source(Import *import, ValueElement element, double *factor) {
    for (;;) {
        element = element_source(import, element);
        double number;
        Value *x = import->failed ? NULL : scaled_operand(import, element.value, &number);
        if (!x || (!factor && number != 1))
            return element;
        if (factor)
            *factor *= number;
        element.value = x;
    }
}

bool locate_element(Plan *plan, ValueElement element, Location *location) {
    const OnnxNode *reader = element.value->node;
    element = unscaled_source(plan->import, element, NULL);
    Value *value = element.value;
    if (plan->import->failed || value->is_constant)
        return import_fail(plan->import, reader,
                           "a constant stands among a layer's channels, which no layer of nn does");
    if (value->kind == KIND_MATMUL && !value->inputs[0]->is_constant &&
        !value->inputs[1]->is_constant)
        return locate_in_attention(plan, element, location);
    Draft *layer = lower_layer(plan, value);
    if (!layer)
        return false;
    Shape shape = layer->shape;
    int64_t rows = element.index / shape.width, planes = rows / shape.height;
    *location = (Location){layer, (int)(planes / shape.channels), (int)(planes % shape.channels),
                           (int)(rows % shape.height), (int)(element.index % shape.width)};
    return true;
}

typedef struct {
    Plan *plan;
    Value *value;
    Shape shape;
    Feature *feature;
} Picking;

static bool locate_pixel(const Picking *picking, int channel, int y, int x, Location *location) {
    int64_t index = ((int64_t)channel * picking->shape.height + y) * picking->shape.width + x;
    return locate_element(picking->plan, (ValueElement){picking->value, index}, location);
}

static bool stays_in_place(const Picking *picking, int64_t channel, int64_t y, int64_t x) {
    Location at = {0};
    const Channel *picked = &picking->feature->channels[channel];
    int step = picking->feature->step;
    return locate_pixel(picking, (int)channel, (int)y, (int)x, &at) && at.picture == 0 &&
           at.layer == picked->layer && at.channel == picked->index &&
           at.y == y * step + picked->row && at.x == x * step + picked->column;
}

// Rearrangements are regular, so this checks each channel, row and column, not each element.
static bool pick_channels(const Picking *picking) {
    Shape shape = picking->shape;
    Feature *feature = picking->feature;
    for (int c = 0; c < shape.channels; c++) {
        Location at = {0};
        if (!locate_pixel(picking, c, 0, 0, &at) || !at.layer)
            return false;
        if (c == 0)
            feature->step = at.layer->shape.height / shape.height;
        feature->channels[c] = (Channel){at.layer, at.channel, at.y, at.x};
        if (at.layer->shape.height != shape.height * feature->step ||
            at.layer->shape.width != shape.width * feature->step || at.y >= feature->step ||
            at.x >= feature->step || !stays_in_place(picking, c, shape.height - 1, shape.width - 1))
            return false;
    }
    for (int i = 0; i < max_int(shape.height, shape.width); i++) {
        int64_t channel = sample_below(shape.channels, i);
        if (!stays_in_place(picking, channel, i % shape.height, sample_below(shape.width, ~i)) ||
            !stays_in_place(picking, channel, sample_below(shape.height, ~i), i % shape.width))
            return false;
    }
    return true;
}

bool picture_shape(Import *import, const Value *value, Shape *shape) {
    Dims dims = value->dims;
    if (dims.rank == 2)
        dims = DIMS(dims.size[0], dims.size[1], 1, 1);
    if (dims.rank != 4 || dims.size[0] != import->batch || value->count == 0)
        return import_fail(import, value->node,
                           "it works on a tensor of %s, and nn's layers on N x C x H x W; see "
                           "docs/onnx.md for the models that nn runs",
                           dims_text(import, &value->dims));
    if (dims.size[1] > MAX_CHANNELS || dims.size[2] > MAX_EXTENT || dims.size[3] > MAX_EXTENT)
        return import_fail(import, value->node,
                           "a tensor of %s is over the limit of %d channels or %d pixels a side",
                           dims_text(import, &dims), MAX_CHANNELS, MAX_EXTENT);
    *shape = (Shape){(int)dims.size[1], (int)dims.size[2], (int)dims.size[3]};
    return !import->failed;
}

Feature *lower_feature(Plan *plan, Value *value, bool may_skip_pixels) {
    Import *import = plan->import;
    Shape shape = {0};
    if (!value->feature && picture_shape(import, value, &shape)) {
        Picking picking = {plan, value, shape, feature_create(plan, shape.channels)};
        if (pick_channels(&picking))
            value->feature = picking.feature;
    }
    if (!value->feature || (value->feature->step > 1 && !may_skip_pixels))
        import_fail(import, value->node,
                    "it moves pixels in a way that no layer of nn does; see docs/onnx.md for the "
                    "models that nn runs");
    return import->failed ? NULL : value->feature;
}
