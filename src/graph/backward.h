// The backward pass, as more nodes of the same graph. An op's `backward` says how the gradient of
// its first output gives those of its inputs. Each gradient node overwrites a tensor of its own:
// where a tensor has several readers, the tape adds their gradients up.
#pragma once

#include "graph/graph.h"

// Appends the nodes that take the losses' deltas back to the parameters. `finish` is called for
// each parameter's storage, with its gradient, as soon as that is complete.
typedef void (*GradientHandler)(Graph *graph, int storage, Tensor gradient, void *context);
bool graph_differentiate(Graph *graph, GradientHandler finish, void *context, Error *error);

// The rest are for an op's `backward`.

Graph *tape_graph(const Tape *tape);
// Whether anything that learns lies before the tensor.
bool tape_wants(const Tape *tape, Tensor tensor);

// If `tensor` wants a gradient, adds a node of `op` that writes it from the operands. The node has
// the layer and settings of `forward`. Returns it, good until the next node is added, or NULL.
Node *tape_derive(Tape *tape, const Node *forward, Tensor tensor, const Op *op,
                  const Tensor *operands, int operand_count);
#define DERIVE(tape, forward, input, op, ...)                                                      \
    tape_derive(tape, forward, (forward)->inputs[input], op, (const Tensor[]){__VA_ARGS__},        \
                (int)(sizeof((const Tensor[]){__VA_ARGS__}) / sizeof(Tensor)))

// Says that an existing tensor is a gradient of `tensor`. Nothing is copied.
void tape_pass(Tape *tape, Tensor tensor, Tensor gradient);
// A new tensor, for a node that writes several gradients. It has been passed already.
Tensor tape_new_gradient(Tape *tape, Tensor tensor);
