#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "ops/batchnorm.h"
#include "ops/convolutional.h"
#include "ops/normalize.h"
#include "ops/shortcut.h"
#include "passes/passes.h"

enum { NO_READER = -1, MANY_READERS = -2 };

typedef struct {
    Graph *graph;
    int *readers; // for each storage: the one node that reads it, or one of the above
    int position; // where the fused node will stand: at the last node that it took in
} Fusion;

static int *find_readers(const Graph *graph) {
    int *readers = NEW_ARRAY(int, graph->storage_count);
    for (int i = 0; i < graph->storage_count; i++)
        readers[i] = graph->storages[i].kind == STORAGE_TRANSIENT ? NO_READER : MANY_READERS;
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < graph->nodes[i].input_count; j++) {
            int *reader = &readers[graph->nodes[i].inputs[j].storage];
            *reader = *reader == NO_READER ? i : MANY_READERS;
        }
    }
    return readers;
}

// A key that moves a layer to another stream, device or precision keeps it a node of its own.
static bool runs_together(const Graph *graph, const Origin *first, const Origin *last) {
    for (int i = first->index + 1; i <= last->index; i++)
        if (graph->origins[i].stream >= 0 || graph->origins[i].wait_stream >= 0)
            return false;
    return first->only_forward == last->only_forward && first->precision == last->precision &&
           strcmp(first->device, last->device) == 0;
}

// The node that alone reads the whole output of `fused`, if it is an `op`.
static Node *follower(const Fusion *fusion, const Node *fused, const Op *op) {
    Tensor output = fused->outputs[0];
    int reader = fusion->readers[output.storage];
    Node *node = reader < 0 ? NULL : &fusion->graph->nodes[reader];
    if (!node || node->op != op || !runs_together(fusion->graph, fused->origin, node->origin))
        return NULL;
    for (int i = 0; i < node->input_count; i++)
        if (same_tensor(node->inputs[i], output))
            return node;
    return NULL;
}

static void take_in(Fusion *fusion, Node *fused, Node *node) {
    fused->outputs[0] = node->outputs[0];
    fused->last_layer = node->last_layer;
    fusion->position = (int)(node - fusion->graph->nodes);
    node_mark_removed(node);
}

static const float *values_of(const Graph *graph, const Node *node, int input) {
    return graph->storages[node->inputs[input].storage].values;
}

static void fold_normalization(Fusion *fusion, Node *fused) {
    Graph *graph = fusion->graph;
    int filters = fused->outputs[0].channels;
    float *scale = graph_allocate(graph, 2 * sizeof(float) * filters), *shift = scale + filters;
    Node *norm = follower(fusion, fused, &batchnorm_op), *bias = follower(fusion, fused, &bias_op);
    bool has_weights = values_of(graph, fused, CONVOLUTION_WEIGHTS) != NULL;
    for (int i = 0; has_weights && i < filters; i++) {
        scale[i] = 1;
        if (bias)
            shift[i] = values_of(graph, bias, BATCHNORM_BIAS)[i];
        if (!norm)
            continue;
        scale[i] = values_of(graph, norm, BATCHNORM_SCALE)[i] /
                   sqrtf(values_of(graph, norm, BATCHNORM_VARIANCE)[i] + BATCH_NORM_EPSILON);
        shift[i] = values_of(graph, norm, BATCHNORM_BIAS)[i] -
                   scale[i] * values_of(graph, norm, BATCHNORM_MEAN)[i];
    }
    if (norm || bias)
        take_in(fusion, fused, norm ? norm : bias);
    Storage vector = {
        .kind = STORAGE_CONSTANT, .batch = 1, .shape = {filters, 1, 1}, .values = scale};
    node_add_input(fused, graph_add_storage(graph, vector));
    vector.values = shift;
    node_add_input(fused, graph_add_storage(graph, vector));
}

static Activation fold_activation(Fusion *fusion, Node *fused) {
    Node *node = follower(fusion, fused, &activation_op);
    Activation activation = node ? *(const Activation *)node->settings : ACTIVATION_LINEAR;
    if (!node || !activation_is_fusable(activation))
        return ACTIVATION_LINEAR;
    take_in(fusion, fused, node);
    return activation;
}

static bool fold_shortcut(Fusion *fusion, Node *fused) {
    Node *add = follower(fusion, fused, &add_op);
    if (!add || !same_shape(tensor_shape(fusion->graph, add->inputs[0]),
                            tensor_shape(fusion->graph, add->inputs[1])))
        return false;
    node_add_input(fused, add->inputs[same_tensor(add->inputs[0], fused->outputs[0])]);
    take_in(fusion, fused, add);
    return true;
}

static void fuse_convolution(Fusion *fusion, int index) {
    Graph *graph = fusion->graph;
    Node fused = graph->nodes[index];
    graph->nodes[index] = (Node){0};
    fusion->position = index;

    FusedConvolution *settings = graph_allocate(graph, sizeof *settings);
    settings->window = *(const Window *)fused.settings;
    fused.op = &fused_convolution_op;
    fused.settings = settings;
    graph->storages[fused.inputs[CONVOLUTION_WEIGHTS].storage].kind = STORAGE_CONSTANT;
    fold_normalization(fusion, &fused);
    settings->activation = fold_activation(fusion, &fused);
    if (fold_shortcut(fusion, &fused))
        settings->final_activation = fold_activation(fusion, &fused);
    graph->nodes[fusion->position] = fused;
}

static bool is_fused(const Node *normalize) {
    const Normalization *settings = normalize->settings;
    return settings->activation != ACTIVATION_LINEAR ||
           normalize->input_count > normalization_input_count(settings);
}

static void fuse_normalization(Fusion *fusion, int index) {
    Graph *graph = fusion->graph;
    Node fused = graph->nodes[index];
    graph->nodes[index] = (Node){0};
    fusion->position = index;

    Normalization *settings = graph_allocate(graph, sizeof *settings);
    *settings = *(const Normalization *)fused.settings;
    fused.settings = settings;
    settings->activation = fold_activation(fusion, &fused);
    fold_shortcut(fusion, &fused);
    graph->nodes[fusion->position] = fused;
}

void graph_fuse(Graph *graph) {
    Fusion fusion = {.graph = graph, .readers = find_readers(graph)};
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->op == &convolution_op && !graph->training)
            fuse_convolution(&fusion, i);
        else if (node->op == &normalize_op && !is_fused(node))
            fuse_normalization(&fusion, i);
    }
    graph_drop_removed(graph);
    free(fusion.readers);
}
