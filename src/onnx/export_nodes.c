#include "onnx/export_nodes.h"

#include "onnx/export_quantised.h"
#include "ops/batchnorm.h"
#include "ops/connected.h"
#include "ops/convolutional.h"
#include "ops/crop.h"
#include "ops/deconvolutional.h"
#include "ops/implicit.h"
#include "ops/layers.h"
#include "ops/local_avgpool.h"
#include "ops/lrn.h"
#include "ops/reorg.h"
#include "ops/shortcut.h"
#include "ops/softmax.h"
#include "ops/upsample.h"
#include "passes/passes.h"

enum { AXIS_CHANNELS = 1, AXIS_ROWS, AXIS_COLUMNS };

// A node that is being translated, with its first input.
typedef struct {
    const Node *node;
    Name x;
    Shape in, out;
} Source;

Name onnx_value(OnnxBuilder *onnx, Tensor tensor) {
    Name whole = onnx->values[tensor.storage];
    return tensor_is_whole(onnx->graph, tensor)
               ? whole
               : onnx_slice(onnx, whole, AXIS_CHANNELS, tensor.first_channel, tensor.channels);
}

static Name shaped(OnnxBuilder *onnx, Name x, Shape shape) {
    return onnx_reshape(onnx, x, INTS(BATCH, shape.channels, shape.height, shape.width));
}

static View parameter_of(const OnnxBuilder *onnx, const Node *node, int input) {
    Tensor tensor = node->inputs[input];
    return tensor_view(onnx->graph, tensor, onnx->graph->storages[tensor.storage].values);
}

// A copy that is [rows][channels][taps].
static const float *channels_first(OnnxBuilder *onnx, View weights) {
    const float *first = onnx->weight_room;
    for (int row = 0; row < weights.batch; row++)
        for (int c = 0; c < weights.channels; c++)
            for (int tap = 0; tap < weights.width; tap++)
                *onnx->weight_room++ = view_at(&weights, row, 0, tap)[c];
    return first;
}

static Name zero_padded(OnnxBuilder *onnx, Name x, int channels, int rows, int columns) {
    return NODE(onnx, "Pad", x, onnx_ints(onnx, INTS(0, 0, 0, 0, 0, channels, rows, columns)));
}

// Sets the geometry of the last node. Darknet's output size does not follow from equal padding, so
// the far sides get what the last window needs. That can be less than none.
static Name slide_window(OnnxBuilder *onnx, const Source *source, Name result, PoolWindow window,
                         int dilation) {
    Shape in = source->in, out = source->out;
    int reach = (window.size - 1) * dilation + 1 - window.offset;
    int bottom = (out.height - 1) * window.stride_y + reach - in.height;
    int right = (out.width - 1) * window.stride_x + reach - in.width;
    onnx_set_ints(onnx, "kernel_shape", INTS(window.size, window.size));
    onnx_set_ints(onnx, "strides", INTS(window.stride_y, window.stride_x));
    onnx_set_ints(onnx, "pads",
                  INTS(window.offset, window.offset, max_int(bottom, 0), max_int(right, 0)));
    if (bottom <= -window.stride_y)
        result = onnx_slice(onnx, result, AXIS_ROWS, 0, out.height);
    if (right <= -window.stride_x)
        result = onnx_slice(onnx, result, AXIS_COLUMNS, 0, out.width);
    return result;
}

static const Layer *layer_of(const OnnxBuilder *onnx, const Node *node) {
    return &onnx->graph->network->layers[node->origin->index];
}

static bool is_transposed(const OnnxBuilder *onnx, const Node *node) {
    return layer_of(onnx, node)->kind == &deconvolutional_layer;
}

// The layer's first node stands for its col2im and bias too, which then pass their input on.
static Name transposed_convolution(OnnxBuilder *onnx, const Source *source) {
    const Node *col2im = source->node;
    while (col2im->op != &col2im_op)
        col2im++;
    const Col2im *w = col2im->settings;
    const Parameter *biases = layer_of(onnx, source->node)->parameters, *weights = biases + 1;
    int filters = biases->channels, channels = weights->channels;
    Name kernel = onnx_floats(onnx, onnx->weight_room, INTS(channels, filters, w->size, w->size));
    for (int c = 0; c < channels; c++)
        for (int f = 0; f < filters; f++)
            for (int tap = 0; tap < w->size * w->size; tap++)
                *onnx->weight_room++ = weights->values[((size_t)tap * filters + f) * channels + c];
    Name result = NODE(onnx, "ConvTranspose", source->x, kernel,
                       onnx_floats(onnx, biases->values, INTS(filters)));
    onnx_set_ints(onnx, "kernel_shape", INTS(w->size, w->size));
    onnx_set_ints(onnx, "strides", INTS(w->stride, w->stride));
    onnx_set_ints(onnx, "pads", INTS(w->padding, w->padding, w->padding, w->padding));
    return result;
}

static Name unchanged(OnnxBuilder *onnx, const Source *source) {
    (void)onnx;
    return source->x;
}

static Name attention(OnnxBuilder *onnx, const Source *source) {
    return onnx_attend(onnx, source->node->settings, source->x, source->out);
}

static Name convolution(OnnxBuilder *onnx, const Source *source) {
    if (is_transposed(onnx, source->node))
        return transposed_convolution(onnx, source);
    const Window *w = source->node->settings;
    View weights = parameter_of(onnx, source->node, CONVOLUTION_WEIGHTS);
    Interval range = source->node->origin->int8_range;
    bool is_int8 = onnx->is_int8 && rounds_operands_to(onnx->graph, source->node, PRECISION_INT8);
    Name x = is_int8 ? onnx_quantised_activation(onnx, source->x, range) : source->x;
    Name result = NODE(onnx, "Conv", x,
                       (is_int8 ? onnx_quantised_weights : onnx_floats)(
                           onnx, channels_first(onnx, weights),
                           INTS(weights.batch, weights.channels, w->size, w->size)));
    onnx_set_int(onnx, "group", w->groups);
    onnx_set_ints(onnx, "dilations", INTS(w->dilation, w->dilation));
    PoolWindow window = {w->size, w->stride_x, w->stride_y, w->padding * w->dilation};
    return slide_window(onnx, source, result, window, w->dilation);
}

static Name pool(OnnxBuilder *onnx, const Source *source) {
    Name result =
        NODE(onnx, source->node->op == &maxpool_op ? "MaxPool" : "AveragePool", source->x);
    return slide_window(onnx, source, result, *(const PoolWindow *)source->node->settings, 1);
}

static Name bias(OnnxBuilder *onnx, const Source *source) {
    if (is_transposed(onnx, source->node))
        return source->x;
    View values = parameter_of(onnx, source->node, BATCHNORM_BIAS);
    return NODE(onnx, "Add", source->x,
                onnx_floats(onnx, values.data, INTS(values.channels, 1, 1)));
}

static Name batchnorm(OnnxBuilder *onnx, const Source *source) {
    static const int order[] = {BATCHNORM_SCALE, BATCHNORM_BIAS, BATCHNORM_MEAN,
                                BATCHNORM_VARIANCE};
    Name inputs[1 + COUNT_OF(order)] = {source->x};
    for (int i = 0; i < COUNT_OF(order); i++)
        inputs[i + 1] = onnx_floats(onnx, parameter_of(onnx, source->node, order[i]).data,
                                    INTS(source->in.channels));
    Name result = onnx_node(onnx, "BatchNormalization", inputs, COUNT_OF(inputs));
    onnx_set_float(onnx, "epsilon", BATCH_NORM_EPSILON);
    return result;
}

static Name activation(OnnxBuilder *onnx, const Source *source) {
    return onnx_activate(onnx, *(const Activation *)source->node->settings, source->x);
}

// Channels that fill no whole round are repeated from the first, which changes no maximum.
static Name depth_maxpool(OnnxBuilder *onnx, const Source *source) {
    int groups = source->out.channels, ragged = source->in.channels % groups;
    Name x = source->x;
    if (ragged) {
        Name parts[] = {x, onnx_slice(onnx, x, AXIS_CHANNELS, ragged, groups - ragged)};
        x = onnx_concat(onnx, parts, 2, AXIS_CHANNELS);
    }
    x = onnx_reshape(onnx, x, INTS(BATCH, -1, (int64_t)shape_size(source->out)));
    return shaped(onnx, onnx_reduce(onnx, "ReduceMax", x, INTS(1)), source->out);
}

static Name avgpool(OnnxBuilder *onnx, const Source *source) {
    return NODE(onnx, "GlobalAveragePool", source->x);
}

static Name multiply(OnnxBuilder *onnx, const Source *source) {
    return NODE(onnx, "Mul", source->x, onnx_value(onnx, source->node->inputs[1]));
}

// A route's copies stand together, and the last of them gives the Concat.
static Name concatenation(OnnxBuilder *onnx, const Source *source) {
    const Node *last = source->node;
    const Layer *layer = layer_of(onnx, last);
    Tensor slice = last->outputs[0];
    if (slice.first_channel + slice.channels < layer->shape.channels)
        return NULL;
    int count = layer->input_count;
    Name *parts = graph_allocate(onnx->graph, sizeof *parts * count);
    for (int i = 0; i < count; i++)
        parts[i] = onnx_value(onnx, last[i + 1 - count].inputs[0]);
    return onnx_concat(onnx, parts, count, AXIS_CHANNELS);
}

static Name sampled(OnnxBuilder *onnx, Name x, int axis, int extent, int source_extent) {
    int64_t *indices = graph_allocate(onnx->graph, sizeof *indices * extent);
    for (int i = 0; i < extent; i++) {
        int index = shortcut_source(i, extent, source_extent);
        indices[i] = index < 0 ? source_extent : index;
    }
    return onnx_gather(onnx, x, axis, (Ints){indices, extent});
}

// A shortcut's input in the shape of its output. Cells that it skips read a border of zeros.
static Name shortcut_input(OnnxBuilder *onnx, const Source *source, int input) {
    Tensor tensor = source->node->inputs[input];
    Shape in = tensor_shape(onnx->graph, tensor), out = source->out;
    tensor.channels = min_int(in.channels, out.channels);
    Name x = onnx_value(onnx, tensor);
    if (!same_plane(in, out)) {
        x = sampled(onnx, zero_padded(onnx, x, 0, 1, 1), AXIS_ROWS, out.height, in.height);
        x = sampled(onnx, x, AXIS_COLUMNS, out.width, in.width);
    }
    return in.channels < out.channels ? zero_padded(onnx, x, out.channels - in.channels, 0, 0) : x;
}

static Name add(OnnxBuilder *onnx, const Source *source) {
    return NODE(onnx, "Add", source->x, shortcut_input(onnx, source, 1));
}

static Name weighted_sum(OnnxBuilder *onnx, const Source *source) {
    const ShortcutSettings *settings = source->node->settings;
    int count = source->node->input_count - 1;
    View weights = parameter_of(onnx, source->node, count);
    Name *terms = graph_allocate(onnx->graph, sizeof *terms * count);
    for (int i = 0; i < count; i++) {
        Name factors = onnx_floats(onnx, onnx->weight_room, INTS(weights.channels, 1, 1));
        for (int c = 0; c < weights.channels; c++)
            *onnx->weight_room++ = shortcut_weight(&weights, settings->weights_normalization, i, c);
        terms[i] = NODE(onnx, "Mul", shortcut_input(onnx, source, i), factors);
    }
    return onnx_node(onnx, "Sum", terms, count);
}

static Name upsample(OnnxBuilder *onnx, const Source *source) {
    const UpsampleSettings *settings = source->node->settings;
    int stride = abs(settings->stride);
    float scale = settings->scale;
    Name result;
    if (settings->stride < 0) {
        result = slide_window(onnx, source, NODE(onnx, "AveragePool", source->x),
                              (PoolWindow){stride, stride, stride, 0}, 1);
        scale *= (float)(stride * stride);
    } else {
        float *factors = graph_allocate(onnx->graph, 4 * sizeof *factors);
        for (int axis = 0; axis < 4; axis++)
            factors[axis] = axis < AXIS_ROWS ? 1 : (float)stride;
        result = NODE(onnx, "Resize", source->x, "", onnx_floats(onnx, factors, INTS(4)));
        // OpenCV 4 does not know the default mode.
        onnx_set_text(onnx, "mode", "nearest");
        onnx_set_text(onnx, "coordinate_transformation_mode", "asymmetric");
        onnx_set_text(onnx, "nearest_mode", "floor");
    }
    return scale == 1 ? result : onnx_with_scalar(onnx, "Mul", result, scale);
}

// This puts channels first, unlike nn's reshape; so do the weights that `connected` writes.
static Name reshape(OnnxBuilder *onnx, const Source *source) {
    return shaped(onnx, source->x, source->out);
}

static Name connected(OnnxBuilder *onnx, const Source *source) {
    View weights = parameter_of(onnx, source->node, CONNECTED_WEIGHTS);
    Name matrix =
        onnx_floats(onnx, channels_first(onnx, weights), INTS(weights.batch, source->in.channels));
    Name product = NODE(onnx, "Gemm", NODE(onnx, "Flatten", source->x), matrix);
    onnx_set_int(onnx, "transB", 1);
    return shaped(onnx, product, source->out);
}

static Name softmax(OnnxBuilder *onnx, const Source *source) {
    const SoftmaxSettings *settings = source->node->settings;
    Name x = onnx_reshape(onnx, source->x, INTS(BATCH, settings->groups, -1));
    if (settings->temperature != 1)
        x = onnx_with_scalar(onnx, "Div", x, settings->temperature);
    return shaped(onnx, onnx_softmax(onnx, x, 2), source->out);
}

static Name crop(OnnxBuilder *onnx, const Source *source) {
    Shape in = source->in, out = source->out;
    Name x = onnx_slice(onnx, source->x, AXIS_ROWS, (in.height - out.height) / 2, out.height);
    x = onnx_slice(onnx, x, AXIS_COLUMNS, (in.width - out.width) / 2, out.width);
    if (((const CropSettings *)source->node->settings)->noadjust)
        return x;
    return onnx_with_scalar(onnx, "Sub", onnx_with_scalar(onnx, "Mul", x, 2), 1);
}

static Name reorg(OnnxBuilder *onnx, const Source *source) {
    const ReorgSettings *settings = source->node->settings;
    Shape deep = settings->input_is_deep ? source->in : source->out;
    int s = settings->stride, channels = deep.channels / (s * s);
    Name x = onnx_reshape(onnx, source->x,
                          settings->reverse ? INTS(BATCH, s, s, channels, deep.height, deep.width)
                                            : INTS(BATCH, channels, deep.height, s, deep.width, s));
    x = onnx_transpose(onnx, x,
                       settings->reverse ? INTS(0, 3, 4, 1, 5, 2) : INTS(0, 3, 5, 1, 2, 4));
    return shaped(onnx, x, source->out);
}

// ONNX Runtime's own LRN takes odd sizes only, and Darknet's differs from it. So the channels
// become rows, and a convolution adds up their squares.
static Name lrn(OnnxBuilder *onnx, const Source *source) {
    const LrnSettings *settings = source->node->settings;
    float *ones = graph_allocate(onnx->graph, sizeof *ones * settings->size);
    for (int i = 0; i < settings->size; i++)
        ones[i] = 1;
    Name squares = onnx_reshape(onnx, NODE(onnx, "Mul", source->x, source->x),
                                INTS(BATCH, 1, source->in.channels, -1));
    Name sums = NODE(onnx, "Conv", squares, onnx_floats(onnx, ones, INTS(1, 1, settings->size, 1)));
    onnx_set_ints(onnx, "pads", INTS((settings->size - 1) / 2, 0, settings->size / 2, 0));
    if (settings->subtracted_channel != NO_CHANNEL)
        sums = NODE(onnx, "Sub", sums,
                    onnx_slice(onnx, squares, AXIS_ROWS, settings->subtracted_channel, 1));
    Name base = onnx_with_scalar(onnx, "Mul", shaped(onnx, sums, source->in), settings->weight);
    base = onnx_with_scalar(onnx, "Add", base, settings->k);
    return NODE(onnx, "Div", source->x, onnx_with_scalar(onnx, "Pow", base, settings->beta));
}

static Name implicit(OnnxBuilder *onnx, const Source *source) {
    Name values = onnx_floats(onnx, channels_first(onnx, parameter_of(onnx, source->node, 0)),
                              INTS(1, source->out.channels, source->out.height, 1));
    Name input_shape = NODE(onnx, "Shape", onnx_value(onnx, onnx->graph->input));
    Name sizes[] = {onnx_slice(onnx, input_shape, 0, 0, 1), NULL};
    sizes[1] = onnx_ints(onnx, INTS(1, 1, 1));
    return NODE(onnx, "Expand", values, onnx_concat(onnx, sizes, 2, 0));
}

static const struct {
    const Op *op;
    Name (*translate)(OnnxBuilder *onnx, const Source *source);
} translations[] = {
    {&activation_op, activation},
    {&add_op, add},
    {&attention_op, attention},
    {&avgpool_op, avgpool},
    {&batchnorm_op, batchnorm},
    {&bias_op, bias},
    {&col2im_op, unchanged},
    {&connected_op, connected},
    {&convolution_op, convolution},
    {&copy_op, concatenation},
    {&crop_op, crop},
    {&depth_maxpool_op, depth_maxpool},
    {&implicit_op, implicit},
    {&local_avgpool_op, pool},
    {&lrn_op, lrn},
    {&maxpool_op, pool},
    {&multiply_op, multiply},
    {&normalization_op, lrn},
    {&reorg_op, reorg},
    {&reshape_op, reshape},
    {&softmax_op, softmax},
    {&upsample_op, upsample},
    {&weighted_sum_op, weighted_sum},
};

static bool add_node(OnnxBuilder *onnx, const Node *node, Error *error) {
    onnx->origin = node->origin;
    const Layer *layer = layer_of(onnx, node);
    for (int i = 0; i < COUNT_OF(translations); i++) {
        if (translations[i].op != node->op)
            continue;
        Source source = {node, node->op == &copy_op ? NULL : onnx_value(onnx, node->inputs[0]),
                         tensor_shape(onnx->graph, node->inputs[0]),
                         tensor_shape(onnx->graph, node->outputs[0])};
        onnx->values[node->outputs[0].storage] = translations[i].translate(onnx, &source);
        return true;
    }
    return LAYER_FAIL(error, layer, NULL, "layer %d, [%s], cannot be exported to ONNX%s",
                      layer->index, layer->kind->name,
                      layer->head ? " while a later layer reads its output; have that layer read "
                                    "the one before the head"
                                  : "");
}

bool onnx_add_nodes(OnnxBuilder *onnx, Error *error) {
    for (int i = 0; i < onnx->graph->node_count; i++)
        if (!add_node(onnx, &onnx->graph->nodes[i], error))
            return false;
    return true;
}
