#include "graph/tape.h"

#include "base/alloc.h"

Graph *tape_graph(const Tape *tape) {
    return tape->graph;
}

bool tape_wants(const Tape *tape, Tensor tensor) {
    return tape->adjoints[tensor.storage].wanted;
}

void tape_pass(Tape *tape, Tensor tensor, Tensor gradient) {
    Adjoint *adjoint = &tape->adjoints[tensor.storage];
    if (adjoint->wanted)
        APPEND(adjoint->partials, adjoint->partial_count,
               (PartialGradient){tensor.first_channel, gradient});
}

void pass_gradient(Tape *tape, const Node *node, Tensor gradient) {
    tape_pass(tape, node->inputs[0], gradient);
}

Tensor tensor_like(Graph *graph, Tensor tensor) {
    const Storage *storage = &graph->storages[tensor.storage];
    return graph_add_storage(
        graph, (Storage){.batch = storage->batch,
                         .shape = tensor_shape(graph, tensor),
                         .packed = storage->kind == STORAGE_STATE || storage->packed});
}

Tensor tape_new_gradient(Tape *tape, Tensor tensor) {
    Tensor gradient = tensor_like(tape->graph, tensor);
    tape_pass(tape, tensor, gradient);
    return gradient;
}

Node *tape_derive(Tape *tape, const Node *forward, Tensor tensor, const Op *op,
                  const Tensor *operands, int operand_count) {
    if (!tape_wants(tape, tensor))
        return NULL;
    return graph_add_writer(tape->graph, forward->origin, op, forward->settings, operands,
                            operand_count, tape_new_gradient(tape, tensor));
}
