// The weight gradient of a network's first convolution. Its sums run over pixels, so what a warp
// has loaded pixel by pixel is transposed in registers on its way to the tensor cores.
#include "convolution/gather.cuh"
#include "training/convolution_kernels.h"

namespace {

// A block takes FILTER_GROUP filters and TAPS taps. Each of a pixel's four lanes loads eight of the
// filters' gradients and STEPS of the taps.
constexpr int WARPS = 8, STEPS = 3, TAPS = 4 * STEPS, MMA_PIXELS = 16,
              BLOCKS_PER_MULTIPROCESSOR = 2, TILES_IN_FLIGHT = 2;

// Of an 8x8 matrix, whose rows are each spread over four lanes.
__device__ uint32_t transposed(uint32_t pair) {
#if __CUDA_ARCH__ >= 750
    asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
#endif
    return pair;
}

struct Pixel {
    uint4 gradient;
    uint2 taps[STEPS];
};

// By half of the filters' pairs, step, and pair of channels.
using Sums = float[2][STEPS][2][4];

template <ValueType TYPE>
__device__ __forceinline__ void add_tile(Sums &sums, const Pixel &early, const Pixel &late) {
    auto both = [](uint32_t a, uint32_t b) { return uint2{transposed(a), transposed(b)}; };
    uint2 filters[] = {
        both(early.gradient.x, late.gradient.x), both(early.gradient.y, late.gradient.y),
        both(early.gradient.z, late.gradient.z), both(early.gradient.w, late.gradient.w)};
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        uint2 channels[] = {both(early.taps[step].x, late.taps[step].x),
                            both(early.taps[step].y, late.taps[step].y)};
#pragma unroll
        for (int i = 0; i < 4; i++)
            multiply_add<TYPE>(sums[i / 2][step][i % 2], filters[i / 2 * 2], filters[i / 2 * 2 + 1],
                               channels[i % 2]);
    }
}

// The warps add their sums in turn.
__device__ void store_sums(const Sums &sums, const View &partials) {
    __shared__ float totals[FILTER_GROUP][TAPS][STEM_PITCH];
    int lane = threadIdx.x % WARP, taps = partials.width * partials.height;
    for (int warp = 0; warp < WARPS; warp++) {
#pragma unroll
        for (int i = 0; i < 2 * STEPS * 2 * 4; i++) {
            int half = i / (8 * STEPS), step = i / 8 % STEPS, pair = i / 4 % 2, own = i % 4;
            int filter = lane / 8 * 8 + half * 4 + own / 2 * 2 + lane / 4 % 2;
            float &total = totals[filter][step * 4 + lane % 4][pair * 2 + own % 2];
            if (warp == threadIdx.x / WARP)
                total = (warp ? total : 0) + sums[half][step][pair][own];
        }
        __syncthreads();
    }
    for (int i = threadIdx.x; i < FILTER_GROUP * TAPS; i += WARPS * WARP) {
        int filter = blockIdx.y * FILTER_GROUP + i / TAPS, tap = blockIdx.z * TAPS + i % TAPS;
        for (int c = 0; filter < partials.batch && tap < taps && c < partials.channels; c++)
            view_at(&partials, blockIdx.x * partials.batch + filter, 0, tap)[c] =
                totals[i / TAPS][i % TAPS][c];
    }
}

template <ValueType TYPE>
__global__ void __launch_bounds__(WARPS *WARP, BLOCKS_PER_MULTIPROCESSOR)
    sum_stem(IN_PLACE Gather gather, View gradient, View partials) {
    int lane = threadIdx.x % WARP, filter = blockIdx.y * FILTER_GROUP + lane % 4 * LANES;
    int downs[STEPS], acrosses[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        int tap = blockIdx.z * TAPS + step * 4 + lane % 4, row = tap / gather.size;
        acrosses[step] = tap % gather.size * gather.dilation;
        downs[step] =
            row < gather.size ? row * gather.dilation : gather.input.height + gather.padding;
    }
    Sums sums = {};
    await_earlier_kernels();
    constexpr unsigned PIXELS = TILES_IN_FLIGHT * MMA_PIXELS;
    for (unsigned first = thread_index() / WARP * PIXELS; first < gather.pixel_count;
         first += gridDim.x * WARPS * PIXELS) {
        Pixel pixels[2 * TILES_IN_FLIGHT] = {};
#pragma unroll
        for (int i = 0; i < 2 * TILES_IN_FLIGHT; i++) {
            unsigned pixel = first + i * 8 + lane / 4;
            if (pixel < gather.pixel_count && filter < gradient.channels)
                pixels[i].gradient = *(const uint4 *)((const uint16_t *)gradient.data +
                                                      (size_t)pixel * gradient.pitch + filter);
            Corner corner = gather.corner(pixel);
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                if (gather.is_inside(corner, downs[step], acrosses[step]))
                    pixels[i].taps[step] =
                        ((const uint2 *)gather.input
                             .data)[gather.pixel_at(corner, downs[step], acrosses[step])];
        }
#pragma unroll
        for (int tile = 0; tile < TILES_IN_FLIGHT; tile++)
            add_tile<TYPE>(sums, pixels[2 * tile], pixels[2 * tile + 1]);
    }
    store_sums(sums, partials);
}

cudaError_t launch_stem(Queue queue, const ConvolutionTensors *tensors,
                        const GradientKernel *kernel, void *workspace) {
    View sum = weights_view(tensors), partials = sum;
    partials.data = workspace;
    Convolution forward = {tensors->input, {tensors->output}, {}, tensors->window};
    dim3 blocks(kernel->slices, divide_up(sum.batch, FILTER_GROUP),
                divide_up(convolution_taps(&forward), TAPS));
    cudaError_t status = launch(
        queue, tensors->input.type == VALUE_FP16 ? sum_stem<VALUE_FP16> : sum_stem<VALUE_BF16>,
        {blocks, WARPS * WARP}, Gather(forward), tensors->output, partials);
    return status ? status : launch_add_slices(queue, &partials, kernel->slices, &sum);
}

} // namespace

GradientKernel stem_weight_gradient(const ConvolutionTensors *tensors, int multiprocessors) {
    const View &input = tensors->input, weights = weights_view(tensors);
    if (input.type == VALUE_FP32 || input.pitch != STEM_PITCH ||
        (uintptr_t)input.data % sizeof(uint2) || tensors->window.groups > 1 ||
        !view_is_vectorized(&tensors->output))
        return {};
    int slices = min_int(BLOCKS_PER_MULTIPROCESSOR * multiprocessors,
                         divide_up((int)view_pixel_count(&tensors->output), WARPS * WARP));
    return {"stem", launch_stem,
            sizeof(float) * view_pixel_count(&weights) * weights.channels * slices, slices};
}
