#include "passes/scale_loss.h"

#include "base/alloc.h"
#include "ops/loss_scale.h"

void tape_begin_scaling(Tape *tape) {
    tape->loss_scale = graph_add_state(tape->graph, 1, sizeof(LossScale) / sizeof(float), NULL);
    tape->overflow_flag = graph_add_state(tape->graph, 1, 1, NULL);
}

static void scale_partials(Tape *tape, const Node *loss, Adjoint *adjoint, int first) {
    const Op *op = loss->op->prefers_fp32 ? &scale_fp32_delta_op : &scale_delta_op;
    for (int i = first; i < adjoint->partial_count; i++) {
        Tensor *delta = &adjoint->partials[i].gradient;
        *delta = graph_add_writer(tape->graph, loss->origin, op, NULL,
                                  (Tensor[]){tape->loss_scale, *delta}, 2,
                                  tensor_like(tape->graph, *delta))
                     ->outputs[0];
    }
}

// A loss with several inputs passes their deltas itself, and they may share a storage.
void tape_pass_deltas(Tape *tape, const Node *loss) {
    int *earlier = NEW_ARRAY(int, tape->graph->storage_count);
    for (int i = 0; i < loss->input_count; i++)
        earlier[loss->inputs[i].storage] = tape->adjoints[loss->inputs[i].storage].partial_count;
    (loss->op->backward ? loss->op->backward : pass_gradient)(tape, loss,
                                                              loss->outputs[LOSS_DELTA]);
    for (int i = 0; tape->loss_scale.channels && i < loss->input_count; i++) {
        int storage = loss->inputs[i].storage;
        scale_partials(tape, loss, &tape->adjoints[storage], earlier[storage]);
        earlier[storage] = tape->adjoints[storage].partial_count;
    }
    free(earlier);
}

void tape_unscale_bucket(Tape *tape) {
    if (!tape->loss_scale.channels)
        return;
    Graph *graph = tape->graph;
    Node *node = graph_add_writer(graph, tape->bucket[tape->bucket_count - 1].parameter->origin,
                                  &unscale_gradients_op, NULL,
                                  (Tensor[]){tape->loss_scale, tape->overflow_flag},
                                  UNSCALE_FIRST_INPUT, tape->overflow_flag);
    for (ParameterGradient *at = tape->bucket; at < tape->bucket + tape->bucket_count; at++) {
        node_add_input(node, at->gradient);
        at->gradient = tensor_like(graph, at->gradient);
        node_add_output(node, at->gradient);
    }
}

void tape_end_scaling(Tape *tape) {
    Graph *graph = tape->graph;
    if (!tape->loss_scale.channels || graph->node_count == 0)
        return;
    Node *node = graph_add_writer(
        graph, graph->nodes[graph->node_count - 1].origin, &adjust_loss_scale_op, NULL,
        (Tensor[]){tape->loss_scale, tape->overflow_flag}, 2, tape->loss_scale);
    node_add_output(node, tape->overflow_flag);
}
