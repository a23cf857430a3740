// A network's first convolution. Pixels have at most four channels, so four taps make up one
// mma, and a warp keeps all weights of its 32 filters in registers.
#include "convolution/gather.cuh"

namespace {

constexpr int WARPS = 4, MMA_PIXELS = 16, BLOCKS_PER_MULTIPROCESSOR = 16, SMALL_STEPS = 3,
              LARGE_STEPS = 13;

// A warp takes TILES * 16 pixels at a time, in up to STEPS mma steps each.
template <ValueType TYPE, int STEPS, int TILES>
__global__ void __launch_bounds__(WARPS *WARP)
    convolve_stem(IN_PLACE Gather gather, IN_PLACE Epilogue epilogue, const uint2 *weights,
                  const float *shifts, Divisor size) {
    int lane = threadIdx.x % WARP, filter = blockIdx.y * FILTER_GROUP + lane % 4 * LANES;
    int taps = gather.size * gather.size, downs[STEPS], acrosses[STEPS];
    uint2 filters[STEPS][4];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        unsigned tap = step * 4 + lane % 4, row = tap;
        acrosses[step] = (int)size.split(row) * gather.dilation;
        downs[step] =
            tap < taps ? (int)row * gather.dilation : gather.input.height + gather.padding;
#pragma unroll
        for (int i = 0; i < 4; i++)
            filters[step][i] =
                step * 4 < taps
                    ? __ldg(weights + ((step * gridDim.y + blockIdx.y) * 4 + i) * WARP + lane)
                    : uint2{};
    }
    Lanes shift = load_shift(shifts + filter);
    uint2 mask = {pair_mask(gather.input.channels), pair_mask(gather.input.channels - 2)};
    await_earlier_kernels();

    constexpr unsigned PIXELS = TILES * MMA_PIXELS;
    for (unsigned first = thread_index() / WARP * PIXELS; first < gather.pixel_count;
         first += gridDim.x * WARPS * PIXELS) {
        uint2 values[TILES * 2][STEPS];
#pragma unroll
        for (int i = 0; i < TILES * 2; i++) {
            Corner corner = gather.corner(first + i * 8 + lane / 4);
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                values[i][step] =
                    gather.is_inside(corner, downs[step], acrosses[step])
                        ? ((const uint2 *)gather.input
                               .data)[gather.pixel_at(corner, downs[step], acrosses[step])]
                        : uint2{};
        }
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            float sums[GROUP_SUMS];
            start_group(sums, shift);
#pragma unroll
            for (int step = 0; step < STEPS; step++) {
                uint2 upper = values[2 * tile][step], lower = values[2 * tile + 1][step];
#pragma unroll
                for (int i = 0; i < 4; i++)
                    multiply_add<TYPE>(sums + 4 * i, masked(upper, mask), masked(lower, mask),
                                       filters[step][i]);
            }
            unsigned pixel = first + tile * MMA_PIXELS + lane / 4;
            epilogue.finish_group<TYPE>(sums, {gather.checked(pixel), gather.checked(pixel + 8)},
                                        filter);
        }
    }
}

template <int STEPS, int TILES>
cudaError_t launch_stem(Queue queue, const Convolution *convolution, const Candidate *) {
    Gather gather(*convolution);
    int blocks = min_int(divide_up((int)gather.pixel_count, WARPS * TILES * MMA_PIXELS),
                         BLOCKS_PER_MULTIPROCESSOR * queue.multiprocessors);
    auto kernel = convolution->input.type == VALUE_FP16 ? convolve_stem<VALUE_FP16, STEPS, TILES>
                                                        : convolve_stem<VALUE_BF16, STEPS, TILES>;
    return launch(queue, kernel,
                  {dim3(blocks, divide_up(convolution->filters, FILTER_GROUP)), WARPS * WARP},
                  gather, Epilogue(*convolution), (const uint2 *)convolution->weights,
                  convolution->shift, Divisor(gather.size));
}

} // namespace

void offer_stem(CandidateList *list, const Convolution *convolution, const Capabilities *) {
    const View &input = convolution->input;
    int steps = divide_up(convolution_taps(convolution), 4);
    if (input.type != VALUE_FP32 && input.pitch == STEM_PITCH &&
        (uintptr_t)input.data % sizeof(uint2) == 0 && convolution->window.groups == 1 &&
        steps <= LARGE_STEPS)
        add_candidate(
            list,
            {"", steps <= SMALL_STEPS ? launch_stem<SMALL_STEPS, 2> : launch_stem<LARGE_STEPS, 1>,
             LAYOUT_STEM},
            "stem");
}
