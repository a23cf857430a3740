// The weight gradient of a 3x3 convolution on Hopper. A block takes 64 filters, one chunk of
// channels and a slice of the pixels, over which the products sum. Each warpgroup has one row of
// taps. Lines end in a pixel of padding, so that those three taps are the same load, each a pixel
// further on.
#include "convolution/hopper_pipeline.cuh"
#include "convolution/large_shared.cuh"
#include "training/convolution_kernels.h"

namespace {

constexpr int SIZE = 3, TILE_FILTERS = WARPGROUP_ROWS, STAGE_PIXELS = 64, PRODUCT_PIXELS = 16,
              LOADED_PIXELS = STAGE_PIXELS + SIZE - 1, MULTIPLYING_WARPS = SIZE * WARPGROUP_WARPS;
constexpr int GRADIENT_ROW_BYTES = 2 * TILE_FILTERS,
              GRADIENT_BYTES = STAGE_PIXELS * GRADIENT_ROW_BYTES;

struct Job {
    CUtensorMap input, gradient;
    View partials;
    Divisor line, height;
    unsigned positions;
};

// A stage holds the gradient, and then the input for each row of taps.
template <int DEPTH>
struct Stage {
    static constexpr int ROW_BYTES = 2 * DEPTH;
    static constexpr int INPUT_BYTES =
        (LOADED_PIXELS * ROW_BYTES + STAGE_ALIGNMENT - 1) / STAGE_ALIGNMENT * STAGE_ALIGNMENT;
    static constexpr int BYTES = GRADIENT_BYTES + SIZE * INPUT_BYTES;
    static constexpr int COUNT = (MAX_SHARED_BYTES - STAGE_ALIGNMENT - BARRIER_BYTES) / BYTES;
};

// clang-format off
#define NAMES_96 NAMES_64 \
    ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79" \
    ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define SUMS_96(c, i) SUMS_64(c, i), SUMS_32(c, i + 64)
#define TRANSPOSED_WGMMA(type, n, count, next) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type \
                 " {" NAMES_##count "}, %" #count ", %" #next ", 1, 1, 1, 1, 1;" \
                 : SUMS_##count("+f", 0) : "l"(filters), "l"(channels))
// clang-format on

// A matrix whose rows are pixels. It goes on past a row's end with the same channels of the next.
__device__ uint64_t pixel_rows(uint32_t address, unsigned row_bytes) {
    Matrix rows = swizzled_matrix(address, row_bytes);
    return (uint64_t)rows.high << 32 | row_bytes / 16 << 16 | rows.low;
}

template <ValueType TYPE, int COUNT>
__device__ __forceinline__ void add_pixels(float (&sums)[COUNT], uint64_t filters,
                                           uint64_t channels) {
    if constexpr (COUNT == 48 && TYPE == VALUE_FP16)
        TRANSPOSED_WGMMA("f16", 96, 48, 49);
    else if constexpr (COUNT == 48)
        TRANSPOSED_WGMMA("bf16", 96, 48, 49);
    else if constexpr (TYPE == VALUE_FP16)
        TRANSPOSED_WGMMA("f16", 192, 96, 97);
    else
        TRANSPOSED_WGMMA("bf16", 192, 96, 97);
}

// The blocks of one slice lie side by side, and share their pixels in the cache.
#define FOR_STAGES(position, job)                                                                  \
    for (unsigned position = blockIdx.z * STAGE_PIXELS; position < (job).positions;                \
         position += gridDim.z * STAGE_PIXELS)

template <int DEPTH>
__device__ void load_stages(const Job &job, Ring ring) {
    prefetch_map(&job.input);
    prefetch_map(&job.gradient);
    await_earlier_kernels();
    FOR_STAGES(position, job) {
        unsigned picture = position;
        int x = (int)job.line.split(picture), y = (int)job.height.split(picture);
        ring.freed().wait(ring.parity ^ 1);
        ring.full().arrive_expecting(GRADIENT_BYTES +
                                     SIZE * LOADED_PIXELS * Stage<DEPTH>::ROW_BYTES);
        copy_pixels(ring.address(), &job.gradient, blockIdx.y * TILE_FILTERS, {x, y, (int)picture},
                    {}, ring.full());
        for (int v = 0; v < SIZE; v++)
            copy_pixels(ring.address() + GRADIENT_BYTES + v * Stage<DEPTH>::INPUT_BYTES, &job.input,
                        blockIdx.x * DEPTH, {x - 1, y - 1, (int)picture}, make_ushort2(0, v),
                        ring.full());
        ring.advance();
    }
}

// A stage is freed once the next is under way.
template <ValueType TYPE, int DEPTH, int COUNT>
__device__ __forceinline__ void multiply(const Job &job, Ring ring, int v, float (&sums)[COUNT]) {
    constexpr int ROW_BYTES = Stage<DEPTH>::ROW_BYTES;
    Barrier used = {};
    pin(sums);
#pragma unroll 1
    FOR_STAGES(position, job) {
        uint32_t gradient = ring.address(),
                 input = gradient + GRADIENT_BYTES + v * Stage<DEPTH>::INPUT_BYTES;
        ring.full().wait(ring.parity);
        begin_products();
#pragma unroll
        for (int pixel = 0; pixel < STAGE_PIXELS; pixel += PRODUCT_PIXELS)
            add_pixels<TYPE>(sums,
                             pixel_rows(gradient + pixel * GRADIENT_ROW_BYTES, GRADIENT_ROW_BYTES),
                             pixel_rows(input + pixel * ROW_BYTES, ROW_BYTES));
        commit_products();
        await_products<1>();
        if (used.address && threadIdx.x % WARP == 0)
            used.arrive();
        used = ring.freed();
        ring.advance();
    }
    await_products<0>();
    pin(sums);
}

// A thread has two neighbouring channels in every eight, of two filters.
template <int DEPTH, int COUNT>
__device__ __forceinline__ void store_sums(const View &partials, int v,
                                           const float (&sums)[COUNT]) {
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP % WARPGROUP_WARPS;
    int first_filter = blockIdx.y * TILE_FILTERS + warp * 16 + lane / 4,
        first_channel = blockIdx.x * DEPTH + lane % 4 * 2;
#pragma unroll
    for (int pair = 0; pair < COUNT / 2; pair++) {
        int column = pair / 2 * 8, filter = first_filter + pair % 2 * 8,
            channel = first_channel + column % DEPTH;
        float2 values = {sums[2 * pair], sums[2 * pair + 1]};
        float *tap = view_at(&partials, blockIdx.z * partials.batch + filter, v, column / DEPTH);
        if (filter < partials.batch && channel < partials.channels)
            *(float2 *)(tap + channel) = values;
    }
}

template <ValueType TYPE, int DEPTH>
__global__ void __launch_bounds__((MULTIPLYING_WARPS + 1) * WARP, 1)
    sum_on_hopper(IN_PLACE Job job) {
    extern __shared__ char shared_bytes[];
    uint32_t start = round_up((int)__cvta_generic_to_shared(shared_bytes), STAGE_ALIGNMENT);
    Ring ring = {start, start + BARRIER_BYTES, Stage<DEPTH>::BYTES, Stage<DEPTH>::COUNT};
    if (threadIdx.x < 2 * ring.stages)
        Barrier{start + 8 * threadIdx.x}.initialize(threadIdx.x % 2 ? MULTIPLYING_WARPS : 1);
    publish_barriers();
    int warp = __shfl_sync(~0U, threadIdx.x / WARP, 0), v = warp / WARPGROUP_WARPS;
    if (warp < MULTIPLYING_WARPS) {
        float sums[SIZE * DEPTH / 2];
#pragma unroll
        for (float &sum : sums)
            sum = 0;
        await_earlier_kernels();
        multiply<TYPE, DEPTH>(job, ring, v, sums);
        store_sums<DEPTH>(job.partials, v, sums);
    } else if (is_elected_lane()) {
        load_stages<DEPTH>(job, ring);
    }
}

cudaError_t describe_rows(CUtensorMap *map, const View &view, int padding, int depth, int pixels) {
    Convolution walk = {view, {view}, {}, {SIZE, 1, 1, 1, padding, 1}};
    TileSizes sizes = {};
    sizes.line = view.width + 1;
    sizes.load_rows = pixels;
    sizes.row_bytes = 2 * depth;
    return describe_input(map, walk, sizes);
}

int position_count(const View &view) {
    return view.batch * view.height * (view.width + 1);
}

dim3 tiles_of(const ConvolutionTensors *tensors, int depth) {
    return dim3(divide_up(tensors->input.channels, depth),
                divide_up(tensors->output.channels, TILE_FILTERS));
}

template <int DEPTH>
cudaError_t launch_hopper_gradient(Queue queue, const ConvolutionTensors *tensors,
                                   const GradientKernel *kernel, void *workspace) {
    const View &input = tensors->input, sum = weights_view(tensors);
    Job job = {{},
               {},
               sum,
               Divisor(input.width + 1),
               Divisor(input.height),
               (unsigned)position_count(input)};
    Grid grid = {tiles_of(tensors, DEPTH), (MULTIPLYING_WARPS + 1) * WARP, MAX_SHARED_BYTES};
    grid.blocks.z = kernel->slices;
    job.partials.data = kernel->slices > 1 ? workspace : sum.data;
    cudaError_t status = describe_rows(&job.input, input, 1, DEPTH, LOADED_PIXELS);
    if (!status)
        status = describe_rows(&job.gradient, tensors->output, 0, TILE_FILTERS, STAGE_PIXELS);
    auto sum_pixels = input.type == VALUE_FP16 ? sum_on_hopper<VALUE_FP16, DEPTH>
                                               : sum_on_hopper<VALUE_BF16, DEPTH>;
    if (!status)
        status = launch_with_large_shared(queue, sum_pixels, grid, job);
    return status || kernel->slices == 1
               ? status
               : launch_add_slices(queue, &job.partials, kernel->slices, &sum);
}

} // namespace

GradientKernel hopper_weight_gradient(const ConvolutionTensors *tensors, int multiprocessors) {
    const View &input = tensors->input, weights = weights_view(tensors);
    const Window &window = tensors->window;
    if (input.type == VALUE_FP32 || !view_is_vectorized(&input) || input.channels % 2 ||
        !view_is_vectorized(&tensors->output) || window.size != SIZE || window.padding != 1 ||
        window.stride_x != 1 || window.stride_y != 1 || window.dilation != 1 || window.groups != 1)
        return {};
    int depth = round_up(input.channels, 32) % 64 ? 32 : 64;
    dim3 tiles = tiles_of(tensors, depth);
    int slices = clamp_int(multiprocessors / (int)(tiles.x * tiles.y), 1,
                           divide_up(position_count(input), 4 * STAGE_PIXELS));
    size_t slice_bytes = sizeof(float) * view_pixel_count(&weights) * weights.channels;
    return {"hopper", depth == 32 ? launch_hopper_gradient<32> : launch_hopper_gradient<64>,
            slices > 1 ? slices * slice_bytes : 0, slices};
}
