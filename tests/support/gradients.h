// The gradients of a network's parameters, for the seeded input and seeded labels. A network
// without a loss gets one: a fixed, weighted sum of its output. To check the gradient of a layer's
// input, put a convolution before it.
#pragma once

#include "support/networks.h"
#include "train/trainer.h"

enum { LABELS_SEED = 4 };

typedef struct {
    double cost;
    Values *parameters; // by parameter of the network, in order; empty for one that does not learn
    int count;
} Gradients;

// Ready to run, with no update. Free it with program_free.
Program *gradient_program(const Network *network, Device *device, ProgramOptions options);
Gradients compute_gradients(const Network *network, Device *device, ProgramOptions options);

// Fails unless plain C's gradients match differences of the cost, at batch 2. A loss's delta must
// be the negative gradient of its cost.
void check_gradients(const char *cfg);

// Fails unless the device's cost and each of its gradients agree with plain C's, with no pass
// applied: the length of the difference is at most `tolerance` times the gradient's.
void check_gradients_against_plain(const Network *network, Device *device, ProgramOptions options,
                                   double tolerance);
