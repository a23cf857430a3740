// The nodes of dynamic loss scaling, which graph_differentiate adds on its way: see
// ops/loss_scale.h.
#pragma once

#include "graph/tape.h"

void tape_begin_scaling(Tape *tape);
// Runs a loss's `backward`, and scales the deltas that it passes if scaling has begun.
void tape_pass_deltas(Tape *tape, const Node *loss);
// These two do nothing unless it has.
void tape_unscale_bucket(Tape *tape);
void tape_end_scaling(Tape *tape);
