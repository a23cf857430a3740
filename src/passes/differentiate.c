// Reverse-mode differentiation: appends the backward pass to a graph.
#include <string.h>

#include "base/alloc.h"
#include "graph/tape.h"
#include "ops/layers.h"
#include "passes/passes.h"
#include "passes/scale_loss.h"

// Where the run of channels that starts at `first`, and that the same partials cover, ends.
static int run_end(const Adjoint *adjoint, int first, int end) {
    for (const PartialGradient *p = adjoint->partials;
         p < adjoint->partials + adjoint->partial_count; p++) {
        int edge = p->first_channel + (p->first_channel > first ? 0 : p->gradient.channels);
        if (edge > first)
            end = min_int(end, edge);
    }
    return end;
}

// Each partial covers all of `run` or none of it.
static Tensor sum_partials(Tape *tape, const Origin *origin, Tensor run) {
    Graph *graph = tape->graph;
    const Adjoint *adjoint = &tape->adjoints[run.storage];
    Tensor sum = {0};
    for (const PartialGradient *p = adjoint->partials;
         p < adjoint->partials + adjoint->partial_count; p++) {
        int offset = run.first_channel - p->first_channel;
        if (offset < 0 || offset >= p->gradient.channels)
            continue;
        Tensor term = tensor_slice(p->gradient, offset, run.channels);
        sum = !sum.channels ? term
                            : graph_add_writer(graph, origin, &gradient_sum_op, NULL,
                                               (Tensor[]){sum, term}, 2, tensor_like(graph, run))
                                  ->outputs[0];
    }
    if (sum.channels)
        return sum;
    return graph_add_writer(graph, origin, &zero_op, NULL, NULL, 0, tensor_like(graph, run))
        ->outputs[0];
}

static bool has_gradient(const Tape *tape, Tensor tensor) {
    const Adjoint *adjoint = &tape->adjoints[tensor.storage];
    for (const PartialGradient *p = adjoint->partials;
         p < adjoint->partials + adjoint->partial_count; p++)
        if (tensors_overlap(tensor,
                            (Tensor){tensor.storage, p->first_channel, p->gradient.channels}))
            return true;
    return false;
}

// Where readers took different channels, the sums of the runs are concatenated.
static Tensor gradient_of(Tape *tape, const Origin *origin, Tensor tensor) {
    const Adjoint *adjoint = &tape->adjoints[tensor.storage];
    int end = tensor.first_channel + tensor.channels;
    if (run_end(adjoint, tensor.first_channel, end) == end)
        return sum_partials(tape, origin, tensor);
    Tensor joined = tensor_like(tape->graph, tensor);
    for (int done = 0; done < tensor.channels;) {
        int first = tensor.first_channel + done, channels = run_end(adjoint, first, end) - first;
        Tensor sum = sum_partials(tape, origin, tensor_slice(tensor, done, channels));
        graph_add_writer(tape->graph, origin, &copy_op, NULL, &sum, 1,
                         tensor_slice(joined, done, channels));
        done += channels;
    }
    return joined;
}

static void hand_over_bucket(Tape *tape) {
    const Training *training = tape->graph->training;
    if (tape->bucket_count) {
        tape_unscale_bucket(tape);
        training->use_gradients(tape->graph, tape->bucket, tape->bucket_count);
    }
    tape->bucket_count = 0;
    tape->bucket_values = 0;
}

static void finish_parameter(Tape *tape, const TrainedParameter *parameter) {
    if (!has_gradient(tape, parameter->values))
        return;
    if (tape->bucket_count &&
        strcmp(tape->bucket[0].parameter->origin->device, parameter->origin->device) != 0)
        hand_over_bucket(tape);
    tape->bucket[tape->bucket_count++] =
        (ParameterGradient){parameter, gradient_of(tape, parameter->origin, parameter->values)};
    tape->bucket_values += parameter_size(parameter->parameter);
    if (tape->bucket_values >= tape->graph->training->bucket_values)
        hand_over_bucket(tape);
}

static void open_adjoints(Tape *tape) {
    const Graph *graph = tape->graph;
    for (int i = 0; i < graph->training->parameter_count; i++) {
        const TrainedParameter *parameter = &graph->training->parameters[i];
        tape->adjoints[parameter->values.storage] =
            (Adjoint){.wanted = parameter->learns, .parameter = parameter};
    }
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool wanted = false;
        for (int i = 0; i < node->input_count; i++) {
            wanted |= tape_wants(tape, node->inputs[i]);
            tape->adjoints[node->inputs[i].storage].unfinished_readers++;
        }
        tape->adjoints[node->outputs[0].storage].wanted |= wanted && !node->origin->only_forward;
    }
}

static bool differentiate_node(Tape *tape, const Node *node, Error *error) {
    if (node->op->is_loss && !node->origin->only_forward) {
        tape_pass_deltas(tape, node);
    } else if (has_gradient(tape, node->outputs[0]) && !node->origin->only_forward) {
        if (!node->op->backward)
            return FAIL(error, "%s: [%s] has no backward pass; freeze it with stopbackward=1",
                        node->origin->place, node->origin->kind);
        node->op->backward(tape, node, gradient_of(tape, node->origin, node->outputs[0]));
    }
    for (int i = 0; i < node->input_count; i++) {
        Adjoint *adjoint = &tape->adjoints[node->inputs[i].storage];
        if (--adjoint->unfinished_readers == 0 && adjoint->parameter)
            finish_parameter(tape, adjoint->parameter);
    }
    return true;
}

bool graph_differentiate(Graph *graph, bool scales_loss, Error *error) {
    int storages = graph->storage_count;
    Tape tape = {graph, NEW_ARRAY(Adjoint, storages),
                 .bucket = NEW_ARRAY(ParameterGradient, graph->training->parameter_count)};
    open_adjoints(&tape);
    if (scales_loss)
        tape_begin_scaling(&tape);
    bool ok = true;
    for (int i = graph->node_count - 1; ok && i >= 0; i--) {
        Node node = graph->nodes[i]; // a copy, since the nodes move as they grow
        ok = differentiate_node(&tape, &node, error);
    }
    hand_over_bucket(&tape);
    tape_end_scaling(&tape);
    for (int i = 0; i < storages; i++)
        free(tape.adjoints[i].partials);
    free(tape.adjoints);
    free(tape.bucket);
    return ok;
}
