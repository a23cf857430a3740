#include "train/unfold.h"

#include "base/alloc.h"
#include "cpu/device.h"
#include "model/lower.h"
#include "ops/batchnorm.h"
#include "train/loader.h"

enum { MEASURED_PICTURES = 16 };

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

static void set_statistics(const Probe *probe) {
    const Layer *layer = probe->layer;
    float *bias = layer_parameter(layer, PARAMETER_BIAS)->values;
    for (int c = 0; c < layer->shape.channels; c++) {
        double mean = probe->sums[c] / probe->count;
        float variance = (float)fmax(probe->squares[c] / probe->count - mean * mean, 0);
        float gain = 1;
        if (getenv("NN_RMS")) { // EXPERIMENT
            const Parameter *w = layer_parameter(layer, PARAMETER_WEIGHTS);
            size_t n = (size_t)w->taps * w->channels;
            double sq = 1e-12;
            for (size_t i = 0; i < n; i++)
                sq += w->values[c * n + i] * w->values[c * n + i];
            gain = (float)fmin(strtod(getenv("NN_RMS"), NULL) / sqrt(sq), 100);
            for (size_t i = 0; i < n; i++)
                w->values[c * n + i] *= gain;
        }
        layer_parameter(layer, PARAMETER_MEAN)->values[c] = (float)(mean - bias[c]) * gain;
        layer_parameter(layer, PARAMETER_VARIANCE)->values[c] = variance * gain * gain;
        layer_parameter(layer, PARAMETER_SCALE)->values[c] =
            sqrtf(variance * gain * gain + BATCH_NORM_EPSILON) / gain;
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
            set_statistics(probe);
        free(probe->sums);
        free(probe->squares);
    }
    free(probes.items);
    return ok;
}
