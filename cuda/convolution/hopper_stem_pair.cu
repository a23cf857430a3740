// The two convolutions that most Darknet backbones start with: 3x3 to 32 channels, then 3x3 at
// stride 2 to 64. The tensor between them is the network's largest, and here it never leaves shared
// memory. Each warpgroup works alone: it loads a patch of the picture, computes the stem's pixels
// that one tile of the output needs, and multiplies those.
#include "convolution/gather.cuh"
#include "convolution/hopper.h"
#include "convolution/hopper_instructions.cuh"
#include "convolution/large_shared.cuh"

namespace {

constexpr int SIZE = 3, TAPS = SIZE * SIZE, STEM_STEPS = 3, FILTERS = 2 * FILTER_GROUP;
constexpr int THREADS = WARPGROUP_WARPS * WARP;

// A tile, and the stem's pixels under it.
constexpr int SLABS = 2, TILE_WIDTH = 8, SLAB_HEIGHT = WARPGROUP_ROWS / TILE_WIDTH,
              TILE_HEIGHT = SLABS * SLAB_HEIGHT;
constexpr int STEM_WIDTH = 2 * TILE_WIDTH + 1, STEM_HEIGHT = 2 * TILE_HEIGHT + 1;

// Each eight channels of the stem have a plane. A row has its even pixels first, so that those
// which one tap reads lie side by side. The extra slot spreads a warp's stores over the banks.
constexpr int SLOT_BYTES = 16, PLANE_BYTES = (STEM_WIDTH * STEM_HEIGHT + 1) * SLOT_BYTES,
              STEM_BYTES = 4 * PLANE_BYTES;
constexpr int WEIGHT_ROW_BYTES = 64, TAP_BYTES = FILTERS * WEIGHT_ROW_BYTES;

// The part of the picture under a tile.
template <int STRIDE>
struct Patch {
    static constexpr int WIDTH = (STEM_WIDTH - 1) * STRIDE + SIZE,
                         HEIGHT = (STEM_HEIGHT - 1) * STRIDE + SIZE;
    static constexpr int WARPGROUP_BYTES =
        STEM_BYTES + (WIDTH * HEIGHT * (int)sizeof(uint2) + 127) / 128 * 128;
    static constexpr int WARPGROUPS = STRIDE == 1 ? 4 : 3;
    static constexpr int SHARED_BYTES =
        STAGE_ALIGNMENT + TAPS * TAP_BYTES + WARPGROUPS * WARPGROUP_BYTES;
    static_assert(SHARED_BYTES <= MAX_SHARED_BYTES);
};

struct Job {
    Convolution stem, second;
    QuickActivation stem_activation;
    Epilogue epilogue;
    Accumulation accumulation;
    Divisor columns, rows; // of tiles
    unsigned tile_count;
};

// Its first output pixel.
struct Tile {
    int x, y, picture;

    __device__ Tile(const Job &job, unsigned number) {
        x = (int)job.columns.split(number) * TILE_WIDTH;
        y = (int)job.rows.split(number) * TILE_HEIGHT;
        picture = (int)number;
    }
};

// Stores zeros after the first `bytes`.
__device__ inline void start_copying_pixel(uint32_t to, const uint2 *from, unsigned bytes) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from), "r"(bytes)
                 : "memory");
}

// A lane's part of the stem's weights, and how far into a window of the patch its taps lie.
struct StemWeights {
    uint2 filters[STEM_STEPS][4];
    uint32_t taps[STEM_STEPS];
    Lanes shift;

    __device__ __forceinline__ StemWeights(const Convolution &stem, int lane, int patch_width)
        : shift(load_shift(stem.shift + lane % 4 * LANES)) {
#pragma unroll
        for (int step = 0; step < STEM_STEPS; step++) {
            int tap = min(step * 4 + lane % 4, TAPS - 1); // the weights of those past it are zeros
            taps[step] = (tap / SIZE * patch_width + tap % SIZE) * sizeof(uint2);
#pragma unroll
            for (int i = 0; i < 4; i++)
                filters[step][i] =
                    __ldg((const uint2 *)stem.weights + (step * 4 + i) * WARP + lane);
        }
    }
};

struct StemPixel {
    uint32_t window, slot; // in shared memory: where it reads and writes
    bool exists;
};

template <ValueType TYPE, ValueType OUTPUT, int STRIDE>
struct Warpgroup {
    using Area = Patch<STRIDE>;

    const Job &job;
    uint32_t weights, planes, patch;
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP % WARPGROUP_WARPS;

    __device__ __forceinline__ void meet() const {
        asm volatile("bar.sync %0, %1;" ::"r"(1 + threadIdx.x / THREADS), "n"(THREADS) : "memory");
    }

    // A thread keeps to one column.
    __device__ __forceinline__ void start_loading_patch(Tile tile) const {
        constexpr int ROWS = THREADS / Area::WIDTH;
        const View &input = job.stem.input;
        int index = threadIdx.x % THREADS, row = index / Area::WIDTH;
        if (row >= ROWS)
            return;
        int x = (2 * tile.x - 1) * STRIDE - 1 + index % Area::WIDTH,
            y = (2 * tile.y - 1) * STRIDE - 1 + row;
        unsigned height = x >= 0 && x < input.width ? input.height : 0;
        const uint2 *source = (const uint2 *)input.data +
                              ((ptrdiff_t)tile.picture * input.height + y) * input.width + x;
#pragma unroll 2
        for (int i = 0; i + row < Area::HEIGHT; i += ROWS) {
            bool exists = (unsigned)(y + i) < height;
            start_copying_pixel(patch + 8 * (index + i * Area::WIDTH),
                                exists ? source + i * input.width : (const uint2 *)input.data,
                                exists ? 2 * input.channels : 0);
        }
    }

    // A pixel that does not exist is the second convolution's padding.
    __device__ __forceinline__ StemPixel locate(Tile tile, unsigned y, unsigned x) const {
        unsigned slot = y * STEM_WIDTH + x / 2 + x % 2 * (TILE_WIDTH + 1);
        return {patch + (y * Area::WIDTH + x) * STRIDE * (unsigned)sizeof(uint2),
                planes + lane % 4 * PLANE_BYTES + slot * SLOT_BYTES,
                2 * tile.x - 1 + x < job.second.input.width &&
                    2 * tile.y - 1 + y < job.second.input.height};
    }

    template <typename Function>
    __device__ __forceinline__ void compute_pixels(const StemWeights &stem, Function activation,
                                                   const StemPixel (&pixels)[2]) const {
        float sums[GROUP_SUMS];
        start_group(sums, stem.shift);
#pragma unroll
        for (int step = 0; step < STEM_STEPS; step++) {
            uint2 upper = shared_at<uint2>(pixels[0].window + stem.taps[step]),
                  lower = shared_at<uint2>(pixels[1].window + stem.taps[step]);
#pragma unroll
            for (int i = 0; i < 4; i++)
                multiply_add<TYPE>(sums + 4 * i, upper, lower, stem.filters[step][i]);
        }
        Lanes values[2];
        split_group(sums, values);
        transform(values, activation);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            uint4 packed = pack_lanes(TYPE, values[i]);
            shared_at<uint4>(pixels[i].slot) = pixels[i].exists ? packed : uint4{};
        }
    }

    // An mma takes 16 pixels of a row. The last takes what is left: the first column, and the
    // last row, whose end is done several times over.
    template <typename Function>
    __device__ __forceinline__ void compute_stem(Tile tile, Function activation) const {
        StemWeights stem(job.stem, lane, Area::WIDTH);
#pragma unroll 2
        for (int i = 0; i < STEM_HEIGHT - 1; i += WARPGROUP_WARPS)
            compute_pixels(stem, activation,
                           {locate(tile, warp + i, lane / 4 * 2 + 1),
                            locate(tile, warp + i, lane / 4 * 2 + 2)});
        int index = warp * 8 + lane / 4;
        compute_pixels(
            stem, activation,
            {locate(tile, index, 0), locate(tile, STEM_HEIGHT - 1, min(index, STEM_WIDTH - 1))});
    }

    __device__ __forceinline__ void start_slab(float (&sums)[FILTERS / 2], int slab) const {
        constexpr int ROW_BYTES = STEM_WIDTH * SLOT_BYTES, FIRST_SLOTS[] = {0, TILE_WIDTH + 1, 1};
        Matrix pixels =
            blocked_matrix(planes, PLANE_BYTES, 2 * ROW_BYTES) + slab * 2 * SLAB_HEIGHT * ROW_BYTES;
        Matrix filters = swizzled_matrix(weights, WEIGHT_ROW_BYTES);
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
#pragma unroll
            for (int half = 0; half < 2; half++)
                start_product<TYPE>(sums,
                                    pixels + (tap / SIZE * ROW_BYTES +
                                              FIRST_SLOTS[tap % SIZE] * SLOT_BYTES +
                                              2 * half * PLANE_BYTES),
                                    filters + (tap * TAP_BYTES + 32 * half));
    }

    __device__ __forceinline__ void compute_second(Tile tile) const {
        const View &output = job.second.outputs[0];
        int x = tile.x + lane / 4, filter = lane % 4 * LANES;
        unsigned pixels[2 * SLABS];
#pragma unroll
        for (int i = 0; i < 2 * SLABS; i++) {
            int y = tile.y + i / 2 * SLAB_HEIGHT + 2 * warp + i % 2;
            pixels[i] = x < output.width && y < output.height
                            ? (tile.picture * output.height + y) * output.width + x
                            : NO_PIXEL;
        }
        float sums[SLABS][FILTERS / 2];
        job.accumulation.start(sums, pixels, filter, true);
        for (auto &slab : sums)
            pin(slab);
        begin_products();
#pragma unroll
        for (int slab = 0; slab < SLABS; slab++)
            start_slab(sums[slab], slab);
        commit_products();
        await_products<0>();
        for (auto &slab : sums)
            pin(slab);
        Lanes values[SLABS * FILTERS / 2 / LANES];
        job.accumulation.read(sums, filter, values);
        job.epilogue.activation.apply(values);
        job.epilogue.store_all<OUTPUT>(values, pixels, filter);
    }

    // The next patch arrives while the second convolution runs.
    __device__ __forceinline__ void run() const {
        unsigned number = blockIdx.x + threadIdx.x / THREADS * gridDim.x,
                 step = gridDim.x * Area::WARPGROUPS;
        if (number < job.tile_count)
            start_loading_patch(Tile(job, number));
        for (; number < job.tile_count; number += step) {
            asm volatile("cp.async.wait_all;" ::: "memory");
            meet();
            job.stem_activation.dispatch(
                [&](auto function) { compute_stem(Tile(job, number), function); });
            publish_stores();
            meet();
            if (number + step < job.tile_count)
                start_loading_patch(Tile(job, number + step));
            compute_second(Tile(job, number));
        }
    }
};

template <ValueType TYPE, ValueType OUTPUT, int STRIDE>
__global__ void __launch_bounds__(Patch<STRIDE>::WARPGROUPS *THREADS, 1)
    convolve_stem_pair(IN_PLACE Job job) {
    extern __shared__ char shared_bytes[];
    uint32_t weights = round_up((int)__cvta_generic_to_shared(shared_bytes), STAGE_ALIGNMENT);
    for (unsigned i = threadIdx.x; i < TAPS * TAP_BYTES / sizeof(uint4); i += blockDim.x)
        shared_at<uint4>(weights + i * sizeof(uint4)) =
            __ldg((const uint4 *)job.second.weights + i);
    publish_stores();
    __syncthreads();
    await_earlier_kernels();
    int warpgroup = __shfl_sync(0xffffffffU, threadIdx.x / THREADS, 0);
    uint32_t planes = weights + TAPS * TAP_BYTES + warpgroup * Patch<STRIDE>::WARPGROUP_BYTES;
    Warpgroup<TYPE, OUTPUT, STRIDE>{job, weights, planes, planes + STEM_BYTES}.run();
}

template <int STRIDE>
cudaError_t launch_job(Queue queue, const Job &job) {
    ValueType type = job.second.outputs[0].type;
    auto kernel = type == VALUE_INT8   ? convolve_stem_pair<VALUE_FP16, VALUE_INT8, STRIDE>
                  : type == VALUE_FP16 ? convolve_stem_pair<VALUE_FP16, VALUE_FP16, STRIDE>
                                       : convolve_stem_pair<VALUE_BF16, VALUE_BF16, STRIDE>;
    Grid grid = {(unsigned)min_int((int)job.tile_count, queue.multiprocessors),
                 Patch<STRIDE>::WARPGROUPS * THREADS, Patch<STRIDE>::SHARED_BYTES};
    return launch_with_large_shared(queue, kernel, grid, job);
}

cudaError_t launch_stem_pair(Queue queue, const Convolution *second, const Candidate *) {
    const Convolution &stem = *second->stem;
    const View &output = second->outputs[0];
    Divisor columns(divide_up(output.width, TILE_WIDTH)),
        rows(divide_up(output.height, TILE_HEIGHT));
    Job job = {stem,
               *second,
               QuickActivation(stem.activation),
               Epilogue(*second),
               Accumulation(*second),
               columns,
               rows,
               columns.value * rows.value * output.batch};
    return stem.window.stride_x == 1 ? launch_job<1>(queue, job) : launch_job<2>(queue, job);
}

bool is_plain_3x3(const Convolution *convolution, int stride) {
    const Window &window = convolution->window;
    return window.size == SIZE && window.padding == 1 && window.dilation == 1 &&
           window.groups == 1 && window.stride_x == stride && window.stride_y == stride &&
           !convolution->residual.data && has_fast_epilogue(convolution);
}

} // namespace

void offer_hopper_stem_pair(CandidateList *list, const Convolution *second, const Capabilities *) {
    const Convolution *stem = second->stem;
    if ((is_plain_3x3(stem, 1) || is_plain_3x3(stem, 2)) && stem->filters == FILTER_GROUP &&
        is_plain_3x3(second, 2) && round_up(second->filters, FILTER_GROUP) == FILTERS)
        add_candidate(list, {"", launch_stem_pair, LAYOUT_TILES_OF_32, 0, 0, MAX_SHARED_BYTES},
                      "hopper, with the stem");
}
