// Activations, scalings, sums and products. An activation is known by its values at sample points,
// however it is spelled.
#include "onnx/import/lower.h"

enum { MAX_ACTIVATION_DEPTH = 10 };

// Wide enough for constants that were rounded to fp16.
#define ACTIVATION_TOLERANCE 5e-4

static const float sample_points[] = {-20,  -7,   -4.5F, -3.2F, -2.7F, -2.1F, -1.5F,
                                      -.9F, -.4F, -.05F, .05F,  .45F,  .95F,  1.4F,
                                      2.2F, 2.8F, 3.3F,  4.4F,  6.5F,  30};

static bool depends_only_on(const Value *value, const Value *argument, int depth) {
    if (value == argument || value->is_constant)
        return value == argument || value->count == 1;
    if (value->kind != KIND_POINTWISE || depth == 0)
        return false;
    for (int i = 0; i < value->input_count; i++)
        if (!depends_only_on(value->inputs[i], argument, depth - 1))
            return false;
    return true;
}

typedef struct {
    Probe probe;
    double x;
} PointProbe;

static double read_point(Probe *probe, ValueElement element) {
    (void)element;
    return ((PointProbe *)probe)->x;
}

static bool match_activation(Import *import, Value *value, Value *argument, Activation *best) {
    double results[COUNT_OF(sample_points)], least = ACTIVATION_TOLERANCE;
    PointProbe probe = {.probe = {argument, read_point}};
    import->probe = &probe.probe;
    for (int i = 0; i < COUNT_OF(sample_points); i++) {
        probe.x = sample_points[i];
        results[i] = value_evaluate(import, value, 0);
    }
    import->probe = NULL;
    for (Activation activation = 0; activation_is_fusable(activation); activation++) {
        double worst = 0;
        for (int i = 0; i < COUNT_OF(sample_points) && worst < least; i++) {
            double expected = activate(activation, sample_points[i]);
            double difference = fabs(results[i] - expected) / (1 + fabs(expected));
            worst = difference <= worst ? worst : difference;
        }
        if (worst < least) {
            least = worst;
            *best = activation;
        }
    }
    return least < ACTIVATION_TOLERANCE;
}

static Value *first_variable(const Value *value) {
    int i = 0;
    while (value->inputs[i]->is_constant)
        i++;
    return value->inputs[i];
}

// The earliest value of which this one is an activation, or NULL.
static Value *activation_argument(Import *import, Value *value, Activation *activation) {
    Value *candidates[MAX_ACTIVATION_DEPTH];
    int count = 0;
    for (Value *x = value; count < MAX_ACTIVATION_DEPTH && x->kind == KIND_POINTWISE;)
        x = candidates[count++] = first_variable(x);
    while (count--)
        if (same_dims(&candidates[count]->dims, &value->dims) &&
            depends_only_on(value, candidates[count], MAX_ACTIVATION_DEPTH) &&
            match_activation(import, value, candidates[count], activation) &&
            *activation != ACTIVATION_LINEAR)
            return candidates[count];
    return NULL;
}

static Draft *activation_layer(Plan *plan, Value *argument, Activation activation) {
    Feature *input = lower_feature(plan, argument, false);
    if (!input)
        return NULL;
    Draft *draft = plan_add(plan, "activation", feature_shape(input), input);
    draft->has_activation = true;
    draft->activation = activation;
    return draft;
}

// It stays a depthwise convolution unless it merges into the layer before.
static Draft *scaling_layer(Plan *plan, const Value *value, Value *argument) {
    Import *import = plan->import;
    Feature *input = lower_feature(plan, argument, false);
    if (!input)
        return NULL;
    int channels = input->count;
    Draft *draft = plan_add(plan, "convolutional", feature_shape(input), input);
    draft_set_weights(plan, draft,
                      value_broadcast(import, value_scalar(import, 1), DIMS(channels, 1, 1, 1)));
    draft->only_scales = true;
    draft->size = 1;
    draft_add_keys(plan, draft, "filters=%d\ngroups=%d\nsize=1\n", channels, channels);
    bool constant_is_first = value->inputs[1] == argument;
    Value *constant = value->inputs[!constant_is_first];
    for (int c = 0; c < channels; c++) {
        float number = (float)value_evaluate(import, constant, constant->count > 1 ? c : 0);
        if (value->function == FUNCTION_MUL || value->function == FUNCTION_DIV)
            draft->scale[c] = value->function == FUNCTION_MUL ? number : 1 / number;
        else if (value->function == FUNCTION_SUB && constant_is_first)
            draft->scale[c] = -1, draft->shift[c] = number;
        else
            draft->shift[c] = value->function == FUNCTION_ADD ? number : -number;
    }
    return draft;
}

// NULL if no layer joins the two in this way.
static const char *joining_section(Function function, Shape whole, Shape other) {
    if (same_shape(whole, other))
        return function == FUNCTION_ADD ? "shortcut" : "sam";
    bool fits = same_shape(other, (Shape){whole.channels, 1, 1}) ||
                same_shape(other, (Shape){1, whole.height, whole.width});
    return fits && function == FUNCTION_MUL ? "scale_channels" : NULL;
}

static Draft *joining_layer(Plan *plan, const Value *value) {
    Value *const *operands = value->inputs;
    if ((value->function != FUNCTION_ADD && value->function != FUNCTION_MUL) ||
        operands[0]->is_constant || operands[1]->is_constant ||
        operands[0]->dims.rank != operands[1]->dims.rank)
        return NULL;
    bool first_is_whole = operands[0]->count == value->count;
    Feature *whole = lower_feature(plan, operands[!first_is_whole], false);
    Feature *other = lower_feature(plan, operands[first_is_whole], false);
    if (!whole || !other)
        return NULL;
    Shape shape = feature_shape(whole);
    const char *section = joining_section(value->function, shape, feature_shape(other));
    if (!section)
        return NULL;
    Draft *draft = plan_add(plan, section, shape, other);
    draft->has_activation = true;
    draft_refer(plan, draft, "from", &whole, 1);
    if (other->count < whole->count)
        draft_add_keys(plan, draft, "scale_wh=1\n");
    return draft;
}

Draft *lower_pointwise(Plan *plan, Value *value) {
    Activation activation = ACTIVATION_LINEAR;
    Value *argument = activation_argument(plan->import, value, &activation);
    if (argument)
        return activation_layer(plan, argument, activation);
    argument = value_affine_argument(value);
    Draft *draft = argument ? scaling_layer(plan, value, argument) : joining_layer(plan, value);
    if (!draft)
        import_fail(
            plan->import, value->node,
            "this is none of nn's activations (see docs/cfg.md), no scaling by channel, and "
            "no sum or product of layers");
    return draft;
}
