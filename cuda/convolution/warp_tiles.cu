// Convolution on any card's tensor cores. Each warp works alone and reads through the L1 cache, so
// nothing has to be set up: it is also the quickest way through a small layer.
#include "convolution/gather.cuh"

namespace {

constexpr int DEPTH = 32, WARPS = 4, MMA_PIXELS = 16;

struct Job {
    Convolution convolution;
    Gather gather;
    Epilogue epilogue;
    int chunks;
};

// A warp computes TILES * 16 pixels by GROUPS * 32 filters, and has the loads of AHEAD chunks in
// flight.
template <ValueType TYPE, int TILES, int GROUPS, int AHEAD>
struct WarpTile {
    const Job &job;
    int lane, first_filter, first_channel;
    Corner corners[TILES][2];
    float sums[TILES][GROUPS][GROUP_SUMS];

    struct Operands {
        uint4 pixels[TILES][2], filters[GROUPS * 4];
    };

    __device__ __forceinline__ uint4 load_pixel(Corner corner, int down, int across,
                                                int channel) const {
        const View &input = job.gather.input;
        int remaining = input.channels - channel;
        if (remaining <= 0 || !job.gather.is_inside(corner, down, across))
            return {};
        return *(const uint4 *)((const uint16_t *)input.data +
                                (size_t)job.gather.pixel_at(corner, down, across) * input.pitch +
                                channel);
    }

    __device__ __forceinline__ int channel_of(int chunk) const {
        return first_channel + chunk * DEPTH + lane % 4 * LANES;
    }

    __device__ __forceinline__ void load(Operands &operands, int v, int u, int chunk) const {
        const Gather &gather = job.gather;
        size_t step = (chunk * gather.size + v) * gather.size + u;
        size_t row =
            step * round_up(job.convolution.filters, FILTER_GROUP) + first_filter + lane / 4;
        const uint4 *weights = (const uint4 *)job.convolution.weights + row * 4 +
                               swizzled_piece(lane % 4, lane / 4, DEPTH);
#pragma unroll
        for (int i = 0; i < GROUPS * 4; i++)
            operands.filters[i] = __ldg(weights + i * WARP);
#pragma unroll
        for (int i = 0; i < TILES * 2; i++)
            operands.pixels[i / 2][i % 2] = load_pixel(corners[i / 2][i % 2], v * gather.dilation,
                                                       u * gather.dilation, channel_of(chunk));
    }

    __device__ __forceinline__ void multiply(Operands &operands, int chunk) {
        int remaining = job.gather.input.channels - channel_of(chunk);
        bool ragged = job.gather.input.channels % LANES;
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            uint4 &upper = operands.pixels[tile][0], &lower = operands.pixels[tile][1];
            for (uint4 &bits : operands.pixels[tile])
                if (ragged)
                    bits = {bits.x & pair_mask(remaining), bits.y & pair_mask(remaining - 2),
                            bits.z & pair_mask(remaining - 4), bits.w & pair_mask(remaining - 6)};
#pragma unroll
            for (int i = 0; i < GROUPS * 4; i++) {
                uint4 filter = operands.filters[i];
                float *sum = &sums[tile][i / 4][i % 4 * 4];
                multiply_add<TYPE>(sum, {upper.x, upper.y}, {lower.x, lower.y},
                                   {filter.x, filter.y});
                multiply_add<TYPE>(sum, {upper.z, upper.w}, {lower.z, lower.w},
                                   {filter.z, filter.w});
            }
        }
    }

    __device__ __forceinline__ void add_tap(int v, int u) {
        for (int chunk = 0; chunk < job.chunks; chunk += AHEAD) {
            Operands operands[AHEAD];
#pragma unroll
            for (int i = 0; i < AHEAD; i++)
                if (chunk + i < job.chunks)
                    load(operands[i], v, u, chunk + i);
#pragma unroll
            for (int i = 0; i < AHEAD; i++)
                if (chunk + i < job.chunks)
                    multiply(operands[i], chunk + i);
        }
    }
};

template <ValueType TYPE, int TILES, int GROUPS, int AHEAD>
__global__ void __launch_bounds__(WARPS *WARP)
    convolve_by_warps(IN_PLACE Job job, Divisor filter_tiles) {
    unsigned block = job.convolution.reversed ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    int lane = threadIdx.x % WARP,
        first_filter = (int)filter_tiles.split(block) * GROUPS * FILTER_GROUP;
    int first_channel =
        job.convolution.window.groups > 1 ? first_channel_read(&job.convolution, first_filter) : 0;
    unsigned first_pixel = (block * WARPS + threadIdx.x / WARP) * TILES * MMA_PIXELS + lane / 4;
    int own_filter = first_filter + lane % 4 * LANES;
    WarpTile<TYPE, TILES, GROUPS, AHEAD> warp = {job, lane, first_filter, first_channel};
#pragma unroll
    for (int i = 0; i < TILES * 2; i++)
        warp.corners[i / 2][i % 2] = job.gather.corner(first_pixel + i * 8);
#pragma unroll
    for (int i = 0; i < TILES * GROUPS; i++)
        start_group(warp.sums[i / GROUPS][i % GROUPS],
                    load_shift(job.convolution.shift + own_filter + i % GROUPS * FILTER_GROUP));
    await_earlier_kernels();
    for (int v = 0; v < job.gather.size; v++)
        for (int u = 0; u < job.gather.size; u++)
            warp.add_tap(v, u);
#pragma unroll
    for (int i = 0; i < TILES * GROUPS; i++) {
        unsigned pixel = first_pixel + i / GROUPS * MMA_PIXELS;
        job.epilogue.finish_group<TYPE>(warp.sums[i / GROUPS][i % GROUPS],
                                        {job.gather.checked(pixel), job.gather.checked(pixel + 8)},
                                        own_filter + i % GROUPS * FILTER_GROUP);
    }
}

struct Variant {
    int pixels, filters, ahead;
    void (*fp16)(Job, Divisor), (*bf16)(Job, Divisor);
};

template <int TILES, int GROUPS, int AHEAD>
constexpr Variant variant() {
    return {TILES * MMA_PIXELS, GROUPS * FILTER_GROUP, AHEAD,
            convolve_by_warps<VALUE_FP16, TILES, GROUPS, AHEAD>,
            convolve_by_warps<VALUE_BF16, TILES, GROUPS, AHEAD>};
}

constexpr Variant variants[] = {variant<1, 1, 4>(), variant<2, 1, 1>(), variant<2, 2, 1>()};

unsigned block_count(const Convolution *convolution, const Variant &shape) {
    return divide_up((int)view_pixel_count(&convolution->outputs[0]), WARPS * shape.pixels) *
           divide_up(convolution->filters, shape.filters);
}

cudaError_t launch_warp_tiles(Queue queue, const Convolution *convolution,
                              const Candidate *candidate) {
    const Variant &shape = variants[candidate->variant];
    Job job = {*convolution, Gather(*convolution), Epilogue(*convolution),
               channel_chunks(convolution, DEPTH)};
    return launch(queue, convolution->input.type == VALUE_FP16 ? shape.fp16 : shape.bf16,
                  {block_count(convolution, shape), WARPS * WARP}, job,
                  Divisor(divide_up(convolution->filters, shape.filters)));
}

// The larger of one warp's chain of loads and the cache traffic of a multiprocessor's share,
// which does not overlap its time on the tensor cores.
double estimate(const Convolution *convolution, const Variant &shape, const Capabilities *card) {
    constexpr double START_CYCLES = 210, LOAD_CYCLES = 2000, LINE_CYCLES = 1.2, EPILOGUE_STEPS = 2;
    int taps = convolution_taps(convolution), chunks = channel_chunks(convolution, DEPTH);
    double warps =
        WARPS * (double)divide_up((int)block_count(convolution, shape), card->multiprocessors);
    double flops = 2.0 * warps * taps * chunks * DEPTH * shape.pixels * shape.filters;
    return fmax(LOAD_CYCLES * taps * divide_up(chunks, shape.ahead),
                LINE_CYCLES * warps * (taps * chunks + EPILOGUE_STEPS) *
                    (shape.pixels + shape.filters)) +
           flops / card->mma_flops + START_CYCLES;
}

} // namespace

void offer_warp_tiles(CandidateList *list, const Convolution *convolution,
                      const Capabilities *card) {
    for (int i = 0;
         suits_tensor_cores(convolution) && i < (int)(sizeof variants / sizeof *variants); i++) {
        const Variant &shape = variants[i];
        if (shape.filters == FILTER_GROUP ||
            (convolution->window.groups == 1 && convolution->filters > FILTER_GROUP))
            add_candidate(
                list,
                {"", launch_warp_tiles, LAYOUT_TILES_OF_32, estimate(convolution, shape, card), i},
                "warp tiles %dx%d", shape.pixels, shape.filters);
    }
}
