#include "capabilities.h"

#include "base/alloc.h"
#include "base/numbers.h"

enum { PORTABLE_ARCHITECTURE = 86, WGMMA_ARCHITECTURE = 90 };

// A row holds from its architecture up to the next. Shared memory is in KiB, as the CUDA
// programming guide gives it. The rates only steer estimates, and are those of the common cards.
static const struct {
    int architecture, block_shared, multiprocessor_shared, mma_flops;
} generations[] = {
    {0, 48, 64, 0},       {70, 96, 96, 0},      {75, 64, 64, 1024},
    {80, 163, 164, 2048}, {86, 99, 100, 512},   {87, 163, 164, 2048},
    {88, 99, 100, 512},   {90, 227, 228, 2700}, {120, 99, 100, 512},
};

static unsigned features_of(int code_architecture) {
    return (code_architecture >= 70 ? FEATURE_FP16 : 0) |
           (code_architecture >= 75 ? FEATURE_MMA : 0) |
           (code_architecture >= 80 ? FEATURE_ASYNC_COPY | FEATURE_BF16 : 0) |
           (code_architecture >= 90 ? FEATURE_DEPENDENT_LAUNCH : 0);
}

Capabilities capabilities_of(int architecture, int code_architecture, int multiprocessors) {
    int row = COUNT_OF(generations) - 1;
    while (generations[row].architecture > architecture)
        row--;
    bool has_wgmma = architecture == WGMMA_ARCHITECTURE;
    return (Capabilities){features_of(code_architecture) | (has_wgmma ? FEATURE_WGMMA : 0),
                          multiprocessors, generations[row].block_shared << 10,
                          generations[row].multiprocessor_shared << 10, generations[row].mma_flops};
}

Capabilities portable_capabilities(Capabilities capabilities) {
    Capabilities least = capabilities_of(PORTABLE_ARCHITECTURE, PORTABLE_ARCHITECTURE, 0);
    capabilities.features &= least.features;
    capabilities.block_shared_bytes =
        min_int(capabilities.block_shared_bytes, least.block_shared_bytes);
    return capabilities;
}
