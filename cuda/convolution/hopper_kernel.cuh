// Convolution as an implicit GEMM with wgmma. One warp has TMA fill a ring of input
// stages, another fills a ring of weights, and teams of warpgroups multiply them tile by tile.
// With split-K, blockIdx.y is the split, and a tile's blocks are a cluster. With multicast,
// each two neighbouring blocks are one.
#pragma once

#include "convolution/hopper_pipeline.cuh"
#include "convolution/moments.cuh"

// WITH_MOMENTS has no activation or residual, and gathers batch norm's statistics instead.
enum HopperMode { WHOLE_TILES, SPLIT_K, WITH_MOMENTS, CHAINED };

// One warpgroup's share of each of its team's tiles: SLABS * 64 pixels by FILTERS filters.
template <ValueType TYPE, ValueType OUTPUT, int SLABS, int FILTERS, HopperMode MODE>
struct Multiplier {
    const HopperJob &job;
    SharedMemory shared;
    int team, first_row, lane;
    Sum<TYPE> sums[SLABS][FILTERS / 2];
    Moments<FILTERS> moments;

    __device__ __forceinline__ unsigned pixel_at(unsigned position) const {
        unsigned line = position, x = job.line.split(line);
        return x < job.width && position < job.sizes.positions ? line * job.line_pixels + x
                                                               : NO_PIXEL;
    }

    __device__ __forceinline__ void find_pixels(Tile tile, unsigned (&pixels)[2 * SLABS]) const {
        unsigned first =
            tile.position + first_row + threadIdx.x / WARP % WARPGROUP_WARPS * 16 + lane / 4;
#pragma unroll
        for (int i = 0; i < 2 * SLABS; i++)
            pixels[i] = pixel_at(first + i / 2 * WARPGROUP_ROWS + i % 2 * 8);
    }

    // The split that adds up this warp's sums and writes them.
    __device__ __forceinline__ unsigned finishing_split() const {
        return threadIdx.x / WARP & gridDim.y - 1;
    }

    __device__ __forceinline__ void start(Tile tile) {
        constexpr int LINE_FILTERS = OUTPUT == VALUE_INT8 ? 128 : 64;
        const Epilogue &epilogue = job.epilogue;
        unsigned pixels[2 * SLABS];
        find_pixels(tile, pixels);
        job.accumulation.start(sums, pixels, tile.filter + lane % 4 * LANES,
                               MODE != SPLIT_K || !blockIdx.y);
        int filter = tile.filter + lane % 4 * LINE_FILTERS;
        if (epilogue.residual_use != RESIDUAL_LAST ||
            filter >= min(tile.filter + FILTERS, epilogue.filters))
            return;
#pragma unroll
        for (unsigned pixel : pixels)
            if (pixel != NO_PIXEL)
                prefetch_line(epilogue.residual.at<OUTPUT>(pixel, filter));
    }

    template <int PRODUCTS>
    __device__ __forceinline__ void multiply_step(uint32_t pixels, uint32_t filters) {
        constexpr int ROW_BYTES = PRODUCTS * 32;
#pragma unroll
        for (int i = 0; i < PRODUCTS; i++)
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                start_product<TYPE>(sums[slab],
                                    swizzled_matrix(pixels, ROW_BYTES) +
                                        (slab * WARPGROUP_ROWS * ROW_BYTES + 32 * i),
                                    swizzled_matrix(filters, ROW_BYTES) + 32 * i);
    }

    __device__ __forceinline__ void free_stage(Barrier freed) const {
        if (freed.address && lane == 0)
            freed.arrive();
    }

    __device__ __forceinline__ void free_weights(Barrier freed) const {
        if (MODE == SPLIT_K || !job.tiling.multicasts)
            free_stage(freed);
        else if (freed.address && lane < 2)
            freed.arrive_in(lane);
    }

    __device__ __forceinline__ void end_turn(Barrier used_input, Barrier used_weights) {
        free_stage(shared.turn(team + 1 == job.tiling.team_count ? 0 : team + 1));
        await_products<0>();
        for (auto &slab : sums)
            pin(slab);
        free_stage(used_input);
        free_weights(used_weights);
    }

    // A step's stages are freed once the next step is under way. The loops test at their end, since
    // ptxas serialises int8's wgmma in one that might not run.
    template <int PRODUCTS>
    __device__ __forceinline__ void multiply_by_steps() {
        Ring &inputs = shared.inputs, &weights = shared.weights;
        Barrier used_input = {}, used_weights = {};
        int step = 0, tap = 0;
#pragma unroll 1
        do {
            if (tap == 0)
                inputs.full().wait(inputs.parity);
            weights.full().wait(job.tiling.resident ? 0 : weights.parity);
            begin_products();
            multiply_step<PRODUCTS>(inputs.address() +
                                        (first_row + tap * job.dilation) * PRODUCTS * 32,
                                    weights.address());
            commit_products();
            await_products<1>();
            free_stage(used_input);
            free_weights(used_weights);
            used_weights = job.tiling.resident ? Barrier{} : weights.freed();
            weights.advance();
            used_input = {};
            if (++tap == job.sizes.taps_per_load) {
                tap = 0;
                used_input = inputs.freed();
                inputs.advance();
            }
        } while (++step < job.sizes.steps);
        end_turn(used_input, used_weights);
    }

    // In a narrow layer a step is shorter than its barriers take. With resident weights, the three
    // taps of a row can share them.
    __device__ __forceinline__ bool takes_whole_rows() const {
        return MODE != SPLIT_K && job.tiling.resident && job.sizes.taps_per_load == 3;
    }

    template <int PRODUCTS>
    __device__ __forceinline__ void multiply_by_rows() {
        constexpr int ROW_BYTES = PRODUCTS * 32;
        Ring &inputs = shared.inputs;
        Barrier used_input = {};
        int load = 0;
#pragma unroll 1
        do {
            inputs.full().wait(inputs.parity);
            begin_products();
#pragma unroll
            for (int tap = 0; tap < 3; tap++)
                multiply_step<PRODUCTS>(
                    inputs.address() + (first_row + tap * job.dilation) * ROW_BYTES,
                    shared.weights.memory + (3 * load + tap) * FILTERS * ROW_BYTES);
            commit_products();
            await_products<1>();
            free_stage(used_input);
            used_input = inputs.freed();
            inputs.advance();
        } while (++load < job.sizes.loads);
        end_turn(used_input, {});
    }

    template <int PRODUCTS>
    __device__ __forceinline__ void multiply() {
        for (auto &slab : sums)
            pin(slab);
        if (takes_whole_rows())
            multiply_by_rows<PRODUCTS>();
        else
            multiply_by_steps<PRODUCTS>();
    }

    __device__ __forceinline__ void await_resident_weights() const {
        Ring weights = shared.weights;
#pragma unroll 1
        for (weights.stage = 0; weights.stage < weights.stages; weights.stage++)
            weights.full().wait(0);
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
                              bits_of(sum_vector(i)), shared.inbox_full());
            return false;
        }
        shared.inbox_full().wait_for_cluster();
#pragma unroll 1
        for (sender = 0; sender < splits - 1; sender++, inbox += WARP_BYTES) {
#pragma unroll
            for (unsigned i = 0; i < VECTORS; i++) {
                add_vector(sum_vector(i), inbox + i * VECTOR_BYTES);
            }
        }
        return true;
    }

    __device__ __forceinline__ Sum<TYPE> *sum_vector(unsigned index) {
        return &sums[index / (FILTERS / 8)][index % (FILTERS / 8) * 4];
    }

    __device__ __forceinline__ void finish(Tile tile) {
        int filter = tile.filter + lane % 4 * LANES;
        unsigned pixels[2 * SLABS];
        Lanes values[SLABS * FILTERS / 2 / LANES];
        find_pixels(tile, pixels);
        job.accumulation.read(sums, filter, values);
        if constexpr (MODE == WITH_MOMENTS) {
            job.epilogue.template store_all<OUTPUT>(values, pixels, filter);
            moments.add(values, pixels, lane);
        } else if constexpr (MODE == CHAINED) {
            uint4 stored[SLABS * FILTERS / 2 / LANES];
            job.epilogue.template finish<OUTPUT>(values, pixels, filter, stored);
            shared.chained_full().wait(0);
            job.chain.run(stored, pixels, shared.inbox, lane);
        } else {
            job.epilogue.template finish<OUTPUT>(values, pixels, filter);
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
                shared.inputs.skip(skipped * job.sizes.loads, job.input_stages);
                shared.weights.skip(skipped * job.sizes.steps, job.weight_stages);
            }
            if (number == first && takes_whole_rows())
                await_resident_weights();
            if (number == first) {
                prefetch_parameters(job.epilogue, job.weights);
                await_earlier_kernels();
            }
            shared.turn(team).wait(parity);
            if (job.sizes.row_bytes == 128)
                multiply<4>();
            else if (TYPE != VALUE_INT8 || job.sizes.row_bytes == 64)
                multiply<2>();
            else
                multiply<1>();
            if (MODE != SPLIT_K || join_splits())
                finish(tile);
            if (MODE == SPLIT_K)
                return;
            skipped = teams - 1;
            parity ^= 1;
        }
    }
};

// The largest chained tile takes registers from the loaders, which must then be a whole warpgroup.
__host__ __device__ constexpr bool borrows_registers(int rows, int filters, bool is_chained) {
    return is_chained && MOST_WARPGROUPS(rows, filters, true) == 2;
}

constexpr int hopper_threads(int warpgroups, bool borrows) {
    return (warpgroups * WARPGROUP_WARPS + (borrows ? WARPGROUP_WARPS : LOADER_WARPS)) * WARP;
}

constexpr int most_threads(int rows, int filters, bool is_chained) {
    return hopper_threads(MOST_WARPGROUPS(rows, filters, is_chained),
                          borrows_registers(rows, filters, is_chained));
}

template <ValueType TYPE, ValueType OUTPUT, int SLABS, int FILTERS, HopperMode MODE>
__global__ void __launch_bounds__(most_threads(WARPGROUP_ROWS *SLABS, FILTERS, MODE == CHAINED), 1)
    convolve_on_hopper(IN_PLACE HopperJob job) {
    extern __shared__ char shared_bytes[];
    SharedMemory shared(job,
                        round_up((int)__cvta_generic_to_shared(shared_bytes), STAGE_ALIGNMENT));
    int team_size = job.tiling.team_size,
        multiplying_warps = team_size * job.tiling.team_count * WARPGROUP_WARPS;
    shared.initialize(team_size * WARPGROUP_WARPS, job.tiling.multicasts);
    if (MODE == SPLIT_K || job.tiling.multicasts)
        meet_cluster();
    int warp = __shfl_sync(0xffffffffU, threadIdx.x / WARP, 0), warpgroup = warp / WARPGROUP_WARPS;
    constexpr bool BORROWS = borrows_registers(WARPGROUP_ROWS * SLABS, FILTERS, MODE == CHAINED);
    if (warp < multiplying_warps) {
        if (BORROWS)
            asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        Multiplier<TYPE, OUTPUT, SLABS, FILTERS, MODE> multiplier = {
            job, shared, warpgroup / team_size, warpgroup % team_size * SLABS * WARPGROUP_ROWS,
            (int)(threadIdx.x % WARP)};
        multiplier.run();
        if constexpr (MODE == WITH_MOMENTS) {
            Tile first(job, blockIdx.x);
            int filters = job.epilogue.filters;
            multiplier.moments.store(shared.inputs.memory, multiplying_warps,
                                     filters - first.filter,
                                     job.moments + first.row * filters + first.filter);
        }
    } else {
        if (BORROWS)
            asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (!is_elected_lane())
            return;
        if (MODE == CHAINED && warp == multiplying_warps) {
            shared.chained_full().arrive_expecting(job.sizes.inbox_bytes);
            copy_bytes(shared.inbox, job.chain.weights, job.sizes.inbox_bytes,
                       shared.chained_full());
        }
        if (warp == multiplying_warps)
            load_inputs(job, shared.inputs);
        else if (warp == multiplying_warps + 1)
            load_weights(job, shared.weights);
    }
}

using HopperKernel = void (*)(HopperJob);

// NULL if there is none for the tiling.
template <ValueType TYPE, ValueType OUTPUT, HopperMode UNSPLIT = WHOLE_TILES>
HopperKernel hopper_instance(const Tiling &tiling) {
#define INSTANCE(slabs, width, mode)                                                               \
    if (tiling.rows == slabs * WARPGROUP_ROWS && tiling.filters == width &&                        \
        (tiling.splits > 1) == (mode == SPLIT_K))                                                  \
    return convolve_on_hopper<TYPE, OUTPUT, slabs, width, mode>
    INSTANCE(1, 32, UNSPLIT);
    INSTANCE(2, 32, UNSPLIT);
    INSTANCE(1, 64, UNSPLIT);
    INSTANCE(2, 64, UNSPLIT);
    INSTANCE(1, 96, UNSPLIT);
    INSTANCE(1, 128, UNSPLIT);
    INSTANCE(2, 128, UNSPLIT);
    INSTANCE(1, 160, UNSPLIT);
    INSTANCE(1, 256, UNSPLIT);
    if constexpr (UNSPLIT == WHOLE_TILES) {
        INSTANCE(1, 32, SPLIT_K);
        INSTANCE(1, 64, SPLIT_K);
        INSTANCE(1, 128, SPLIT_K);
    }
#undef INSTANCE
    return nullptr;
}

// These are in modules of their own, which other runs do not load.
HopperKernel hopper_int8_instance(const Convolution &convolution, const Tiling &tiling);
HopperKernel hopper_moments_instance(const Convolution &convolution, const Tiling &tiling);
HopperKernel hopper_chained_instance(const Tiling &tiling);
