// The weight gradient in fp32, as an implicit GEMM without tensor cores. Its rows are filters, its
// columns are taps and channels, and it sums over a slice of the pixels.
#include "convolution/fp32_tile.cuh"
#include "training/convolution_kernels.h"

namespace {

struct Job {
    Gather gather;
    View gradient, partials; // the second has the channels in whole vectors
    int slice_stages;
};

// A thread keeps to one vector of filters and one of columns.
template <int FILTERS>
struct StageLoader {
    static constexpr int WARPS = fp32_threads(FILTERS) / WARP;

    const Job &job;
    int filter, channel, down, across;
    float4 gradient, input[STAGE_DEPTH / WARPS];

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

    __device__ __forceinline__ void load(int stage) {
        const Gather &gather = job.gather;
        unsigned first = (blockIdx.z * job.slice_stages + stage) * STAGE_DEPTH;
        unsigned pixel = first + threadIdx.x / (FILTERS / VECTOR);
        gradient = pixel < gather.pixel_count && filter < job.gradient.channels
                       ? *(const float4 *)(view_pixel(&job.gradient, pixel) + filter)
                       : float4{};
#pragma unroll
        for (int i = 0; i < STAGE_DEPTH / WARPS; i++) {
            Corner corner = gather.corner(first + i * WARPS + threadIdx.x / WARP);
            const float *source = view_pixel(&gather.input, gather.pixel_at(corner, down, across));
            input[i] = gather.is_inside(corner, down, across) ? *(const float4 *)(source + channel)
                                                              : float4{};
        }
    }

    __device__ __forceinline__ void store(Fp32Stage<FILTERS> &stage) const {
        stage.filters[threadIdx.x / (FILTERS / VECTOR)][threadIdx.x % (FILTERS / VECTOR)] =
            gradient;
#pragma unroll
        for (int i = 0; i < STAGE_DEPTH / WARPS; i++)
            stage.columns[i * WARPS + threadIdx.x / WARP][threadIdx.x % WARP] = input[i];
    }
};

template <int FILTERS>
__global__ void __launch_bounds__(fp32_threads(FILTERS), FILTERS == 32 ? 6 : 256 / FILTERS)
    sum_in_fp32(IN_PLACE Job job) {
    const View &partials = job.partials;
    StageLoader<FILTERS> loader(job);
    Fp32Tile<FILTERS> tile;
    await_earlier_kernels();
    tile.multiply(loader, job.slice_stages);
#pragma unroll
    for (int i = 0; i < 2 * LANES; i++) {
        int filter = blockIdx.y * FILTERS + tile.filter_of(i / 2),
            first = blockIdx.x * TILE_COLUMNS + tile.column_of(i % 2 * VECTOR);
        const float *sum = tile.sums[i / 2].at + i % 2 * VECTOR;
        if (filter < partials.batch && first < partials.height * partials.width * partials.channels)
            *(float4 *)(view_at(&partials, blockIdx.z * partials.batch + filter, 0, 0) +
                        first) = {sum[0], sum[1], sum[2], sum[3]};
    }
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
               divide_up(gather.pixel_count, kernel->slices * STAGE_DEPTH)};
    Grid grid = {tiles_of(job.partials, FILTERS), fp32_threads(FILTERS)};
    grid.blocks.z = kernel->slices;
    View sum = weights_view(tensors);
    cudaError_t status = launch(queue, sum_in_fp32<FILTERS>, grid, job);
    return status ? status : launch_add_slices(queue, &job.partials, kernel->slices, &sum);
}

} // namespace

// The slices fill the card with blocks twice, and no more.
GradientKernel fp32_weight_gradient(const ConvolutionTensors *tensors, int multiprocessors) {
    if (!has_fp32_vectors(tensors->input) || !has_fp32_vectors(tensors->output) ||
        tensors->window.groups > 1)
        return {};
    View partials = partials_of(tensors, nullptr);
    int filters = fp32_tile_filters(partials.batch);
    dim3 tiles = tiles_of(partials, filters);
    int slices = clamp_int(2 * 256 / filters * multiprocessors / (int)(tiles.x * tiles.y), 1,
                           divide_up((int)view_pixel_count(&tensors->output), 16 * STAGE_DEPTH));
    return {"fp32 tiles",
            filters == 32   ? launch_fp32_gradient<32>
            : filters == 64 ? launch_fp32_gradient<64>
                            : launch_fp32_gradient<128>,
            sizeof(float) * slices * view_pixel_count(&partials) * partials.channels, slices};
}
