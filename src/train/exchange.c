#include "train/exchange.h"

#include "base/alloc.h"
#include "graph/tape.h"
#include "ops/layers.h"
#include "ranks/ranks.h"

enum {
    // The first layers' bucket is summed after the backward pass has ended, so it should be small.
    EXCHANGED_BUCKET_VALUES = 1 << 20,
    SLOT_ALIGNMENT = 16,
};

struct Exchange {
    Ranks *ranks;
    int subdivisions;
    bool is_last;
    Tensor buckets; // one after another
    int filled;
    void (*update)(Graph *graph, const ParameterGradient *bucket, int count);
};

static int slot_size(const TrainedParameter *parameter) {
    return round_up((int)parameter_size(parameter->parameter), SLOT_ALIGNMENT);
}

static Tensor take_slot(Tensor whole, int *filled, const TrainedParameter *parameter) {
    *filled += slot_size(parameter);
    return tensor_slice(whole, *filled - slot_size(parameter),
                        (int)parameter_size(parameter->parameter));
}

static Node *add_blend(Graph *graph, const Origin *origin, BlendFactors blend) {
    BlendFactors *settings = graph_allocate(graph, sizeof *settings);
    *settings = blend;
    return graph_add_node(graph, origin, &blend_op, settings);
}

static void add_pair(Node *blend, Tensor from, Tensor to) {
    node_add_input(blend, from);
    node_add_output(blend, to);
}

static void add_all_reduce(Graph *graph, const Origin *origin, Tensor tensor) {
    graph_add_writer(graph, origin, &all_reduce_op, graph->training->exchange->ranks, &tensor, 1,
                     tensor);
}

static void mark_as_exchange(Graph *graph, int first_node) {
    for (int i = first_node; i < graph->node_count; i++)
        graph->nodes[i].is_exchange = true;
}

static void finish_bucket(Graph *graph, const ParameterGradient *slots, int count, Tensor bucket) {
    const Exchange *exchange = graph->training->exchange;
    const Origin *origin = slots[count - 1].parameter->origin;
    int first_node = graph->node_count;
    add_all_reduce(graph, origin, bucket);
    exchange->update(graph, slots, count);
    if (exchange->subdivisions > 1)
        graph_add_writer(graph, origin, &zero_op, NULL, NULL, 0, bucket);
    mark_as_exchange(graph, first_node);
}

static void fill_bucket(Graph *graph, const ParameterGradient *gradients, int count) {
    Exchange *exchange = graph->training->exchange;
    int first = exchange->filled;
    ParameterGradient *slots = NEW_ARRAY(ParameterGradient, count);
    Node *blend = add_blend(graph, gradients[count - 1].parameter->origin,
                            (BlendFactors){exchange->subdivisions > 1 ? 1 : 0, 1, 0});
    for (int i = 0; i < count; i++) {
        const TrainedParameter *parameter = gradients[i].parameter;
        slots[i] = (ParameterGradient){parameter,
                                       take_slot(exchange->buckets, &exchange->filled, parameter)};
        add_pair(blend, gradients[i].gradient, slots[i].gradient);
    }
    if (exchange->is_last)
        finish_bucket(graph, slots, count,
                      tensor_slice(exchange->buckets, first, exchange->filled - first));
    free(slots);
}

static bool rolls(const Training *training, const TrainedParameter *parameter) {
    ParameterRole role = parameter->parameter->role;
    return (role == PARAMETER_MEAN || role == PARAMETER_VARIANCE) &&
           parameter->origin->index >= training->frozen_layers;
}

// A rolling variance of 0 makes a mini-batch replace the statistics, as only the run's first may.
// That is rank 0's, so the other ranks keep theirs a hair above the true values.
static float statistics_offset(const Ranks *ranks) {
    return ranks->index == 0 ? 0 : 1e-30F;
}

// The rolling statistics as they were when the iteration began.
static Tensor add_common_statistics(Graph *graph) {
    const Training *training = graph->training;
    const TrainedParameter *end = training->parameters + training->parameter_count;
    size_t size = 0;
    for (const TrainedParameter *parameter = training->parameters; parameter < end; parameter++)
        size += rolls(training, parameter) ? slot_size(parameter) : 0;
    float *values = graph_allocate(graph, sizeof *values * size), *next = values;
    for (const TrainedParameter *parameter = training->parameters; parameter < end; parameter++) {
        if (!rolls(training, parameter))
            continue;
        float *own = parameter->parameter->values;
        for (size_t i = 0; i < parameter_size(parameter->parameter); i++) {
            next[i] = own[i];
            own[i] += statistics_offset(training->exchange->ranks);
        }
        next += slot_size(parameter);
    }
    return graph_add_state(graph, 1, size, values);
}

static void blend_statistics(Graph *graph, const Origin *origin, BlendFactors blend, Tensor common,
                             bool to_common) {
    const Training *training = graph->training;
    Node *node = add_blend(graph, origin, blend);
    for (int i = 0, filled = 0; i < training->parameter_count; i++) {
        const TrainedParameter *parameter = &training->parameters[i];
        if (!rolls(training, parameter))
            continue;
        Tensor slot = take_slot(common, &filled, parameter);
        add_pair(node, to_common ? parameter->values : slot, to_common ? slot : parameter->values);
    }
}

// One process would roll the statistics through all the ranks' mini-batches in turn. So a rank's
// part is what its own mini-batches have added, faded by those of the ranks after it. The first
// rank also brings what is left of the old values.
static void merge_statistics(Graph *graph, Tensor common) {
    const Exchange *exchange = graph->training->exchange;
    const Ranks *ranks = exchange->ranks;
    const Origin *origin = &graph->origins[graph->origin_count - 1];
    double fading = pow(1 - graph->network->settings.batch_norm_momentum, exchange->subdivisions);
    double weight = pow(fading, ranks->count - 1 - ranks->index);
    BlendFactors part = {ranks->index == 0 ? 0 : (float)(-fading * weight), (float)weight, 0};
    int first_node = graph->node_count;
    blend_statistics(graph, origin, part, common, true);
    add_all_reduce(graph, origin, common);
    blend_statistics(graph, origin, (BlendFactors){0, 1, statistics_offset(ranks)}, common, false);
    mark_as_exchange(graph, first_node);
}

void graph_add_exchange(Graph *graph, Ranks *ranks, int subdivisions, bool is_last) {
    Training *training = graph->training;
    size_t size = 0;
    for (int i = 0; i < training->parameter_count; i++)
        size += training->parameters[i].learns ? slot_size(&training->parameters[i]) : 0;
    training->exchange = graph_allocate(graph, sizeof(Exchange));
    *training->exchange =
        (Exchange){ranks, subdivisions, is_last, graph_add_state(graph, 1, size, NULL),
                   .update = training->use_gradients};
    training->use_gradients = fill_bucket;
    training->bucket_values = EXCHANGED_BUCKET_VALUES;
    Tensor common = add_common_statistics(graph);
    if (is_last && common.channels > 0)
        merge_statistics(graph, common);
}
