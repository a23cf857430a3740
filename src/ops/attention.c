#include "ops/attention.h"

#include "ops/layers.h"

// One pass with a running softmax, so that no row of scores is stored.
static void attend(const Attention *attention, const View *input, size_t pixel, int head,
                   float *out) {
    size_t length = (size_t)attention_length(attention, input), first = pixel / length * length;
    const float *query = view_pixel(input, pixel) + first_query_channel(attention, head);
    float largest = -INFINITY, total = 0;
    memset(out, 0, sizeof(float) * attention->value_channels);
    for (size_t other = first; other < first + length; other++) {
        const float *key = view_pixel(input, other) + first_key_channel(attention, head);
        const float *value = view_pixel(input, other) + first_value_channel(attention, head);
        float score = 0;
        for (int c = 0; c < attention->key_channels; c++)
            score += query[c] * key[c];
        score *= attention->scale;
        float decay = score > largest ? expf(largest - score) : 1;
        largest = fmaxf(largest, score);
        float weight = expf(score - largest);
        total = decay * total + weight;
        for (int c = 0; c < attention->value_channels; c++)
            out[c] = decay * out[c] + weight * value[c];
    }
    for (int c = 0; c < attention->value_channels; c++)
        out[c] /= total;
}

static void run_attention(const Step *step) {
    const Attention *attention = step->settings;
    const View *output = &step->outputs[0];
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++)
        for (int head = 0; head < attention->heads; head++)
            attend(attention, &step->inputs[0], pixel, head,
                   view_pixel(output, pixel) + (size_t)head * attention->value_channels);
}

const Op attention_op = {.name = "attention", .run = run_attention, .backward = attention_backward};

double attention_flops(const Attention *attention, Shape shape) {
    double pixels = (double)shape.height * shape.width;
    return 2 * pixels * pixels / attention->areas * attention->heads *
           (attention->key_channels + attention->value_channels);
}

static const Key keys[] = {
    INT_KEY(Attention, heads, "1", 1, MAX_CHANNELS),
    INT_KEY(Attention, key_channels, NULL, 1, MAX_CHANNELS),
    INT_KEY(Attention, areas, "1", 1, MAX_EXTENT),
    FLOAT_KEY(Attention, scale, NULL, 1e-9, NO_LIMIT),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network;
    Attention *attention = layer->settings;
    Shape input = layer->shape;
    int head_channels = input.channels / attention->heads;
    if (input.channels % attention->heads)
        return LAYER_FAIL(error, layer, "heads", "heads=%d must divide the input's %d channels",
                          attention->heads, input.channels);
    if (!cfg_find(layer->section, "key_channels")) {
        if (head_channels % 3)
            return LAYER_FAIL(error, layer, NULL,
                              "a head's %d channels are not three equal parts for its query, key "
                              "and value; set key_channels",
                              head_channels);
        attention->key_channels = head_channels / 3;
    }
    attention->value_channels = head_channels - 2 * attention->key_channels;
    if (attention->value_channels < 1)
        return LAYER_FAIL(error, layer, "key_channels",
                          "a query and a key of key_channels=%d leave none of a head's %d channels "
                          "for its value; use %d or fewer",
                          attention->key_channels, head_channels, (head_channels - 1) / 2);
    if (input.height * input.width % attention->areas)
        return LAYER_FAIL_SHAPE(error, layer, "areas", "areas=%d must divide the %dx%d pixels",
                                attention->areas, input.width, input.height);
    if (!cfg_find(layer->section, "scale"))
        attention->scale = 1 / sqrtf((float)attention->key_channels);
    layer->shape.channels = attention->heads * attention->value_channels;
    layer->flops = attention_flops(attention, input);
    return true;
}

const LayerKind attention_layer = {.name = "attention",
                                   .keys = keys,
                                   .settings_size = sizeof(Attention),
                                   .configure = configure,
                                   .op = &attention_op};
