// What a training program is told about each mini-batch, besides its pictures.
#pragma once

#include "graph/training.h"
#include "ops/network.h"
#include "runtime/program.h"

// What a mini-batch should give. Only the fields for the network's kind are read.
typedef struct {
    const Truth *boxes; // network_box_limit places for each picture
    const int *box_counts;
    const float *targets; // for each picture, one for each value of the network's output
} Labels;

// For the program's next run. It waits only for the upload of the last ones.
bool program_write_labels(Program *program, const Labels *labels, const Progress *progress,
                          Error *error);

// For benchmarks and tests: up to a dozen boxes of any size in each picture, or one class for each.
Labels labels_at_random(const Network *network, int batch, Random random);
// Only for those.
void labels_free(Labels *labels);
