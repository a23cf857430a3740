// Max and average pooling.
#include <type_traits>

#include "kernels/kernels.h"
#include "kernels/lanes.cuh"
#include "ops/local_avgpool.h"

namespace {

constexpr size_t PLANE_SHARED_BYTES = 48 << 10;

// Any window, type and alignment.
struct Maxpool {
    View input;
    PoolWindow window;

    __device__ Lanes operator()(Site site) const {
        int top = site.y * window.stride_y - window.offset,
            left = site.x * window.stride_x - window.offset;
        Lanes largest;
        FOR_LANES (i)
            largest.at[i] = -INFINITY;
        for (int y = max(top, 0); y < min(top + window.size, input.height); y++) {
#pragma unroll 1
            for (int x = max(left, 0); x < min(left + window.size, input.width); x++) {
                Lanes lanes =
                    load_lanes(input, view_pixel_index(&input, site.picture, y, x), site.channel);
                FOR_LANES (i)
                    largest.at[i] = larger_or_nan(largest.at[i], lanes.at[i]);
            }
        }
        return largest;
    }
};

struct LocalAvgpool {
    View input;
    PoolWindow window;

    __device__ Lanes operator()(Site site) const {
        Span rows = pooled_span(&window, site.y, window.stride_y, input.height);
        Span columns = pooled_span(&window, site.x, window.stride_x, input.width);
        float share = 1 / cell_count(rows, columns);
        Lanes mean = {};
#pragma unroll 1
        for (int y = rows.first; y < rows.end; y++) {
#pragma unroll 2
            for (int x = columns.first; x < columns.end; x++) {
                Lanes lanes =
                    load_lanes(input, view_pixel_index(&input, site.picture, y, x), site.channel);
                FOR_LANES (i)
                    mean.at[i] += share * lanes.at[i];
            }
        }
        return mean;
    }
};

struct Halves {
    // Makes 16-bit floats of either type sort as integers, with a NaN on top. It is its own
    // inverse.
    static __device__ uint4 ordered(uint4 bits) {
        auto flip = [](uint32_t pair) { return pair ^ ((pair >> 15 & 0x10001U) * 0x7fffU); };
        return {flip(bits.x), flip(bits.y), flip(bits.z), flip(bits.w)};
    }

    static __device__ uint4 larger(uint4 a, uint4 b) {
        return {__vmaxs2(a.x, b.x), __vmaxs2(a.y, b.y), __vmaxs2(a.z, b.z), __vmaxs2(a.w, b.w)};
    }
};

struct Bytes {
    static __device__ uint4 ordered(uint4 bits) {
        return bits;
    }

    static __device__ uint4 larger(uint4 a, uint4 b) {
        return {__vmaxu4(a.x, b.x), __vmaxu4(a.y, b.y), __vmaxu4(a.z, b.z), __vmaxu4(a.w, b.w)};
    }
};

// Clamping repeats a cell that is in the window anyway, so all loads can be in flight at once. A
// SIZE of 0 takes any.
template <typename Cells, int SIZE>
__global__ void maxpool_small(View input, View output, Sites sites, PoolWindow window) {
    await_earlier_kernels();
    if (thread_index() >= sites.count)
        return;
    Site site = sites[thread_index()];
    int size = SIZE ? SIZE : window.size;
    uint4 largest;
#pragma unroll
    for (int tap = 0; tap < size * size; tap++) {
        int y =
            clamp_int(site.y * window.stride_y - window.offset + tap / size, 0, input.height - 1);
        int x =
            clamp_int(site.x * window.stride_x - window.offset + tap % size, 0, input.width - 1);
        uint4 cell = Cells::ordered(
            vector_at(input, view_pixel_index(&input, site.picture, y, x), site.channel));
        largest = tap == 0 ? cell : Cells::larger(largest, cell);
    }
    vector_at(output, site.pixel, site.channel) = Cells::ordered(largest);
}

template <typename Cells>
__device__ uint4 largest_in_line(const uint4 *line, int step, int extent, int position,
                                 PoolWindow window) {
    int first = max(position - window.offset, 0),
        end = min(position - window.offset + window.size, extent);
    uint4 largest = line[first * step];
    for (int i = first + 1; i < end; i++)
        largest = Cells::larger(largest, line[i * step]);
    return largest;
}

// Each output pools the one before it.
struct Chain {
    View outputs[MAX_CHAINED_POOLS];
    int count;
};

// The large windows of SPP, at stride 1. A block takes eight channels of a picture, and pools the
// rows and then the columns in shared memory.
template <typename Cells>
__global__ void maxpool_plane(View input, IN_PLACE Chain chain, PoolWindow window) {
    extern __shared__ uint4 plane[];
    int width = input.width, pixels = width * input.height, channel = (int)blockIdx.x * LANES;
    size_t first_pixel = (size_t)blockIdx.y * pixels;
    uint4 *rows = plane + pixels;
    await_earlier_kernels();
    for (int i = threadIdx.x; i < pixels; i += blockDim.x)
        plane[i] = Cells::ordered(vector_at(input, first_pixel + i, channel));
    for (int link = 0; link < chain.count; link++) {
        __syncthreads();
        for (int i = threadIdx.x; i < pixels; i += blockDim.x)
            rows[i] =
                largest_in_line<Cells>(plane + i / width * width, 1, width, i % width, window);
        __syncthreads();
        for (int i = threadIdx.x; i < pixels; i += blockDim.x) {
            plane[i] =
                largest_in_line<Cells>(rows + i % width, width, input.height, i / width, window);
            vector_at(chain.outputs[link], first_pixel + i, channel) = Cells::ordered(plane[i]);
        }
    }
}

// A block takes eight channels of a picture.
__global__ void avgpool(View input, View output) {
    __shared__ Lanes sums[BLOCK_THREADS];
    int pixels = input.width * input.height, channel = (int)blockIdx.x * LANES;
    Lanes sum = {};
    await_earlier_kernels();
    for (int pixel = threadIdx.x; pixel < pixels; pixel += BLOCK_THREADS) {
        Lanes lanes = load_lanes(input, (size_t)blockIdx.y * pixels + pixel, channel);
        FOR_LANES (i)
            sum.at[i] += lanes.at[i] / (float)pixels;
    }
    for (unsigned half = BLOCK_THREADS / 2; half > 0; half /= 2) {
        sums[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x < half)
            FOR_LANES (i)
                sum.at[i] += sums[threadIdx.x + half].at[i];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        store_lanes(output, blockIdx.y, channel, sum);
}

dim3 block_for_each_vector(const View &view) {
    return dim3(divide_up(view.channels, LANES), view.batch);
}

bool is_packed(const View &view) {
    return view.type != VALUE_FP32 && view_is_vectorized(&view);
}

size_t plane_bytes(const View &input) {
    return 2 * sizeof(uint4) * input.width * input.height;
}

bool suits_planes(const View &input, const Chain &chain, PoolWindow window) {
    bool suits = is_packed(input) && window.stride_x == 1 && window.stride_y == 1 &&
                 input.width == chain.outputs->width && input.height == chain.outputs->height &&
                 plane_bytes(input) <= PLANE_SHARED_BYTES;
    for (int i = 0; i < chain.count; i++)
        suits &= is_packed(chain.outputs[i]);
    return suits;
}

template <typename Cells>
cudaError_t launch_planes(Queue queue, const View &input, const Chain &chain, PoolWindow window) {
    unsigned threads = min_int(round_up(input.width * input.height, WARP), 512);
    return launch(queue, maxpool_plane<Cells>,
                  {block_for_each_vector(input), threads, plane_bytes(input)}, input, chain,
                  window);
}

template <typename Cells>
cudaError_t launch_one_maxpool(Queue queue, const View &input, const View &output,
                               PoolWindow window) {
    Sites sites(output);
    Chain chain = {{output}, 1};
    if (is_packed(input) && is_packed(output) && (window.size == 2 || window.size == 3))
        return launch(queue, window.size == 2 ? maxpool_small<Cells, 2> : maxpool_small<Cells, 3>,
                      grid_for(sites.count), input, output, sites, window);
    if (suits_planes(input, chain, window))
        return launch_planes<Cells>(queue, input, chain, window);
    if constexpr (std::is_same_v<Cells, Bytes>)
        return launch(queue, maxpool_small<Bytes, 0>, grid_for(sites.count), input, output, sites,
                      window);
    else
        return launch_map(queue, output, Maxpool{input, window});
}

template <typename Cells>
cudaError_t launch_chain(Queue queue, const View &input, const Chain &chain, PoolWindow window) {
    if (chain.count > 1 && suits_planes(input, chain, window))
        return launch_planes<Cells>(queue, input, chain, window);
    cudaError_t status = cudaSuccess;
    for (int i = 0; !status && i < chain.count; i++)
        status = launch_one_maxpool<Cells>(queue, i ? chain.outputs[i - 1] : input,
                                           chain.outputs[i], window);
    return status;
}

} // namespace

cudaError_t launch_maxpool(Queue queue, const Step *step) {
    PoolWindow window = *(const PoolWindow *)step->settings;
    Chain chain = {{}, step->node->output_count};
    for (int i = 0; i < chain.count; i++)
        chain.outputs[i] = bytes_in_pairs(step->outputs[i]);
    auto launch_all =
        step->inputs[0].type == VALUE_INT8 ? launch_chain<Bytes> : launch_chain<Halves>;
    return launch_all(queue, bytes_in_pairs(step->inputs[0]), chain, window);
}

cudaError_t launch_local_avgpool(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0],
                      LocalAvgpool{step->inputs[0], *(const PoolWindow *)step->settings});
}

cudaError_t launch_avgpool(Queue queue, const Step *step) {
    return launch(queue, avgpool, {block_for_each_vector(step->inputs[0]), BLOCK_THREADS},
                  step->inputs[0], step->outputs[0]);
}
