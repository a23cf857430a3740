// What a card can do. Kernels are chosen by these, never by the card's name.
#pragma once

#include <stdbool.h>

typedef enum {
    FEATURE_FP16 = 1 << 0,       // tensor cores of some kind, which cuDNN can use
    FEATURE_MMA = 1 << 1,        // mma.sync in fp16 and int8, and ldmatrix
    FEATURE_ASYNC_COPY = 1 << 2, // cp.async
    FEATURE_BF16 = 1 << 3,
    FEATURE_DEPENDENT_LAUNCH = 1 << 4, // a kernel may start while the one before it ends
    FEATURE_WGMMA = 1 << 5,            // with TMA and clusters
} Feature;

typedef struct {
    unsigned features;
    int multiprocessors;
    int block_shared_bytes, multiprocessor_shared_bytes;
    int mma_flops; // of one multiprocessor in a cycle, in fp16 with fp32 sums
} Capabilities;

// An architecture is 86 for compute capability 8.6. `code_architecture` is what the kernels that
// the card runs were compiled for.
Capabilities capabilities_of(int architecture, int code_architecture, int multiprocessors);
// Without what any card from sm_80 on lacks.
Capabilities portable_capabilities(Capabilities capabilities);

static inline bool has_features(const Capabilities *capabilities, unsigned features) {
    return (capabilities->features & features) == features;
}
