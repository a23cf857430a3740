// What a graph has only when it trains: labels, losses, and the numbers that change with each
// mini-batch. They all lie in tensors, so one recording of the graph serves the whole run.
#pragma once

#include "graph/graph.h"

// It follows a picture's last box.
enum { NO_MORE_TRUTHS = -1 };

// What ema_alpha does after an update.
typedef enum { AVERAGE_IDLE, AVERAGE_START, AVERAGE_BLEND, AVERAGE_APPLY } AverageAction;

typedef struct {
    Random random; // this mini-batch's own
    uint64_t seen; // pictures before this mini-batch
    int iteration;
    int ends_iteration;
    int pictures; // in a whole iteration
    float rate;
    AverageAction average;
} Progress;

struct Training {
    Tensor progress; // one Progress
    Tensor labels;   // for each picture, its Truths or its targets
    Tensor costs;    // a channel for each layer
    int box_limit;   // 0 for a classifier
    int loss_count;
    int frozen_layers;                    // those before this one do not change
    int first_parameter, parameter_count; // their storages, in the order of the network's
};

// The tensors of a loss node. It writes all of `delta`, which has its input's shape and is the
// negative gradient, and the one value of `cost`, summed over the mini-batch.
enum { LOSS_INPUT, LOSS_LABELS, LOSS_PROGRESS };
enum { LOSS_DELTA, LOSS_COST };

// The network's forward and loss nodes. Its weights must be loaded.
Graph *graph_lower_training(const Network *network, int batch);

// For `lower`, if graph->training is set. The op's `is_loss` must be set too.
void graph_add_loss(Graph *graph, const Layer *layer, const Op *op, const void *settings,
                    Tensor input);

PORTABLE const Progress *progress_in(const View *view) {
    return (const Progress *)view->data;
}

PORTABLE const Truth *truths_in(const View *labels, int picture) {
    return (const Truth *)view_pixel(labels, (size_t)picture);
}
