// Convolution in fp32 as an implicit GEMM without tensor cores. A tile's columns are pixels, and a
// stage is two vectors of channels.
#include "convolution/fp32_tile.cuh"
#include "kernels/activate.cuh"

namespace {

struct Job {
    Convolution convolution;
    Gather gather;
    Divisor vectors, size, filter_tiles; // the first is of one tap's channels
    int vector_count;                    // of all taps
};

// A thread keeps to one vector of filters, and to one of a stage's two vectors of its pixels.
template <int FILTERS, bool SPREADS>
struct StageLoader {
    static constexpr int THREADS = fp32_threads(FILTERS), PIXELS = 2 * TILE_COLUMNS / THREADS;

    const Job &job;
    int filter;
    Corner corners[PIXELS];
    float4 weights, input[PIXELS];
    int input_channels; // that exist, from the loaded vector's first on

    __device__ __forceinline__ StageLoader(const Job &own, unsigned first_pixel, int first_filter)
        : job(own), filter(first_filter + threadIdx.x % (FILTERS / VECTOR) * VECTOR) {
#pragma unroll
        for (int i = 0; i < PIXELS; i++)
            corners[i] = job.gather.corner(first_pixel + i * THREADS / 2 + threadIdx.x / 2);
    }

    __device__ __forceinline__ void load_weights(int stage) {
        int channels = job.gather.input.channels, pitch = round_up(job.convolution.filters, LANES);
        unsigned k = threadIdx.x / (FILTERS / VECTOR), vector = 2 * stage + k / VECTOR,
                 tap = vector;
        int channel = (int)(job.vectors.split(tap) * VECTOR + k % VECTOR);
        const float *source = (const float *)job.convolution.weights +
                              (size_t)(tap * channels + channel) * pitch + filter;
        weights = vector < job.vector_count && channel < channels && filter < pitch
                      ? __ldg((const float4 *)source)
                      : float4{};
    }

    __device__ __forceinline__ void load(int stage) {
        const Gather &gather = job.gather;
        load_weights(stage);
        unsigned vector = 2 * stage + threadIdx.x % 2, row = vector;
        int channel = (int)job.vectors.split(row) * VECTOR,
            across = (int)job.size.split(row) * gather.dilation, down = (int)row * gather.dilation;
        input_channels = gather.input.channels - channel;
#pragma unroll
        for (int i = 0; i < PIXELS; i++) {
            bool exists = vector < job.vector_count && gather.is_inside(corners[i], down, across);
            int pixel = gather.pixel_at(corners[i], down, across), x = corners[i].x + across;
            if (SPREADS) {
                exists &= ((corners[i].y + down | x) & 1) == 0;
                pixel = (pixel - x) / 4 + x / 2;
            }
            input[i] =
                exists ? *(const float4 *)(view_pixel(&gather.input, pixel) + channel) : float4{};
        }
    }

    __device__ __forceinline__ void store(Fp32Stage<FILTERS> &stage) const {
        stage.filters[threadIdx.x / (FILTERS / VECTOR)][threadIdx.x % (FILTERS / VECTOR)] = weights;
#pragma unroll
        for (int i = 0; i < PIXELS; i++) {
            float values[] = {input[i].x, input[i].y, input[i].z, input[i].w};
#pragma unroll
            for (int j = 0; j < VECTOR; j++)
                ((float *)stage
                     .columns[threadIdx.x % 2 * VECTOR + j])[i * THREADS / 2 + threadIdx.x / 2] =
                    j < input_channels ? values[j] : 0;
        }
    }
};

__device__ float4 activated(Activation activation, float4 sums, float4 terms) {
    float4 x = {sums.x + terms.x, sums.y + terms.y, sums.z + terms.z, sums.w + terms.w};
    if (activation == ACTIVATION_LINEAR)
        return x;
    return {activate_once(activation, x.x), activate_once(activation, x.y),
            activate_once(activation, x.z), activate_once(activation, x.w)};
}

__device__ __noinline__ void finish_vector(const Convolution &convolution, unsigned pixel,
                                           int filter, float4 sums) {
    const View &output = convolution.outputs[0], &residual = convolution.residual;
    sums = activated(convolution.activation, sums,
                     __ldg((const float4 *)(convolution.shift + filter)));
    if (residual.data)
        sums = activated(convolution.final_activation, sums,
                         *(const float4 *)(view_pixel(&residual, pixel) + filter));
    *(float4 *)(view_pixel(&output, pixel) + filter) = sums;
}

template <int FILTERS, bool SPREADS>
__global__ void __launch_bounds__(fp32_threads(FILTERS), FILTERS == 32 ? 6 : 256 / FILTERS)
    convolve_in_fp32(IN_PLACE Job job) {
    unsigned number = blockIdx.x;
    int first_filter = (int)job.filter_tiles.split(number) * FILTERS;
    StageLoader<FILTERS, SPREADS> loader(job, number * TILE_COLUMNS, first_filter);
    Fp32Tile<FILTERS> tile;
    await_earlier_kernels();
    tile.multiply(loader, divide_up(job.vector_count, 2));
#pragma unroll
    for (int i = 0; i < 2 * LANES; i++) {
        unsigned pixel = number * TILE_COLUMNS + tile.column_of(i / 2);
        int filter = first_filter + tile.filter_of(i % 2 * VECTOR);
        const Lanes *sums = tile.sums + i % 2 * VECTOR;
        if (pixel < job.gather.pixel_count && filter < job.convolution.filters)
            finish_vector(
                job.convolution, pixel, filter,
                {sums[0].at[i / 2], sums[1].at[i / 2], sums[2].at[i / 2], sums[3].at[i / 2]});
    }
}

template <bool SPREADS>
auto find_instance(int filters) {
    return filters == 32 ? convolve_in_fp32<32, SPREADS> : convolve_in_fp32<64, SPREADS>;
}

int block_count(const Convolution *convolution, int filters) {
    return divide_up((int)view_pixel_count(convolution->outputs), TILE_COLUMNS) *
           divide_up(convolution->filters, filters);
}

cudaError_t launch_fp32_tiles(Queue queue, const Convolution *convolution,
                              const Candidate *candidate) {
    int filters = candidate->variant, vectors = divide_up(convolution->input.channels, VECTOR);
    Job job = {*convolution,
               Gather(*convolution),
               Divisor(vectors),
               Divisor(convolution->window.size),
               Divisor(divide_up(convolution->filters, filters)),
               vectors * convolution_taps(convolution)};
    if (convolution->spreads_input)
        job.gather.input.width *= 2, job.gather.input.height *= 2;
    auto kernel =
        convolution->spreads_input ? find_instance<true>(filters) : find_instance<false>(filters);
    return launch(queue, kernel,
                  {(unsigned)block_count(convolution, filters), (unsigned)fp32_threads(filters)},
                  job);
}

// A multiprocessor needs some eight warps to keep busy, and a small tile loads more.
double estimate(const Convolution *convolution, int filters, const Capabilities *card) {
    double warps = divide_up(block_count(convolution, filters), card->multiprocessors) *
                   fp32_threads(filters) / (double)WARP;
    return hypot(warps, 6) * convolution->input.channels * convolution_taps(convolution) *
           (20 + 200.0 / filters);
}

} // namespace

void offer_fp32_tiles(CandidateList *list, const Convolution *convolution,
                      const Capabilities *card) {
    const View &residual = convolution->residual;
    if (!has_fp32_vectors(convolution->input) || !has_fp32_vectors(convolution->outputs[0]) ||
        (residual.data && !has_fp32_vectors(residual)) || convolution->window.groups > 1)
        return;
    for (int filters = 32; filters <= (convolution->filters > 32 ? 64 : 32); filters *= 2)
        add_candidate(
            list,
            {"", launch_fp32_tiles, LAYOUT_BY_TAP, estimate(convolution, filters, card), filters},
            "fp32 tiles %dx%d", TILE_COLUMNS, filters);
}
