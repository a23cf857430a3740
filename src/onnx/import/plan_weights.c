// Copies the file's weights into the network, in nn's order.
#include <float.h>

#include "onnx/import/evaluate.h"
#include "onnx/import/plan.h"

// A file may repeat a constant, so this many weights are allowed beyond one for each of its bytes.
enum { SPARE_WEIGHTS = 1 << 24 };

static int stored_filter(const Draft *draft, int filter) {
    return draft->position ? draft->position[filter] : filter;
}

// Each takes one filter, as [channel][row][column].

static void transpose_filter(const float *from, float scale, float *to, int taps, int channels) {
    if (taps == 1) {
        for (int c = 0; c < channels; c++)
            to[c] = from[c] * scale;
        return;
    }
    for (int tap = 0; tap < taps; tap++)
        for (int c = 0; c < channels; c++)
            *to++ = from[(size_t)c * taps + tap] * scale;
}

// Into a larger window, or onto rearranged channels.
static void scatter_filter(const Draft *draft, const float *from, float scale, float *to,
                           int channels) {
    const int64_t *size = draft->weights->dims.size;
    int step = draft->taps ? draft->taps->step : 1;
    memset(to, 0, sizeof *to * draft->size * draft->size * channels);
    for (int c = 0; c < size[1]; c++) {
        Channel channel = draft->taps ? draft->taps->channels[c] : (Channel){.index = c};
        for (int y = 0; y < size[2]; y++) {
            size_t tap = (size_t)((draft->offset[0] + y) * step + channel.row) * draft->size +
                         draft->offset[1] * step + channel.column;
            for (int x = 0; x < size[3]; x++, tap += step)
                to[tap * channels + channel.index] += *from++ * scale;
        }
    }
}

static void write_filters(const Draft *draft, const float *from, const Parameter *to) {
    const int64_t *size = draft->weights->dims.size;
    for (int f = 0; f < size[0]; f++, from += size[1] * size[2] * size[3]) {
        float *row = to->values + (size_t)stored_filter(draft, f) * to->taps * to->channels;
        if (draft->taps || to->taps != size[2] * size[3])
            scatter_filter(draft, from, draft->scale[f], row, to->channels);
        else
            transpose_filter(from, draft->scale[f], row, to->taps, to->channels);
    }
}

// From [channel][filter][tap].
static void write_transposed_filters(const Draft *draft, const float *from, const Parameter *to) {
    int filters = draft->shape.channels;
    for (int c = 0; c < to->channels; c++)
        for (int f = 0; f < filters; f++)
            for (int tap = 0; tap < draft->size * draft->size; tap++)
                to->values[((size_t)tap * filters + f) * to->channels + c] =
                    *from++ * draft->scale[f];
}

static bool is_transposed(const Draft *draft) {
    return strcmp(draft->section, "deconvolutional") == 0;
}

static bool fits(const Draft *draft, const Layer *layer) {
    if (!draft->weights || layer->parameter_count != 2)
        return !draft->weights && layer->parameter_count == 0;
    const Parameter *weights = &layer->parameters[1];
    const int64_t *size = draft->weights->dims.size;
    int64_t filters = draft->shape.channels, taps = (int64_t)draft->size * draft->size;
    if (strcmp(draft->section, "connected") == 0)
        taps = size[2] * size[3];
    int64_t channels = is_transposed(draft) ? size[0] : draft->taps ? draft->input->count : size[1];
    return layer->parameters[0].channels == filters && weights->channels == channels &&
           (int64_t)weights->rows * weights->taps == filters * taps;
}

static bool all_finite(const Parameter *parameter) {
    int bad = 0;
    for (size_t i = 0, size = parameter_size(parameter); i < size; i++)
        bad |= !(fabsf(parameter->values[i]) <= FLT_MAX);
    return !bad;
}

static void write_layer(Import *import, const Draft *draft, const Layer *layer, float *room) {
    const Parameter *biases = &layer->parameters[0], *weights = &layer->parameters[1];
    for (int f = 0; f < draft->shape.channels; f++)
        biases->values[stored_filter(draft, f)] = draft->shift[f];
    const float *numbers = value_floats(import, draft->weights, room);
    if (import->failed)
        return;
    (is_transposed(draft) ? write_transposed_filters : write_filters)(draft, numbers, weights);
    if (!all_finite(biases) || !all_finite(weights))
        import_fail(import, NULL,
                    "the weights of layer %d (%s) are infinite or NaN; the training diverged, or "
                    "the file is damaged",
                    layer->index, draft->label ? draft->label : draft->section);
}

void plan_write_weights(Plan *plan, Network *network) {
    Import *import = plan->import;
    size_t largest = 0;
    for (int i = 0; i < plan->count; i++) {
        const Draft *draft = plan->layers[i];
        if (!fits(draft, &network->layers[i]))
            import_fail(import, NULL,
                        "with --set, the file's weights no longer fit layer %d; to change a "
                        "layer's size, export a cfg, edit it and train it",
                        i);
        if (draft->weights)
            largest = max_size(largest, (size_t)draft->weights->count);
    }
    if (network_parameter_size(network) > 2 * import->source_bytes + SPARE_WEIGHTS)
        import_fail(import, NULL, "it describes far more weights than it holds");
    float *room = import->failed ? NULL : import_try_reserve(import, sizeof *room * largest);
    if (room && !network_allocate_parameters(network, import->error))
        import->failed = true;
    for (int i = 0; i < plan->count && !import->failed; i++)
        if (plan->layers[i]->weights)
            write_layer(import, plan->layers[i], &network->layers[i], room);
}
