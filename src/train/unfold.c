#include "train/unfold.h"

#include "base/alloc.h"
#include "cpu/device.h"
#include "model/lower.h"
#include "ops/batchnorm.h"
#include "train/loader.h"

enum { MEASURED_PICTURES = 16 };
// Folding leaves filters of very different norms, and Adam turns each at a rate inversely
// proportional to its norm. Batch norm makes the norm free to choose, so all get the same.
#define FILTER_NORM 2.0
#define MOST_GAIN 100.0 // for a filter that is all but zero

// The values before one layer's activation.
typedef struct {
    const Layer *layer;
    int output; // of the graph
    double count, *sums, *squares;
} Probe;

typedef struct {
    Probe *items;
    int count;
} Probes;

static Probes add_probes(Graph *graph, const Network *network) {
    Probes probes = {0};
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const Layer *layer = &network->layers[node->origin->index];
        Tensor tensor = node->outputs[0];
        if (node->op != &bias_op || !layer_parameter(layer, PARAMETER_VARIANCE))
            continue;
        graph->storages[tensor.storage].kind = STORAGE_OUTPUT;
        APPEND(probes.items, probes.count,
               (Probe){layer, graph->output_count, 0, NEW_ARRAY(double, tensor.channels),
                       NEW_ARRAY(double, tensor.channels)});
        APPEND(graph->outputs, graph->output_count, (GraphOutput){tensor, node->origin, NULL});
    }
    return probes;
}

static void accumulate(Probe *probe, const View *view) {
    for (size_t pixel = 0; pixel < view_pixel_count(view); pixel++) {
        const float *values = view_pixel(view, pixel);
        for (int c = 0; c < view->channels; c++) {
            probe->sums[c] += values[c];
            probe->squares[c] += (double)values[c] * values[c];
        }
    }
    probe->count += (double)view_pixel_count(view);
}

static bool measure_picture(Program *program, Loader *loader, int position, Probes probes,
                            Error *error) {
    View input, *views = NEW_ARRAY(View, probes.count);
    Labels labels;
    bool ok = program_device_view(program, program->graph->input, ACCESS_WRITE, &input, error) &&
              loader_fill(loader, 1, position, &input, &labels, error) &&
              program_run(program, error);
    for (int i = 0; ok && i < probes.count; i++)
        ok = program_device_view(program, program->graph->outputs[probes.items[i].output].tensor,
                                 ACCESS_READ, &views[i], error);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < (ok ? probes.count : 0); i++)
        accumulate(&probes.items[i], &views[i]);
    free(views);
    return ok;
}

// Gives the factor that it applied.
static float normalize_filter(const Parameter *weights, int row) {
    size_t size = (size_t)weights->taps * weights->channels;
    float *filter = weights->values + row * size;
    double squares = 0;
    for (size_t i = 0; i < size; i++)
        squares += (double)filter[i] * filter[i];
    float gain = (float)fmin(FILTER_NORM / sqrt(squares), MOST_GAIN);
    for (size_t i = 0; i < size; i++)
        filter[i] *= gain;
    return gain;
}

static void unfold_layer(const Probe *probe) {
    const Layer *layer = probe->layer;
    float *bias = layer_parameter(layer, PARAMETER_BIAS)->values;
    for (int c = 0; c < layer->shape.channels; c++) {
        float gain = normalize_filter(layer_parameter(layer, PARAMETER_WEIGHTS), c);
        double mean = probe->sums[c] / probe->count;
        float variance =
            gain * gain * (float)fmax(probe->squares[c] / probe->count - mean * mean, 0);
        layer_parameter(layer, PARAMETER_MEAN)->values[c] = gain * (float)(mean - bias[c]);
        layer_parameter(layer, PARAMETER_VARIANCE)->values[c] = variance;
        layer_parameter(layer, PARAMETER_SCALE)->values[c] =
            sqrtf(variance + BATCH_NORM_EPSILON) / gain;
        bias[c] = (float)mean;
    }
}

// On the CPU, so that the first weights do not depend on a GPU's choice of kernels. It takes the
// graph over.
static bool measure(Graph *graph, const Network *network, const Dataset *dataset, uint64_t seed,
                    Probes probes, Error *error) {
    Device *device = cpu_device();
    Program *program = program_build(
        graph, device,
        &(ProgramOptions){.compile.precision = PRECISION_FP32, .batch = 1, .deterministic = true},
        error);
    if (!program)
        return false;
    Loader *loader =
        loader_create(network, device, dataset,
                      &(LoaderOptions){.seed = seed, .batch = 1, .largest = network->input});
    bool ok = true;
    for (int i = 0; ok && i < MEASURED_PICTURES; i++)
        ok = measure_picture(program, loader, i, probes, error);
    loader_free(loader);
    program_free(program);
    return ok;
}

bool unfold_batch_norm(Network *network, Network *folded, const Dataset *dataset, uint64_t seed,
                       Error *error) {
    if (!network_resize(folded, network->input.width, network->input.height, error))
        return false;
    Graph *graph = graph_lower(folded, 1, NULL, 0);
    Probes probes = add_probes(graph, network);
    if (probes.count == 0) {
        graph_free(graph);
        return true;
    }
    bool ok = measure(graph, network, dataset, seed, probes, error);
    for (Probe *probe = probes.items; probe < probes.items + probes.count; probe++) {
        if (ok)
            unfold_layer(probe);
        free(probe->sums);
        free(probe->squares);
    }
    free(probes.items);
    return ok;
}
