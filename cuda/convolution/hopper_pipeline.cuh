// The Hopper kernel's rings of stages in shared memory, and the two warps that have TMA fill them.
#pragma once

#include "convolution/hopper_chain.cuh"

constexpr int LOADER_WARPS = 2;

struct HopperJob {
    CUtensorMap input;
    Epilogue epilogue;
    Accumulation accumulation;
    Tiling tiling;
    TileSizes sizes;
    const char *weights;
    float2 *moments;
    unsigned weight_step_bytes; // of all filters
    Divisor line, height, filter_tiles, input_stages, weight_stages;
    int width, line_pixels, tile_count, size, stride_x, stride_y, dilation, padding;
    bool reversed;
    ChainJob chain;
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

    __device__ void skip(uint32_t count, Divisor own_stages) {
        count += stage;
        stage = own_stages.split(count);
        parity ^= count & 1;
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

    __device__ Barrier chained_full() const {
        return turn(MAX_WARPGROUPS + 1);
    }

    // Barriers lie side by side: full and free by turns, then the teams' and the two above.
    __device__ void initialize(unsigned team_warps, bool multicasts) const {
        constexpr unsigned RINGS_END = 4 * MAX_STAGES, LAST = RINGS_END + MAX_WARPGROUPS + 1;
        unsigned index = threadIdx.x;
        bool is_loaded = (index < RINGS_END && index % 2 == 0) || index == LAST,
             is_of_weights = index >= RINGS_END / 2 && index < RINGS_END;
        if (index <= LAST)
            Barrier{inputs.barriers + 8 * index}.initialize(
                is_loaded ? 1 : team_warps << (multicasts && is_of_weights));
        publish_barriers();
    }
};

struct Tile {
    unsigned row, position;
    int filter;

    // Neighbouring blocks, or clusters, take the same pixels, which they then share in the cache.
    __device__ Tile(const HopperJob &job, unsigned number) {
        unsigned paired = job.tiling.multicasts;
        row = number >> paired;
        filter = (int)job.filter_tiles.split(row) * job.tiling.filters;
        row = row << paired | (number & paired);
        position = (job.reversed ? job.sizes.row_tiles - 1 - row : row) * job.sizes.tile_rows;
    }
};

__device__ inline void load_inputs(const HopperJob &job, Ring ring) {
    prefetch_map(&job.input);
    await_earlier_kernels();
    for (int number = blockIdx.x; number < job.tile_count; number += gridDim.x) {
        unsigned position = Tile(job, number).position;
        if (position >= job.sizes.positions) // it only keeps the other block of its cluster company
            position = 0;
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
    unsigned own_half = blockIdx.x % 2 * ring.stage_bytes / 2;
    for (int number = blockIdx.x; number < end; number += gridDim.x) {
        const char *source = weights + Tile(job, number).filter * job.sizes.row_bytes;
        for (int step = 0; step < job.sizes.steps; step++, source += job.weight_step_bytes) {
            ring.freed().wait(ring.parity ^ 1);
            ring.full().arrive_expecting(ring.stage_bytes);
            if (job.tiling.multicasts)
                multicast_bytes(ring.address() + own_half, source + own_half, ring.stage_bytes / 2,
                                ring.full());
            else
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
    // The block must outlast the other's use of its barriers.
    for (int i = 0; job.tiling.multicasts && i < ring.stages; i++, ring.advance())
        ring.freed().wait(ring.parity ^ 1);
}
