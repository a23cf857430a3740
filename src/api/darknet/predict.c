// Running a network on Darknet's images, which the caller has already turned into floats.
#include "api/darknet/internal.h"
#include "base/alloc.h"

typedef struct {
    network *net;
    const float *planes;
    int batch;
} PredictCall;

bool read_output(Program *program, int index, View *view, Error *error) {
    Tensor tensor = program->graph->outputs[index].tensor;
    void *data = mirror_host(program_mirror(program, tensor.storage), ACCESS_READ, error);
    *view = tensor_view(program->graph, tensor, data);
    return data != NULL;
}

static Program *program_for(network *net, int batch, Error *error) {
    Program **program = &net->programs[batch > 1];
    if (*program && (*program)->graph->batch == batch)
        return *program;
    ProgramOptions options = net->model->options.program;
    options.batch = batch;
    program_free(*program);
    *program =
        program_compile(net->model->loaded.network, net->model->scope.device, &options, error);
    return *program;
}

static bool make_room(network *net, const Graph *graph, Error *error) {
    if (graph->batch <= net->capacity)
        return true;
    size_t bytes = sizeof(float) * graph->batch;
    Tensor last = graph->outputs[graph->output_count - 1].tensor;
    free(net->input);
    free(net->output);
    net->input = try_alloc(bytes * shape_size(tensor_shape(graph, graph->input)), error);
    net->output = try_alloc(bytes * shape_size(tensor_shape(graph, last)), error);
    net->capacity = net->input && net->output ? graph->batch : 0;
    return net->capacity > 0;
}

// The cfg's normalisation is in terms of bytes, and Darknet's planes are bytes / 255.
static void interleave(const Network *source, const float *planes, int batch, float *values) {
    int channels = source->input.channels;
    size_t pixels = (size_t)source->input.width * source->input.height;
    for (int picture = 0; picture < batch; picture++, values += pixels * channels) {
        for (int c = 0; c < channels; c++, planes += pixels) {
            const Preprocessing *steps = &source->preprocessing;
            int to = channels == 3 && steps->is_bgr ? 2 - c : c;
            float scale = to < MAX_PICTURE_CHANNELS ? 255 * steps->scale[to] : 1;
            float shift = to < MAX_PICTURE_CHANNELS ? steps->shift[to] : 0;
            for (size_t i = 0; i < pixels; i++)
                values[i * channels + to] = planes[i] * scale + shift;
        }
    }
}

// Darknet's [yolo] layer leaves its output activated.
static void activate_plane(const Head *head, int channel, float *plane, size_t size) {
    int index = channel % head_slot_values(head);
    float scale = index < 2 ? head->scale_xy : 1;
    if (index == 2 || index == 3)
        return;
    for (size_t i = 0; i < size; i++)
        plane[i] = (head->new_coords ? plane[i] : logistic(plane[i])) * scale - (scale - 1) / 2;
}

static bool copy_last_output(Program *program, float *plane, Error *error) {
    int last = program->graph->output_count - 1;
    const Head *head = program->graph->outputs[last].head;
    View view;
    if (!read_output(program, last, &view, error))
        return false;
    size_t pixels = (size_t)view.width * view.height;
    for (int picture = 0; picture < view.batch; picture++) {
        for (int c = 0; c < view.channels; c++, plane += pixels) {
            for (size_t i = 0; i < pixels; i++)
                plane[i] =
                    value_load(view.data, view.type, (picture * pixels + i) * view.pitch + c);
            if (head && head->kind == HEAD_YOLO)
                activate_plane(head, c, plane, pixels);
        }
    }
    return true;
}

static bool run_network(void *context, Error *error) {
    const PredictCall *call = context;
    network *net = call->net;
    Program *program = program_for(net, call->batch, error);
    if (!program || !make_room(net, program->graph, error))
        return false;
    interleave(net->model->loaded.network, call->planes, call->batch, net->input);
    if (!program_write(program, program->graph->input, net->input, error) ||
        !program_run(program, error) || !copy_last_output(program, net->output, error))
        return false;
    net->last_run = program;
    return true;
}

static float *predict(network *net, const float *planes, int batch) {
    if (!is_network(net))
        return NULL;
    net->last_run = NULL;
    PredictCall call = {net, planes, batch};
    bool ok = REQUIRE(planes, "the input is NULL") &&
              REQUIRE(batch >= 1 && batch <= MAX_BATCH, "a batch is from 1 to %d", MAX_BATCH) &&
              library_call(&net->model->scope, run_network, &call);
    return darknet_checked(ok) ? net->output : NULL;
}

float *network_predict_ptr(network *net, float *input) {
    return predict(net, input, net ? net->batch : 1);
}

// As in Darknet, the network's batch becomes 1, and channels beyond the network's are ignored.
static float *predict_fitted(network *net, image im, image (*fit)(image, int, int)) {
    if (!is_network(net))
        return NULL;
    Shape input = net->model->loaded.network->input;
    net->batch = 1;
    net->last_run = NULL;
    if (!is_image(im) || !DARKNET_REQUIRE(im.c >= input.channels,
                                          "the network takes %d channels, and the image has %d",
                                          input.channels, im.c))
        return NULL;
    if (im.w == input.width && im.h == input.height)
        return predict(net, im.data, 1);
    image fitted = fit(im, input.width, input.height);
    float *output = fitted.data ? predict(net, fitted.data, 1) : NULL;
    free_image(fitted);
    return output;
}

float *network_predict_image(network *net, image im) {
    return predict_fitted(net, im, resize_image);
}

float *network_predict_image_letterbox(network *net, image im) {
    return predict_fitted(net, im, letterbox_image);
}

det_num_pair *network_predict_batch(network *net, image im, int batch, int w, int h, float thresh,
                                    float hier, int *map, int relative, int letter) {
    (void)hier, (void)map; // for class trees, which nn does not load
    if (!predict(net, im.data, batch))
        return NULL;
    det_num_pair *pairs = calloc((size_t)batch, sizeof *pairs);
    if (!DARKNET_REQUIRE(pairs, "out of memory"))
        return NULL;
    for (int i = 0; i < batch; i++) {
        pairs[i] = decode_boxes(net, (BoxRequest){i, w, h, thresh, relative, letter});
        if (!pairs[i].dets) {
            free_batch_detections(pairs, i);
            return NULL;
        }
    }
    return pairs;
}
