// A 1x1 convolution of a tile that a warpgroup has just finished, and still has in registers. Its
// weights stay in shared memory.
#pragma once

#include "convolution/epilogue.cuh"
#include "convolution/hopper.h"
#include "convolution/hopper_instructions.cuh"

struct ChainJob {
    Epilogue epilogue;
    Accumulation accumulation;
    const void *weights;

    explicit ChainJob(const Convolution &convolution)
        : epilogue(convolution), accumulation(convolution), weights(convolution.weights) {}

    // `tile` is as Epilogue::finish stored it.
    template <int COUNT, int PIXELS>
    __device__ __forceinline__ void run(const uint4 (&tile)[COUNT],
                                        const unsigned (&pixels)[PIXELS], uint32_t own_weights,
                                        int lane) const {
        constexpr int ROW_BYTES = 128, SLABS = PIXELS / 2;
#pragma unroll
        for (int slab = 0; slab < SLABS; slab++) {
            unsigned own_pixels[] = {pixels[2 * slab], pixels[2 * slab + 1]};
#pragma unroll 1
            for (int first = 0; first < epilogue.filters; first += CHAINED_FILTERS) {
                int filter = first + lane % 4 * LANES;
                float sums[1][CHAINED_FILTERS / 2];
                accumulation.start(sums, own_pixels, filter, true);
                pin(sums[0]);
                begin_products();
#pragma unroll
                for (int group = 0; group < COUNT / PIXELS; group++) {
                    uint4 upper = tile[group * PIXELS + 2 * slab],
                          lower = tile[group * PIXELS + 2 * slab + 1];
                    uint32_t rows =
                        own_weights + (group / 2 * epilogue.filters + first) * ROW_BYTES;
                    Matrix filters = swizzled_matrix(rows, ROW_BYTES) + group % 2 * 64;
                    start_product(sums[0], {upper.x, upper.y}, {lower.x, lower.y}, filters);
                    start_product(sums[0], {upper.z, upper.w}, {lower.z, lower.w}, filters + 32);
                }
                commit_products();
                await_products<0>();
                pin(sums[0]);
                Lanes values[CHAINED_FILTERS / 2 / LANES];
                accumulation.read(sums, filter, values);
                epilogue.activation.apply(values);
                epilogue.store_all<VALUE_FP16>(values, own_pixels, filter);
            }
        }
    }
};
