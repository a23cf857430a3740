// A block's tile of a matrix product in fp32, without tensor cores: FILTERS by 128 columns. A
// thread has eight by eight sums, as a vector from each half of the tile, both ways.
#pragma once

#include "convolution/gather.cuh"

constexpr int TILE_COLUMNS = 128, STAGE_DEPTH = 8, VECTOR = 4;

constexpr int fp32_threads(int filters) {
    return filters * TILE_COLUMNS / (LANES * LANES);
}

// Of the tile that wastes least, or else the largest.
inline int fp32_tile_filters(int filters) {
    return filters <= 32 ? 32 : round_up(filters, 64) % 128 ? 64 : 128;
}

inline bool has_fp32_vectors(const View &view) {
    return view.type == VALUE_FP32 && (uintptr_t)view.data % sizeof(float4) == 0 &&
           view.pitch % VECTOR == 0;
}

// The extra vector spreads transposing stores over the banks.
template <int FILTERS>
struct Fp32Stage {
    float4 filters[STAGE_DEPTH][FILTERS / VECTOR], columns[STAGE_DEPTH][TILE_COLUMNS / VECTOR + 1];
};

template <int FILTERS>
struct Fp32Tile {
    // A warp is four rows of eight threads, which keeps its reads of shared memory short.
    int row = threadIdx.x / WARP / 2 * 4 + threadIdx.x % WARP / 8,
        column = threadIdx.x / WARP % 2 * 8 + threadIdx.x % 8;
    Lanes sums[LANES] = {}; // by filter, then by column

    __device__ int filter_of(int index) const {
        return index / VECTOR * FILTERS / 2 + row * VECTOR + index % VECTOR;
    }

    __device__ int column_of(int index) const {
        return index / VECTOR * TILE_COLUMNS / 2 + column * VECTOR + index % VECTOR;
    }

    static __device__ __forceinline__ Lanes join(float4 low, float4 high) {
        return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    }

    // loader.load(index) fetches a stage into registers, also one past the last, while the stage
    // before it is multiplied. loader.store(stage) then puts it in shared memory.
    template <typename Loader>
    __device__ __forceinline__ void multiply(Loader &loader, int stage_count) {
        __shared__ Fp32Stage<FILTERS> stages[2];
        loader.load(0);
#pragma unroll 1
        for (int index = 0; index < stage_count; index++) {
            Fp32Stage<FILTERS> &stage = stages[index % 2];
            loader.store(stage);
            __syncthreads();
            loader.load(index + 1);
#pragma unroll
            for (int k = 0; k < STAGE_DEPTH; k++) {
                const float4 *filters = stage.filters[k] + row,
                             *columns = stage.columns[k] + column;
                Lanes a = join(filters[0], filters[FILTERS / 2 / VECTOR]),
                      b = join(columns[0], columns[TILE_COLUMNS / 2 / VECTOR]);
                FOR_LANES (i)
                    FOR_LANES (j)
                        sums[i].at[j] = fmaf(a.at[i], b.at[j], sums[i].at[j]);
            }
        }
    }
};
