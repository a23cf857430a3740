// Makes mini-batches. A picture depends on the seed, its iteration and its position in the batch,
// and on nothing else: not on threads, the cache, the subdivisions or what was made before.
#pragma once

#include "data/dataset.h"
#include "train/trainer.h"

typedef struct {
    uint64_t seed;
    int batch;     // pictures in a mini-batch
    Shape largest; // of the inputs that it will fill
    size_t cache_bytes;
    bool is_for_display; // RGB from 0 to 1, whatever input the network takes
} LoaderOptions;

typedef struct Loader Loader;

// The data set's pictures must have been checked. It and the network must outlive the loader.
Loader *loader_create(const Network *network, Device *device, const Dataset *dataset,
                      const LoaderOptions *options);
void loader_free(Loader *loader);

// Queues on stream 0 the painting of an iteration's pictures, from `first_position` on. The labels
// last until the next call.
bool loader_fill(Loader *loader, int iteration, int first_position, const View *input,
                 Labels *labels, Error *error);

// The input of an iteration under `random`, for a cfg of that size. Iteration 1 has the largest.
Shape size_for_iteration(const Network *network, Shape cfg_size, uint64_t seed, int iteration);
