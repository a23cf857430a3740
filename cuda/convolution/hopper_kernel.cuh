// Convolution as an implicit GEMM with wgmma. One warp has TMA fill a ring of input
// stages, another fills a ring of weights, and teams of warpgroups multiply them tile by tile.
// With split-K, blockIdx.y is the split, and a tile's blocks are a cluster.
#pragma once

#include "convolution/epilogue.cuh"
#include "convolution/hopper.h"
#include "convolution/hopper_instructions.cuh"

constexpr int LOADER_WARPS = 2;

struct HopperJob {
    CUtensorMap input;
    Epilogue epilogue;
    Tiling tiling;
    TileSizes sizes;
    const char *weights;
    const float *shift;
    unsigned weight_step_bytes; // of all filters
    Divisor line, height, filter_tiles;
    int width, tile_count, size, stride_x, stride_y, dilation, padding;
    bool reversed;
};

cudaError_t describe_input(CUtensorMap *map, const Convolution &convolution,
                           const TileSizes &sizes);

// Stages in shared memory. Each has a barrier for when it is full and one for when it is free.
struct Ring {
    uint32_t barriers, memory, stage_bytes, stages;
    uint32_t stage = 0, parity = 0;

    __device__ Barrier full() const {
        return {barriers + 16 * stage};
    }
    __device__ Barrier freed() const {
        return {barriers + 16 * stage + 8};
    }
    __device__ uint32_t address() const {
        return memory + stage * stage_bytes;
    }

    __device__ void advance() {
        if (++stage == stages) {
            stage = 0;
            parity ^= 1;
        }
    }

    __device__ void skip(uint32_t count) {
        stage += count;
        parity ^= stage / stages & 1;
        stage %= stages;
    }
};

struct SharedMemory {
    Ring inputs, weights;
    uint32_t turns; // a barrier for each team
    uint32_t inbox;

    __device__ SharedMemory(const HopperJob &job, uint32_t start) {
        const Tiling &tiling = job.tiling;
        inputs = {start, start + BARRIER_BYTES, (uint32_t)job.sizes.input_stage_bytes,
                  (uint32_t)tiling.input_stages};
        weights = {start + 16 * MAX_STAGES, inputs.memory + inputs.stages * inputs.stage_bytes,
                   (uint32_t)job.sizes.weight_stage_bytes, (uint32_t)tiling.weight_stages};
        turns = weights.barriers + 16 * MAX_STAGES;
        inbox = weights.memory + weights.stages * weights.stage_bytes;
    }

    __device__ Barrier turn(int team) const {
        return {turns + 8 * team};
    }

    __device__ Barrier inbox_full() const {
        return turn(MAX_WARPGROUPS);
    }

    // Barriers lie side by side: full and free by turns, then the teams' and the inbox's.
    __device__ void initialize(unsigned team_warps) const {
        unsigned index = threadIdx.x;
        if (index <= 4 * MAX_STAGES + MAX_WARPGROUPS)
            Barrier{inputs.barriers + 8 * index}.initialize(
                index < 4 * MAX_STAGES && index % 2 == 0 ? 1 : team_warps);
        publish_barriers();
    }
};

struct Tile {
    unsigned position;
    int filter;

    // Neighbouring blocks take the same pixels, which they then share in the cache.
    __device__ Tile(const HopperJob &job, unsigned number) {
        filter = (int)job.filter_tiles.split(number) * job.tiling.filters;
        position = (job.reversed ? job.sizes.row_tiles - 1 - number : number) * job.sizes.tile_rows;
    }
};

__device__ inline void load_inputs(const HopperJob &job, Ring ring) {
    prefetch_map(&job.input);
    await_earlier_kernels();
    for (int number = blockIdx.x; number < job.tile_count; number += gridDim.x) {
        unsigned position = Tile(job, number).position;
        int x = (int)job.line.split(position), y = (int)job.height.split(position);
        int3 start = {x * job.stride_x - job.padding, y * job.stride_y - job.padding,
                      (int)position};
        int channel = blockIdx.y * job.sizes.chunks * job.sizes.row_bytes / 2;
        for (int load = 0, u = 0, v = 0; load < job.sizes.loads; load++) {
            ring.freed().wait(ring.parity ^ 1);
            ring.full().arrive_expecting(job.sizes.load_rows * job.sizes.row_bytes);
            copy_pixels(ring.address(), &job.input, channel, start,
                        make_ushort2(u * job.dilation, v * job.dilation), ring.full());
            ring.advance();
            if ((u += job.sizes.taps_per_load) == job.size)
                u = 0, v++;
            if (v == job.size)
                v = 0, channel += job.sizes.row_bytes / 2;
        }
    }
}

// Weights are constants, so the ring fills while the kernel before this one is still running, and
// the blocks share out the fetching of all the rest into the cache.
__device__ inline void load_weights(const HopperJob &job, Ring ring) {
    const char *weights =
        job.weights + (size_t)blockIdx.y * job.sizes.steps * job.weight_step_bytes;
    int end = job.tiling.resident ? blockIdx.x + 1 : job.tile_count, filled = 0;
    for (int number = blockIdx.x; number < end; number += gridDim.x) {
        const char *source = weights + Tile(job, number).filter * job.sizes.row_bytes;
        for (int step = 0; step < job.sizes.steps; step++, source += job.weight_step_bytes) {
            ring.freed().wait(ring.parity ^ 1);
            ring.full().arrive_expecting(ring.stage_bytes);
            copy_bytes(ring.address(), source, ring.stage_bytes, ring.full());
            ring.advance();
            if (++filled != ring.stages)
                continue;
            for (int later = filled + blockIdx.x; later < job.sizes.steps; later += gridDim.x)
                prefetch_bytes(weights + (size_t)later * job.weight_step_bytes,
                               job.weight_step_bytes);
            await_earlier_kernels();
        }
    }
}

// One warpgroup's share of each of its team's tiles: SLABS * 64 pixels by FILTERS filters.
template <ValueType TYPE, int SLABS, int FILTERS, bool SPLIT>
struct Multiplier {
    static constexpr int GROUPS = FILTERS / FILTER_GROUP;

    const HopperJob &job;
    SharedMemory shared;
    int team, first_row, lane;
    float sums[SLABS][FILTERS / 2];

    __device__ __forceinline__ unsigned pixel_at(unsigned position) const {
        unsigned line = position, x = job.line.split(line);
        return x < job.width && position < job.sizes.positions ? line * job.width + x : NO_PIXEL;
    }

    __device__ __forceinline__ unsigned own_position(Tile tile, int slab) const {
        return tile.position + first_row + slab * WARPGROUP_ROWS +
               threadIdx.x / WARP % WARPGROUP_WARPS * 16 + lane / 4;
    }

    // The split that adds up this warp's sums and writes them.
    __device__ __forceinline__ unsigned finishing_split() const {
        return threadIdx.x / WARP & gridDim.y - 1;
    }

    __device__ __forceinline__ void start(Tile tile) {
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            Lanes shift =
                SPLIT && blockIdx.y
                    ? Lanes{}
                    : load_shift(job.shift + tile.filter + group * FILTER_GROUP + lane % 4 * LANES);
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                start_group(&sums[slab][group * GROUP_SUMS], shift);
        }
        int filter = tile.filter + lane % 4 * 64;
        if (!job.epilogue.residual || filter >= min(tile.filter + FILTERS, job.epilogue.filters))
            return;
#pragma unroll
        for (int i = 0; i < 2 * SLABS; i++)
            if (unsigned pixel = pixel_at(own_position(tile, i / 2) + i % 2 * 8); pixel != NO_PIXEL)
                prefetch_line(job.epilogue.residual_at(pixel, filter));
    }

    template <int PRODUCTS>
    __device__ __forceinline__ void multiply_step(uint32_t pixels, uint32_t filters) {
        constexpr int ROW_BYTES = PRODUCTS * 32;
        begin_products();
#pragma unroll
        for (int i = 0; i < PRODUCTS; i++)
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                start_product<TYPE>(sums[slab],
                                    swizzled_matrix(pixels, ROW_BYTES) +
                                        (slab * WARPGROUP_ROWS * ROW_BYTES + 32 * i),
                                    swizzled_matrix(filters, ROW_BYTES) + 32 * i);
        commit_products();
    }

    __device__ __forceinline__ void free_stage(Barrier freed) const {
        if (freed.address && lane == 0)
            freed.arrive();
    }

    // A step's stages are freed once the next step is under way.
    template <int PRODUCTS>
    __device__ __forceinline__ void multiply() {
        Ring &inputs = shared.inputs, &weights = shared.weights;
        Barrier used_input = {}, used_weights = {};
        for (auto &slab : sums)
            pin(slab);
#pragma unroll 1
        for (int step = 0, tap = 0; step < job.sizes.steps; step++) {
            if (tap == 0)
                inputs.full().wait(inputs.parity);
            weights.full().wait(job.tiling.resident ? 0 : weights.parity);
            multiply_step<PRODUCTS>(inputs.address() +
                                        (first_row + tap * job.dilation) * PRODUCTS * 32,
                                    weights.address());
            await_products<1>();
            free_stage(used_input);
            free_stage(used_weights);
            used_weights = job.tiling.resident ? Barrier{} : weights.freed();
            weights.advance();
            used_input = {};
            if (++tap == job.sizes.taps_per_load) {
                tap = 0;
                used_input = inputs.freed();
                inputs.advance();
            }
        }
        free_stage(shared.turn(team + 1 == job.tiling.team_count ? 0 : team + 1));
        await_products<0>();
        for (auto &slab : sums)
            pin(slab);
        free_stage(used_input);
        free_stage(used_weights);
    }

    // Returns whether this warp has the whole sums. They are added in one order, so runs repeat.
    __device__ __forceinline__ bool join_splits() {
        constexpr unsigned VECTORS = SLABS * FILTERS / 8, VECTOR_BYTES = WARP * sizeof(float4),
                           WARP_BYTES = VECTORS * VECTOR_BYTES;
        unsigned splits = gridDim.y, finisher = finishing_split(),
                 sender = blockIdx.y - finisher - 1 & splits - 1;
        uint32_t inbox = shared.inbox + threadIdx.x / WARP / splits * (splits - 1) * WARP_BYTES +
                         lane * sizeof(float4);
        bool finishes = finisher == blockIdx.y;
        if (lane == 0)
            shared.inbox_full().arrive_expecting(finishes ? (splits - 1) * WARP_BYTES : 0);
        if (!finishes) {
#pragma unroll
            for (unsigned i = 0; i < VECTORS; i++)
                send_to_block(finisher, inbox + sender * WARP_BYTES + i * VECTOR_BYTES,
                              sum_vector(i), shared.inbox_full());
            return false;
        }
        shared.inbox_full().wait_for_cluster();
#pragma unroll 1
        for (sender = 0; sender < splits - 1; sender++, inbox += WARP_BYTES) {
#pragma unroll
            for (unsigned i = 0; i < VECTORS; i++) {
                float4 sent = shared_at<float4>(inbox + i * VECTOR_BYTES);
                float *sum = sum_vector(i);
                sum[0] += sent.x, sum[1] += sent.y, sum[2] += sent.z, sum[3] += sent.w;
            }
        }
        return true;
    }

    __device__ __forceinline__ float *sum_vector(unsigned index) {
        return &sums[index / (FILTERS / 8)][index % (FILTERS / 8) * 4];
    }

    __device__ __forceinline__ void finish(Tile tile) const {
#pragma unroll
        for (int slab = 0; slab < SLABS; slab++) {
            unsigned position = own_position(tile, slab),
                     pixels[] = {pixel_at(position), pixel_at(position + 8)};
#pragma unroll
            for (int group = 0; group < GROUPS; group++)
                job.epilogue.template finish_group<TYPE>(&sums[slab][group * GROUP_SUMS], pixels,
                                                         tile.filter + group * FILTER_GROUP +
                                                             lane % 4 * LANES);
        }
    }

    // Waiting for its turn also keeps a team from mistaking an earlier lap of a ring for its own.
    __device__ __forceinline__ void run() {
        int teams = job.tiling.team_count, skipped = team, first = blockIdx.x + team * gridDim.x;
        unsigned parity = team == 0;
        for (int number = first; number < job.tile_count; number += teams * gridDim.x) {
            Tile tile(job, number);
            start(tile);
            if (skipped) {
                shared.inputs.skip(skipped * job.sizes.loads);
                shared.weights.skip(skipped * job.sizes.steps);
            }
            if (number == first)
                await_earlier_kernels();
            shared.turn(team).wait(parity);
            if (job.sizes.row_bytes == 128)
                multiply<4>();
            else
                multiply<2>();
            if (!SPLIT || join_splits())
                finish(tile);
            if (SPLIT)
                return;
            skipped = teams - 1;
            parity ^= 1;
        }
    }
};

constexpr int hopper_threads(int warpgroups) {
    return (warpgroups * WARPGROUP_WARPS + LOADER_WARPS) * WARP;
}

template <ValueType TYPE, int SLABS, int FILTERS, bool SPLIT>
__global__ void __launch_bounds__(hopper_threads(SLABS *FILTERS > 128 ? 2 : MAX_WARPGROUPS), 1)
    convolve_on_hopper(IN_PLACE HopperJob job) {
    extern __shared__ char shared_bytes[];
    SharedMemory shared(job,
                        round_up((int)__cvta_generic_to_shared(shared_bytes), STAGE_ALIGNMENT));
    int team_size = job.tiling.team_size,
        multiplying_warps = team_size * job.tiling.team_count * WARPGROUP_WARPS;
    shared.initialize(team_size * WARPGROUP_WARPS);
    if (SPLIT)
        meet_cluster();
    int warp = __shfl_sync(0xffffffffU, threadIdx.x / WARP, 0), warpgroup = warp / WARPGROUP_WARPS;
    if (warp < multiplying_warps) {
        Multiplier<TYPE, SLABS, FILTERS, SPLIT> multiplier = {
            job, shared, warpgroup / team_size, warpgroup % team_size * SLABS * WARPGROUP_ROWS,
            (int)(threadIdx.x % WARP)};
        multiplier.run();
    } else if (is_elected_lane()) {
        if (warp == multiplying_warps)
            load_inputs(job, shared.inputs);
        else
            load_weights(job, shared.weights);
    }
}
