// What a graph has only when it trains: labels, losses, and the numbers that change with each
// mini-batch. They are all tensors, so one captured CUDA graph serves the whole run.
#pragma once

#include "core/box.h"
#include "graph/graph.h"

// The sentinel after a picture's last box.
enum { NO_MORE_TRUTHS = -1 };

// What the moving average does after an update.
typedef enum { AVERAGE_IDLE, AVERAGE_START, AVERAGE_BLEND, AVERAGE_APPLY } AverageAction;

typedef struct {
    Random random; // the run's
    uint64_t seen; // pictures before this mini-batch
    int iteration, last_iteration;
    int ends_iteration;
    int pictures; // in a whole iteration
    float rate;
    AverageAction average;
} Progress;

typedef struct {
    const Origin *origin;
    const Parameter *parameter;
    Tensor values;
    bool learns;
    Tensor moments; // the optimiser's state, if it is trainable
} TrainedParameter;

typedef struct {
    const TrainedParameter *parameter;
    Tensor gradient; // negative, and summed over the mini-batch
} ParameterGradient;

// What a detector's loss is made of, for the log.
typedef enum {
    LOSS_PART_BOX,
    LOSS_PART_CLASS,
    LOSS_PART_OBJECTNESS,
    LOSS_PART_DFL,
    LOSS_PART_COUNT
} LossPart;

typedef struct Exchange Exchange; // see train/exchange.c

struct Training {
    Tensor progress;     // one Progress
    Tensor labels;       // for each picture, its Truths or its targets
    Tensor costs;        // a channel for each loss
    unsigned loss_parts; // bit i is set if a loss has LossPart i
    Tensor *part_costs;  // of each loss that has parts
    int part_cost_count;
    int frozen_layers; // those before this one do not change
    TrainedParameter *parameters;
    int parameter_count;
    // Adds the nodes that use a bucket of gradients, as soon as the backward pass has them.
    void (*use_gradients)(Graph *graph, const ParameterGradient *bucket, int count);
    size_t bucket_values; // a bucket is full at this many
    Exchange *exchange;   // NULL on a single rank
};

// The tensors of a loss node. It writes all of `delta`, which has its input's shape and is the
// negative gradient, and the one value of `cost`, summed over the mini-batch.
enum { LOSS_INPUT, LOSS_LABELS, LOSS_PROGRESS };
enum { LOSS_DELTA, LOSS_COST, LOSS_PARTS };

// A parameter has one storage, however many layers share it.
Tensor training_parameter(const Training *training, const Parameter *parameter);

// For `lower`, if graph->training is set. The op's `is_loss` must be set too.
Node *graph_add_loss(Graph *graph, const Origin *origin, const Op *op, const void *settings,
                     Tensor input);

// Appends an output with a channel for each LossPart. The loss writes those that `parts` has a bit
// for, and they add up to its cost.
void node_add_loss_parts(Graph *graph, Node *node, unsigned parts);

// The row or column, of `cells`, that a box's centre lies in.
PORTABLE int truth_cell(float centre, int cells) {
    return clamp_int((int)(centre * (float)cells), 0, cells - 1);
}

PORTABLE const Progress *progress_in(const View *view) {
    return (const Progress *)view->data;
}

// The random generator of one layer for one picture of the mini-batch.
PORTABLE Random layer_random(const Progress *progress, int layer, int picture) {
    return random_branch(random_branch(progress->random, progress->seen + picture),
                         (uint64_t)layer);
}

PORTABLE const Truth *truths_in(const View *labels, int picture) {
    return (const Truth *)view_pixel(labels, (size_t)picture);
}
