// Attention in one kernel, with a running softmax as in FlashAttention: no score reaches memory.
#include "ops/attention.h"

#include "convolution/gather.cuh"
#include "layers/kernels.h"

namespace {

constexpr unsigned WHOLE_WARP = 0xffffffffU;

struct Job {
    Attention attention;
    View input, output;
    int length;
    Divisor query_blocks, heads;
};

// What one block works on.
struct Share {
    int first_query, head;
    size_t first_pixel; // of the sequence
};

__device__ Share share_of(const Job &job, int queries) {
    unsigned block = blockIdx.x;
    int first_query = (int)job.query_blocks.split(block) * queries,
        head = (int)job.heads.split(block);
    return {first_query, head, (size_t)block * job.length};
}

// The sum or maximum over each run of WIDTH lanes.
template <int WIDTH>
__device__ float sum_lanes(float value) {
#pragma unroll
    for (int distance = WIDTH / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    return value;
}

template <int WIDTH>
__device__ float max_lanes(float value) {
#pragma unroll
    for (int distance = WIDTH / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    return value;
}

constexpr int PLAIN_QUERIES = 8, PLAIN_VALUES = 2; // for each block; for each lane

// Any type and size. A warp takes a query; its lanes take a key each, and then the value channels
// that blockIdx.y chooses.
__global__ void __launch_bounds__(PLAIN_QUERIES *WARP) attend_plainly(IN_PLACE Job job) {
    __shared__ float keys[WARP][WARP + 1];
    const Attention &attention = job.attention;
    Share share = share_of(job, PLAIN_QUERIES);
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, query = share.first_query + warp;
    int first_channel = blockIdx.y * PLAIN_VALUES * WARP + lane;
    auto read = [&](int pixel, int first, int channel, int channels) {
        size_t index = (share.first_pixel + pixel) * job.input.pitch + first + channel;
        return pixel < job.length && channel < channels
                   ? load_value(job.input.data, job.input.type, index)
                   : 0.F;
    };
    float largest = -INFINITY, total = 0, sums[PLAIN_VALUES] = {};
    await_earlier_kernels();
    for (int first = 0; first < job.length; first += WARP) {
        float score = 0;
        for (int c = lane; c - lane < attention.key_channels; c += WARP) {
            __syncthreads();
            for (int key = warp; key < WARP; key += PLAIN_QUERIES)
                keys[key][lane] = read(first + key, first_key_channel(&attention, share.head), c,
                                       attention.key_channels);
            float own =
                read(query, first_query_channel(&attention, share.head), c, attention.key_channels);
            __syncthreads();
#pragma unroll
            for (int i = 0; i < WARP; i++)
                score += __shfl_sync(WHOLE_WARP, own, i) * keys[lane][i];
        }
        score = first + lane < job.length ? score * attention.scale : -INFINITY;
        float top = fmaxf(largest, max_lanes<WARP>(score));
        float decay = expf(largest - top), weight = expf(score - top);
        largest = top;
        total = decay * total + weight;
#pragma unroll
        for (int j = 0; j < PLAIN_VALUES; j++) {
            sums[j] *= decay;
#pragma unroll 8
            for (int i = 0; i < WARP; i++)
                sums[j] += __shfl_sync(WHOLE_WARP, weight, i) *
                           read(first + i, first_value_channel(&attention, share.head),
                                first_channel + j * WARP, attention.value_channels);
        }
    }
    total = sum_lanes<WARP>(total);
#pragma unroll
    for (int j = 0; j < PLAIN_VALUES; j++)
        if (query < job.length && first_channel + j * WARP < attention.value_channels)
            store_value(job.output.data, job.output.type,
                        (share.first_pixel + query) * job.output.pitch +
                            share.head * attention.value_channels + first_channel + j * WARP,
                        sums[j] / total);
}

constexpr int WARPS = 4, THREADS = WARPS * WARP, WARP_QUERIES = 16, CHUNK = 64;

// CHUNK pixels' keys or values. Rows are padded so that ldmatrix meets no bank conflict.
template <int WIDTH>
using Tile = uint4[CHUNK][WIDTH / LANES + 1];

// A Tile on its way to shared memory. Zeros fill the channels up to WIDTH, and the pixels past the
// sequence. PACKED says that the channels are whole, aligned vectors.
template <int WIDTH, bool PACKED>
struct Stage {
    static constexpr int VECTORS = WIDTH / LANES, HELD = CHUNK * VECTORS / THREADS;

    const uint16_t *start;
    int channels;
    uint4 held[HELD];

    __device__ Stage(const Job &job, const Share &share, int first_channel, int channels)
        : start((const uint16_t *)job.input.data + share.first_pixel * job.input.pitch +
                first_channel),
          channels(channels) {}

    __device__ __forceinline__ void fetch(const Job &job, int first) {
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            unsigned item = i * THREADS + threadIdx.x;
            int pixel = first + item / VECTORS, channel = item % VECTORS * LANES;
            int count = pixel < job.length ? channels - channel : 0;
            const uint16_t *from = start + (size_t)pixel * job.input.pitch + channel;
            auto pair = [=](int c) {
                return (c < count ? from[c] : 0U) | (c + 1 < count ? from[c + 1] : 0U) << 16;
            };
            if (PACKED)
                held[i] = count > 0 ? *(const uint4 *)from : uint4{};
            else
                held[i] = {pair(0), pair(2), pair(4), pair(6)};
        }
    }

    __device__ __forceinline__ void store(Tile<WIDTH> &tile) const {
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            unsigned item = i * THREADS + threadIdx.x;
            tile[item / VECTORS][item % VECTORS] = held[i];
        }
    }
};

// Four 8x8 matrices, each of whose rows one lane names.
template <bool TRANSPOSED>
__device__ __forceinline__ uint4 load_fragments(const uint4 *row) {
    uint4 bits = {};
#if __CUDA_ARCH__ >= 750
    unsigned address = (unsigned)__cvta_generic_to_shared(row);
    if (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                     : "r"(address)
                     : "memory");
#endif
    return bits;
}

// exp2f also rescales results that are subnormal, which weigh nothing here.
__device__ __forceinline__ float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// A warp's 16 queries. A lane holds parts of rows lane / 4 and lane / 4 + 8, as mma lays them out:
// of each tile of 8 columns, sums 0 and 1 are the first row's, and 2 and 3 the second's.
template <ValueType TYPE, int KEY, int VALUE>
struct WarpAttention {
    int lane;
    uint2 queries[KEY / 16][2];
    float scores[CHUNK / 8][4], sums[VALUE / 8][4], largest[2], totals[2];

    __device__ __forceinline__ void load_queries(const Job &job, const Share &share, int row) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            size_t pixel = share.first_pixel + min(row + 8 * half, job.length - 1);
            const uint16_t *query = (const uint16_t *)job.input.data + pixel * job.input.pitch +
                                    first_query_channel(&job.attention, share.head);
            auto one = [&](int c) { return c < job.attention.key_channels ? query[c] : 0U; };
#pragma unroll
            for (int k = 0; k < KEY / 16; k++) {
                int c = 16 * k + lane % 4 * 2;
                queries[k][half] = {one(c) | one(c + 1) << 16, one(c + 8) | one(c + 9) << 16};
            }
            largest[half] = -INFINITY;
        }
    }

    __device__ __forceinline__ void score(const Tile<KEY> &keys) {
#pragma unroll
        for (int tile = 0; tile < CHUNK / 8; tile++) {
            for (float &value : scores[tile])
                value = 0;
#pragma unroll
            for (int k = 0; k < KEY / 16; k += 2) {
                uint4 key = load_fragments<false>(&keys[8 * tile + lane % 8][2 * k + lane / 8]);
                multiply_add<TYPE>(scores[tile], queries[k][0], queries[k][1], {key.x, key.y});
                multiply_add<TYPE>(scores[tile], queries[k + 1][0], queries[k + 1][1],
                                   {key.z, key.w});
            }
        }
    }

    __device__ __forceinline__ void ignore_keys_from(int count) {
#pragma unroll
        for (int i = 0; i < CHUNK / 2; i++)
            if (i / 4 * 8 + lane % 4 * 2 + i % 2 >= count)
                scores[i / 4][i % 4] = -INFINITY;
    }

    // Turns scores into weights. `scale` is above 0, and includes log2(e).
    __device__ __forceinline__ void exponentiate(float scale) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float top = -INFINITY, total = 0;
#pragma unroll
            for (int tile = 0; tile < CHUNK / 8; tile++)
                top = fmaxf(top, fmaxf(scores[tile][2 * half], scores[tile][2 * half + 1]));
            top = fmaxf(largest[half], scale * max_lanes<4>(top));
            float decay = power_of_two(largest[half] - top);
#pragma unroll
            for (int i = 0; i < CHUNK / 4; i++) {
                float &value = scores[i / 2][2 * half + i % 2];
                total += value = power_of_two(scale * value - top);
            }
#pragma unroll
            for (int i = 0; i < VALUE / 4; i++)
                sums[i / 2][2 * half + i % 2] *= decay;
            largest[half] = top;
            totals[half] = decay * totals[half] + total;
        }
    }

    __device__ __forceinline__ void add_values(const Tile<VALUE> &values) {
#pragma unroll
        for (int k = 0; k < CHUNK / 16; k++) {
            const float *near = scores[2 * k], *far = scores[2 * k + 1];
            uint2 upper = {pack_pair(TYPE, near[0], near[1]), pack_pair(TYPE, far[0], far[1])};
            uint2 lower = {pack_pair(TYPE, near[2], near[3]), pack_pair(TYPE, far[2], far[3])};
#pragma unroll
            for (int tile = 0; tile < VALUE / 8; tile += 2) {
                uint4 value = load_fragments<true>(&values[16 * k + lane % 16][tile + lane / 16]);
                multiply_add<TYPE>(sums[tile], upper, lower, {value.x, value.y});
                multiply_add<TYPE>(sums[tile + 1], upper, lower, {value.z, value.w});
            }
        }
    }

    // The launcher sees to it that pairs of channels are aligned.
    __device__ __forceinline__ void write(const Job &job, const Share &share, int row) const {
        int channels = job.attention.value_channels;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            float factor = 1 / sum_lanes<4>(totals[half]);
            uint16_t *out = (uint16_t *)job.output.data +
                            (share.first_pixel + row + 8 * half) * job.output.pitch +
                            share.head * channels;
#pragma unroll
            for (int tile = 0; tile < VALUE / 8; tile++) {
                int channel = 8 * tile + lane % 4 * 2;
                if (row + 8 * half < job.length && channel < channels)
                    *(uint32_t *)(out + channel) = pack_pair(TYPE, factor * sums[tile][2 * half],
                                                             factor * sums[tile][2 * half + 1]);
            }
        }
    }
};

// The next chunk is on its way to registers while the warps work on the one in shared memory.
template <ValueType TYPE, int KEY, int VALUE, bool PACKED>
__global__ void __launch_bounds__(THREADS, VALUE <= 64 ? 4 : 2)
    attend_on_tensor_cores(IN_PLACE Job job) {
    __shared__ Tile<KEY> key_tile;
    __shared__ Tile<VALUE> value_tile;
    const Attention &attention = job.attention;
    Share share = share_of(job, WARPS * WARP_QUERIES);
    Stage<KEY, PACKED> keys(job, share, first_key_channel(&attention, share.head),
                            attention.key_channels);
    Stage<VALUE, PACKED> values(job, share, first_value_channel(&attention, share.head),
                                attention.value_channels);
    WarpAttention<TYPE, KEY, VALUE> warp = {(int)(threadIdx.x % WARP)};
    int row = share.first_query + threadIdx.x / WARP * WARP_QUERIES + warp.lane / 4;
    await_earlier_kernels();
    keys.fetch(job, 0);
    values.fetch(job, 0);
    warp.load_queries(job, share, row);
    for (int first = 0; first < job.length; first += CHUNK) {
        __syncthreads();
        keys.store(key_tile);
        values.store(value_tile);
        __syncthreads();
        keys.fetch(job, first + CHUNK);
        values.fetch(job, first + CHUNK);
        warp.score(key_tile);
        if (first + CHUNK > job.length)
            warp.ignore_keys_from(job.length - first);
        warp.exponentiate(attention.scale * (float)M_LOG2E);
        warp.add_values(value_tile);
    }
    warp.write(job, share, row);
}

using Kernel = void (*)(Job);

template <ValueType TYPE>
Kernel tensor_core_kernel(const Attention &attention, const View &input) {
    int key = attention.key_channels, value = attention.value_channels;
    bool is_packed = view_is_vectorized(&input) && key % LANES == 0 && value % LANES == 0;
    if (is_packed && key <= 32 && value <= 64)
        return value <= 32 ? attend_on_tensor_cores<TYPE, 32, 32, true>
                           : attend_on_tensor_cores<TYPE, 32, 64, true>;
    return key <= 64 && value <= 96 ? attend_on_tensor_cores<TYPE, 64, 96, false> : nullptr;
}

} // namespace

cudaError_t launch_attention(Queue queue, const Step *step, bool has_mma) {
    const Attention &attention = *(const Attention *)step->settings;
    const View &input = step->inputs[0], &output = step->outputs[0];
    bool suits = has_mma && input.type != VALUE_FP32 && attention.value_channels % 2 == 0 &&
                 view_is_vectorized(&output);
    Kernel kernel = !suits                     ? nullptr
                    : input.type == VALUE_FP16 ? tensor_core_kernel<VALUE_FP16>(attention, input)
                                               : tensor_core_kernel<VALUE_BF16>(attention, input);
    int length = attention_length(&attention, &input);
    int query_blocks = divide_up(length, kernel ? WARPS * WARP_QUERIES : PLAIN_QUERIES);
    Job job = {attention, input, output, length, Divisor(query_blocks), Divisor(attention.heads)};
    unsigned blocks = input.batch * attention.areas * attention.heads * query_blocks;
    if (kernel)
        return launch(queue, kernel, {blocks, THREADS}, job);
    dim3 grid(blocks, divide_up(attention.value_channels, PLAIN_VALUES * WARP));
    return launch(queue, attend_plainly, {grid, PLAIN_QUERIES * WARP}, job);
}
