// The weight gradient in fp32, as an implicit GEMM without tensor cores. Its rows are filters, its
// columns are taps and channels, and it sums over a slice of the pixels.
#include "convolution/gather.cuh"
#include "training/convolution_kernels.h"

namespace {

constexpr int TILE_COLUMNS = 128, STAGE_PIXELS = 8, VECTOR = 4, OWN = 2 * VECTOR;

struct Job {
    Gather gather;
    View gradient, partials; // the second has the channels in whole vectors
    unsigned slice_pixels;
};

template <int FILTERS>
struct Stage {
    float4 gradient[STAGE_PIXELS][FILTERS / VECTOR], input[STAGE_PIXELS][TILE_COLUMNS / VECTOR];
};

// A thread keeps to one vector of filters and one of columns.
template <int FILTERS>
struct StageLoader {
    static constexpr int THREADS = FILTERS * TILE_COLUMNS / (OWN * OWN), WARPS = THREADS / WARP;

    const Job &job;
    int filter, channel, down, across;
    float4 gradient, input[STAGE_PIXELS / WARPS];

    __device__ __forceinline__ explicit StageLoader(const Job &own) : job(own) {
        const Gather &gather = job.gather;
        int column = blockIdx.x * TILE_COLUMNS + threadIdx.x % WARP * VECTOR,
            tap = column / job.partials.channels;
        filter = blockIdx.y * FILTERS + threadIdx.x % (FILTERS / VECTOR) * VECTOR;
        channel = column % job.partials.channels;
        across = tap % gather.size * gather.dilation;
        down = tap < gather.size * gather.size ? tap / gather.size * gather.dilation
                                               : gather.input.height + gather.padding;
    }

    __device__ __forceinline__ void load(unsigned first) {
        const Gather &gather = job.gather;
        unsigned pixel = first + threadIdx.x / (FILTERS / VECTOR);
        gradient = pixel < gather.pixel_count && filter < job.gradient.channels
                       ? *(const float4 *)(view_pixel(&job.gradient, pixel) + filter)
                       : float4{};
#pragma unroll
        for (int i = 0; i < STAGE_PIXELS / WARPS; i++) {
            Corner corner = gather.corner(first + i * WARPS + threadIdx.x / WARP);
            const float *source = view_pixel(&gather.input, gather.pixel_at(corner, down, across));
            input[i] = gather.is_inside(corner, down, across) ? *(const float4 *)(source + channel)
                                                              : float4{};
        }
    }

    __device__ __forceinline__ void store(Stage<FILTERS> &stage) const {
        stage.gradient[threadIdx.x / (FILTERS / VECTOR)][threadIdx.x % (FILTERS / VECTOR)] =
            gradient;
#pragma unroll
        for (int i = 0; i < STAGE_PIXELS / WARPS; i++)
            stage.input[i * WARPS + threadIdx.x / WARP][threadIdx.x % WARP] = input[i];
    }
};

// A thread has a vector from each half of the tile, both ways.
template <int COUNT>
__device__ __forceinline__ Lanes own_vectors(const float4 (&line)[COUNT], int index) {
    float4 low = line[index], high = line[index + COUNT / 2];
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

template <int FILTERS>
__device__ __forceinline__ void store_sums(const View &partials, const Lanes (&sums)[OWN], int row,
                                           int column) {
    int columns = partials.height * partials.width * partials.channels;
#pragma unroll
    for (int i = 0; i < 2 * OWN; i++) {
        int filter = blockIdx.y * FILTERS + i / OWN * FILTERS / 2 + row * VECTOR + i / 2 % VECTOR,
            first = blockIdx.x * TILE_COLUMNS + i % 2 * TILE_COLUMNS / 2 + column * VECTOR;
        const float *sum = sums[i / 2].at + i % 2 * VECTOR;
        if (filter < partials.batch && first < columns)
            *(float4 *)(view_at(&partials, blockIdx.z * partials.batch + filter, 0, 0) +
                        first) = {sum[0], sum[1], sum[2], sum[3]};
    }
}

template <int FILTERS>
__global__ void __launch_bounds__(StageLoader<FILTERS>::THREADS, 256 / FILTERS)
    sum_in_fp32(IN_PLACE Job job) {
    __shared__ Stage<FILTERS> stages[2];
    // A warp is four rows of eight threads, which keeps its reads of shared memory short.
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int row = warp / 2 * 4 + lane / 8, column = warp % 2 * 8 + lane % 8;
    unsigned first = blockIdx.z * job.slice_pixels,
             end = min(first + job.slice_pixels, job.gather.pixel_count);
    StageLoader<FILTERS> loader(job);
    Lanes sums[OWN] = {};
    await_earlier_kernels();
    loader.load(first);
#pragma unroll 1
    for (int turn = 0; first < end; turn ^= 1) {
        Stage<FILTERS> &stage = stages[turn];
        loader.store(stage);
        __syncthreads();
        loader.load(first += STAGE_PIXELS);
#pragma unroll
        for (int pixel = 0; pixel < STAGE_PIXELS; pixel++) {
            Lanes gradient = own_vectors(stage.gradient[pixel], row),
                  input = own_vectors(stage.input[pixel], column);
            FOR_LANES (i)
                FOR_LANES (j)
                    sums[i].at[j] = fmaf(gradient.at[i], input.at[j], sums[i].at[j]);
        }
    }
    store_sums<FILTERS>(job.partials, sums, row, column);
}

View partials_of(const ConvolutionTensors *tensors, void *workspace) {
    View partials = weights_view(tensors);
    partials.data = workspace;
    partials.channels = partials.pitch = round_up(partials.channels, VECTOR);
    return partials;
}

dim3 tiles_of(const View &partials, int filters) {
    return dim3(divide_up(partials.height * partials.width * partials.channels, TILE_COLUMNS),
                divide_up(partials.batch, filters));
}

template <int FILTERS>
cudaError_t launch_fp32_gradient(Queue queue, const ConvolutionTensors *tensors,
                                 const GradientKernel *kernel, void *workspace) {
    Gather gather(Convolution{tensors->input, {tensors->output}, {}, tensors->window});
    Job job = {gather, tensors->output, partials_of(tensors, workspace),
               (unsigned)round_up(divide_up(gather.pixel_count, kernel->slices), STAGE_PIXELS)};
    Grid grid = {tiles_of(job.partials, FILTERS), StageLoader<FILTERS>::THREADS};
    grid.blocks.z = kernel->slices;
    View sum = weights_view(tensors);
    cudaError_t status = launch(queue, sum_in_fp32<FILTERS>, grid, job);
    return status ? status : launch_add_slices(queue, &job.partials, kernel->slices, &sum);
}

bool has_vectors(const View &view) {
    return view.type == VALUE_FP32 && (uintptr_t)view.data % sizeof(float4) == 0 &&
           view.pitch % VECTOR == 0;
}

} // namespace

// The slices fill the card with blocks twice, and no more.
GradientKernel fp32_weight_gradient(const ConvolutionTensors *tensors, int multiprocessors) {
    if (!has_vectors(tensors->input) || !has_vectors(tensors->output) || tensors->window.groups > 1)
        return {};
    View partials = partials_of(tensors, nullptr);
    int filters = partials.batch <= 32 ? 32 : round_up(partials.batch, 64) % 128 ? 64 : 128;
    dim3 tiles = tiles_of(partials, filters);
    int slices = clamp_int(2 * 256 / filters * multiprocessors / (int)(tiles.x * tiles.y), 1,
                           divide_up((int)view_pixel_count(&tensors->output), 16 * STAGE_PIXELS));
    return {"fp32 tiles",
            filters == 32   ? launch_fp32_gradient<32>
            : filters == 64 ? launch_fp32_gradient<64>
                            : launch_fp32_gradient<128>,
            sizeof(float) * slices * view_pixel_count(&partials) * partials.channels, slices};
}
