// Reverse-mode autodiff, which adds nodes to the graph. An op's `backward` says how the gradient of
// its first output gives those of its inputs. Each gradient node overwrites a tensor of its own:
// where a tensor has several readers, the tape adds their gradients up.
#pragma once

#include "graph/training.h"

// What one reader adds to the gradient of some channels of a storage.
typedef struct {
    int first_channel;
    Tensor gradient;
} PartialGradient;

typedef struct {
    bool wanted;
    int unfinished_readers;
    const TrainedParameter *parameter;
    PartialGradient *partials;
    int partial_count;
} Adjoint;

struct Tape {
    Graph *graph;
    Adjoint *adjoints; // by forward storage
    ParameterGradient *bucket;
    int bucket_count;
    size_t bucket_values;
    Tensor loss_scale, overflow_flag; // without channels unless the loss is scaled
};

// A transient tensor of the same shape and batch.
Tensor tensor_like(Graph *graph, Tensor tensor);

Graph *tape_graph(const Tape *tape);
// Whether the tensor depends on a trainable parameter.
bool tape_wants(const Tape *tape, Tensor tensor);

// If `tensor` wants a gradient, adds a node of `op` that writes it from the operands. The node has
// the layer and settings of `forward`. Returns it, valid until the next node is added, or NULL.
Node *tape_derive(Tape *tape, const Node *forward, Tensor tensor, const Op *op,
                  const Tensor *operands, int operand_count);
#define DERIVE(tape, forward, input, op, ...)                                                      \
    tape_derive(tape, forward, (forward)->inputs[input], op, (const Tensor[]){__VA_ARGS__},        \
                (int)(sizeof((const Tensor[]){__VA_ARGS__}) / sizeof(Tensor)))

// Says that an existing tensor is a gradient of `tensor`. Nothing is copied.
void tape_pass(Tape *tape, Tensor tensor, Tensor gradient);
// A new tensor, for a node that writes several gradients. It needs no tape_pass.
Tensor tape_new_gradient(Tape *tape, Tensor tensor);

// The `backward` of an op whose first input has its output's gradient.
void pass_gradient(Tape *tape, const Node *node, Tensor gradient);
