// Convolution as an implicit GEMM with mma.sync that loads each tap apart. Where a patch of the
// input serves few taps, in 1x1 layers and at stride 2, that leaves room for larger tiles and a
// deeper pipeline. A stage holds 64 bytes of channels, swizzled, for one tap.
#include "convolution/gather.cuh"
#include "convolution/large_shared.cuh"
#include "convolution/mma_instructions.cuh"

namespace {

constexpr int WARPS = 4, WARP_SIDE = 64, ROW_BYTES = 64, STAGES = 4;

struct Job {
    Gather gather;
    Epilogue epilogue;
    Accumulation accumulation;
    const uint4 *weights;
    Divisor filter_tiles;
    int steps, channel_pieces, input_pitch, weight_pitch; // the last three count 16-byte pieces
    bool reversed;
};

// A thread keeps to one piece of its rows.
template <int PIXELS, int FILTERS>
struct Loader {
    static constexpr int THREADS = WARPS * WARP, ROWS_AT_ONCE = THREADS / 4;

    const Job &job;
    const uint4 *weights;
    int corners[PIXELS / ROWS_AT_ONCE];     // in pieces
    unsigned inside[PIXELS / ROWS_AT_ONCE]; // a bit for each row of taps, then one for each column
    int piece = threadIdx.x % 4, v = 0, u = 0, remaining;

    __device__ __forceinline__ Loader(const Job &own, unsigned first_pixel, int first_filter)
        : job(own), weights(job.weights + 4 * first_filter + threadIdx.x), remaining(job.steps) {
        const Gather &gather = job.gather;
#pragma unroll
        for (int i = 0; i < PIXELS / ROWS_AT_ONCE; i++) {
            Corner corner = gather.corner(first_pixel + i * ROWS_AT_ONCE + threadIdx.x / 4);
            corners[i] = corner.pixel * job.input_pitch;
            inside[i] = taps_inside(corner.y, gather.input.height) |
                        taps_inside(corner.x, gather.input.width) << 16;
        }
    }

    __device__ __forceinline__ unsigned taps_inside(int first, int extent) const {
        return (1U << clamp_int(extent - first, 0, job.gather.size)) - 1 & ~0U << max(-first, 0);
    }

    // Past the last step it loads what nobody reads, since a branch would keep the copies from
    // mixing with the products.
    __device__ __forceinline__ void load_next(uint32_t stage) {
        const Gather &gather = job.gather;
        unsigned needed = piece < job.channel_pieces ? 1U << v | 0x10000U << u : ~0U;
        const uint4 *source = (const uint4 *)gather.input.data +
                              ((v * gather.input.width + u) * job.input_pitch + piece);
        uint32_t row = stage + threadIdx.x / 4 * ROW_BYTES +
                       swizzled_piece(threadIdx.x % 4, threadIdx.x / 4, 32) * sizeof(uint4);
#pragma unroll
        for (int i = 0; i < PIXELS / ROWS_AT_ONCE; i++)
            copy_piece(row + i * ROWS_AT_ONCE * ROW_BYTES, source + corners[i],
                       (inside[i] & needed) == needed);
#pragma unroll
        for (int i = 0; i < FILTERS / ROWS_AT_ONCE; i++)
            copy_piece(stage + PIXELS * ROW_BYTES + (i * THREADS + threadIdx.x) * sizeof(uint4),
                       weights + i * THREADS);
        commit_copies();
        weights += --remaining > 0 ? job.weight_pitch : 0;
        if (++u == gather.size)
            u = 0, v++;
        if (v == gather.size)
            v = 0, piece += 4;
    }
};

// A warp's operands for half a stage.
template <ValueType TYPE>
struct Fragments {
    uint4 pixels[4], filters[4];

    __device__ __forceinline__ void load(uint32_t pixel_row, uint32_t filter_row) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            filters[i] = load_matrices(filter_row + 16 * i * ROW_BYTES);
            pixels[i] = load_matrices(pixel_row + 16 * i * ROW_BYTES);
        }
    }

    __device__ __forceinline__ void multiply(Sum<TYPE> (&sums)[4][32]) const {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            uint2 upper = {pixels[i].x, pixels[i].z}, lower = {pixels[i].y, pixels[i].w};
#pragma unroll
            for (int j = 0; j < 4; j++) {
                multiply_add<TYPE>(&sums[i][8 * j], upper, lower, {filters[j].x, filters[j].y});
                multiply_add<TYPE>(&sums[i][8 * j + 4], upper, lower, {filters[j].z, filters[j].w});
            }
        }
    }
};

// Each half of a stage is read into registers while the half before it is multiplied.
template <ValueType TYPE, ValueType OUTPUT, int FILTER_WARPS>
__global__ void __launch_bounds__(WARPS *WARP, 2) convolve_by_taps(IN_PLACE Job job) {
#if __CUDA_ARCH__ >= 800
    constexpr int FILTERS = FILTER_WARPS * WARP_SIDE, PIXELS = WARPS / FILTER_WARPS * WARP_SIDE,
                  STAGE_BYTES = (PIXELS + FILTERS) * ROW_BYTES, HALF_BYTES = ROW_BYTES / 2;
    extern __shared__ __align__(128) char shared_bytes[];
    uint32_t memory = (uint32_t)__cvta_generic_to_shared(shared_bytes);
    unsigned number = job.reversed ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    int first_filter = (int)job.filter_tiles.split(number) * FILTERS;
    Loader<PIXELS, FILTERS> loader(job, number * PIXELS, first_filter);
    await_earlier_kernels();
#pragma unroll
    for (int stage = 0; stage < STAGES - 1; stage++)
        loader.load_next(memory + stage * STAGE_BYTES);

    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int warp_pixel = warp / FILTER_WARPS * WARP_SIDE, warp_filter = warp % FILTER_WARPS * WARP_SIDE;
    auto place = [](int row, int piece) {
        return (uint32_t)(row * ROW_BYTES + swizzled_piece(piece, row, 32) * sizeof(uint4));
    };
    uint32_t pixel_row = place(warp_pixel + lane % 16, lane / 16),
             filter_row = place(PIXELS + warp_filter + lane / 16 * 8 + lane % 8, lane / 8 % 2);
    auto find_pixels = [&](unsigned(&pixels)[8]) {
#pragma unroll
        for (int i = 0; i < 8; i++)
            pixels[i] = job.gather.checked(number * PIXELS + warp_pixel + 8 * i + lane / 4);
    };
    int filter = first_filter + warp_filter + lane % 4 * LANES;
    unsigned pixels[8];
    Sum<TYPE> sums[4][32];
    find_pixels(pixels);
    job.accumulation.start(sums, pixels, filter, true);

    Fragments<TYPE> first, second;
    await_copies(STAGES - 2);
    __syncthreads();
    first.load(memory + pixel_row, memory + filter_row);
#pragma unroll 1
    for (unsigned step = 0; step < job.steps; step++) {
        auto stage = [&](unsigned ahead) { return memory + (step + ahead) % STAGES * STAGE_BYTES; };
        second.load(stage(0) + (pixel_row ^ HALF_BYTES), stage(0) + (filter_row ^ HALF_BYTES));
        first.multiply(sums);
        loader.load_next(stage(STAGES - 1));
        await_copies(STAGES - 2);
        __syncthreads();
        first.load(stage(1) + pixel_row, stage(1) + filter_row);
        second.multiply(sums);
    }
    Lanes values[4 * 32 / LANES];
    find_pixels(pixels);
    job.accumulation.read(sums, filter, values);
    job.epilogue.finish<OUTPUT>(values, pixels, filter);
    await_copies(0);
#endif
}

template <int FILTER_WARPS>
auto find_instance(const Convolution &convolution) {
    bool writes_int8 = convolution.outputs[0].type == VALUE_INT8;
    switch (convolution.input.type) {
    case VALUE_BF16: return convolve_by_taps<VALUE_BF16, VALUE_BF16, FILTER_WARPS>;
    case VALUE_INT8:
        return writes_int8 ? convolve_by_taps<VALUE_INT8, VALUE_INT8, FILTER_WARPS>
                           : convolve_by_taps<VALUE_INT8, VALUE_FP16, FILTER_WARPS>;
    default:
        return writes_int8 ? convolve_by_taps<VALUE_FP16, VALUE_INT8, FILTER_WARPS>
                           : convolve_by_taps<VALUE_FP16, VALUE_FP16, FILTER_WARPS>;
    }
}

struct Sizes {
    int pixels, filters, steps, shared_bytes;
    unsigned blocks;

    Sizes(const Convolution *convolution, int filter_warps)
        : pixels(WARPS / filter_warps * WARP_SIDE), filters(filter_warps * WARP_SIDE),
          steps(divide_up(input_pixel_bytes(convolution), ROW_BYTES) *
                convolution_taps(convolution)),
          shared_bytes(STAGES * (pixels + filters) * ROW_BYTES),
          blocks(divide_up((int)view_pixel_count(convolution->outputs), pixels) *
                 divide_up(convolution->filters, filters)) {}
};

cudaError_t launch_taps(Queue queue, const Convolution *convolution, const Candidate *candidate) {
    Sizes sizes(convolution, candidate->variant);
    const View &input = convolution->input;
    Job job = {Gather(*convolution),
               Epilogue(*convolution),
               Accumulation(*convolution),
               (const uint4 *)convolution->weights,
               Divisor(divide_up(convolution->filters, sizes.filters)),
               sizes.steps,
               input_pixel_bytes(convolution) / (int)sizeof(uint4),
               input.pitch * (int)value_size(input.type) / (int)sizeof(uint4),
               round_up(convolution->filters, FILTER_GROUP) * ROW_BYTES / (int)sizeof(uint4),
               convolution->reversed};
    auto kernel =
        candidate->variant == 1 ? find_instance<1>(*convolution) : find_instance<2>(*convolution);
    return launch_with_large_shared(queue, kernel,
                                    {sizes.blocks, WARPS * WARP, (size_t)sizes.shared_bytes}, job);
}

// In the terms of mma_tilings.c. These constants are rough, not fitted.
double estimate(const Sizes &sizes, const Capabilities *card) {
    constexpr double TENSOR_SHARE = 0.674, LOOP_CYCLES = 42, ROW_CYCLES = 1.1, TILE_CYCLES = 2200,
                     LATENCY_CYCLES = 6000;
    double tensor = TENSOR_SHARE * ROW_BYTES * sizes.pixels * sizes.filters / card->mma_flops;
    double busy = TILE_CYCLES + sizes.steps * (tensor + LOOP_CYCLES +
                                               ROW_CYCLES * (sizes.pixels + sizes.filters));
    int blocks = divide_up((int)sizes.blocks, card->multiprocessors);
    bool overlaps = 2 * (sizes.shared_bytes + 1024) <= card->multiprocessor_shared_bytes;
    return blocks * busy + LATENCY_CYCLES * (overlaps ? 1 : blocks);
}

} // namespace

void offer_mma_taps(CandidateList *list, const Convolution *convolution, const Capabilities *card) {
    constexpr int MOST_SIZE = 15;
    const Window &window = convolution->window;
    if (!suits_tensor_cores(convolution) || convolution->input.channels % LANES ||
        window.groups > 1 || window.dilation > 1 ||
        max_int(window.size, window.padding) > MOST_SIZE || convolution->filters <= FILTER_GROUP ||
        convolution->skips_lines)
        return;
    for (int filter_warps = 1; filter_warps <= 2; filter_warps++) {
        Sizes sizes(convolution, filter_warps);
        if (sizes.filters < 2 * convolution->filters &&
            sizes.shared_bytes <= card->block_shared_bytes)
            add_candidate(list,
                          {"", launch_taps, LAYOUT_TILES_OF_32, estimate(sizes, card), filter_warps,
                           sizes.shared_bytes},
                          "mma taps %dx%d", sizes.pixels, sizes.filters);
    }
}
