// Attention's gradient, as five batched matrix products around one pass over the rows of scores.
// The scores and their gradient lie in the workspace, in fp32.
#include "ops/attention.h"
#include "training/kernels.h"
#include "training/sums.cuh"

namespace {

constexpr int TILE_ROWS = 64, TILE_COLUMNS = 32, TILE_DEPTH = 32, PER_THREAD = 4, PADDING = 4;
constexpr int THREADS = TILE_ROWS * TILE_COLUMNS / (PER_THREAD * PER_THREAD);

// One for each sequence and head. Strides are in values.
struct Matrices {
    void *data;
    ValueType type;
    size_t first, sequence_stride, head_stride;
    int rows, columns, row_stride, column_stride;

    Matrices transposed() const {
        return {data,    type, first,         sequence_stride, head_stride,
                columns, rows, column_stride, row_stride};
    }

    // A grid's x counts the matrices.
    __device__ size_t start(int heads) const {
        return first + blockIdx.x / heads * sequence_stride + blockIdx.x % heads * head_stride;
    }
};

// Loads TILE_DEPTH rows of WIDTH columns, with neighbouring threads on neighbouring addresses.
template <int WIDTH>
__device__ void load_tile(float (*tile)[WIDTH + PADDING], const Matrices &from, size_t start,
                          int first_row, int first_column) {
    bool by_rows = from.column_stride == 1;
#pragma unroll
    for (int i = threadIdx.x; i < TILE_DEPTH * WIDTH; i += THREADS) {
        int row = by_rows ? i / WIDTH : i % TILE_DEPTH,
            column = by_rows ? i % WIDTH : i / TILE_DEPTH;
        size_t index = start + (size_t)(first_row + row) * from.row_stride +
                       (size_t)(first_column + column) * from.column_stride;
        bool is_inside = first_row + row < from.rows && first_column + column < from.columns;
        tile[row][column] = is_inside ? load_value(from.data, from.type, index) : 0;
    }
}

// product = left' right
__global__ void __launch_bounds__(THREADS) multiply(IN_PLACE Matrices left, IN_PLACE Matrices right,
                                                    IN_PLACE Matrices product, int heads) {
    __shared__ __align__(16) float left_tile[TILE_DEPTH][TILE_ROWS + PADDING];
    __shared__ __align__(16) float right_tile[TILE_DEPTH][TILE_COLUMNS + PADDING];
    int first_row = blockIdx.y * TILE_ROWS, first_column = blockIdx.z * TILE_COLUMNS;
    int row = threadIdx.x / (TILE_COLUMNS / PER_THREAD) * PER_THREAD;
    int column = threadIdx.x % (TILE_COLUMNS / PER_THREAD) * PER_THREAD;
    float sums[PER_THREAD][PER_THREAD] = {};
    await_earlier_kernels();
    for (int depth = 0; depth < left.rows; depth += TILE_DEPTH) {
        load_tile<TILE_ROWS>(left_tile, left, left.start(heads), depth, first_row);
        load_tile<TILE_COLUMNS>(right_tile, right, right.start(heads), depth, first_column);
        __syncthreads();
#pragma unroll 8
        for (int k = 0; k < TILE_DEPTH; k++)
#pragma unroll
            for (int i = 0; i < PER_THREAD * PER_THREAD; i++)
                sums[i / PER_THREAD][i % PER_THREAD] +=
                    left_tile[k][row + i / PER_THREAD] * right_tile[k][column + i % PER_THREAD];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < PER_THREAD * PER_THREAD; i++) {
        int y = first_row + row + i / PER_THREAD, x = first_column + column + i % PER_THREAD;
        if (y < product.rows && x < product.columns)
            store_value(product.data, product.type,
                        product.start(heads) + (size_t)y * product.row_stride + x,
                        sums[i / PER_THREAD][i % PER_THREAD]);
    }
}

// A warp for each row. Scores become their softmax, and slopes the scores' gradient.
__global__ void differentiate_softmax(float *scores, float *slopes, size_t rows, int length,
                                      float scale) {
    size_t row = thread_index() / WARP;
    await_earlier_kernels();
    if (row >= rows)
        return;
    scores += row * length;
    slopes += row * length;
    float largest = -INFINITY, total = 0, mean_slope = 0;
    for (int i = threadIdx.x % WARP; i < length; i += WARP)
        largest = fmaxf(largest, scale * scores[i]);
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, distance));
    for (int i = threadIdx.x % WARP; i < length; i += WARP) {
        float weight = expf(scale * scores[i] - largest);
        total += weight;
        mean_slope += weight * slopes[i];
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        total += __shfl_xor_sync(~0U, total, distance);
        mean_slope += __shfl_xor_sync(~0U, mean_slope, distance);
    }
    for (int i = threadIdx.x % WARP; i < length; i += WARP) {
        float weight = scores[i] = expf(scale * scores[i] - largest) / total;
        slopes[i] = scale * weight * (slopes[i] - mean_slope / total);
    }
}

// A row for each pixel, and a column for each of a head's channels.
Matrices heads_in(const View &view, int length, int first_channel, int channels) {
    return {view.data,
            view.type,
            (size_t)first_channel,
            (size_t)length * view.pitch,
            (size_t)channels,
            length,
            channels,
            view.pitch,
            1};
}

size_t score_rows(const Step *step) {
    return view_pixel_count(&step->outputs[0]) * ((const Attention *)step->settings)->heads;
}

} // namespace

size_t attention_gradient_bytes(Queue, const Step *step) {
    return 2 * sizeof(float) * score_rows(step) *
           attention_length((const Attention *)step->settings, &step->outputs[0]);
}

cudaError_t launch_attention_gradient(Queue queue, const Step *step, void *workspace) {
    const auto *attention = (const Attention *)step->settings;
    const View &input = step->inputs[1], &output = step->outputs[0];
    int length = attention_length(attention, &input), heads = attention->heads;
    int depth = attention->key_channels, width = attention->value_channels;
    int key = first_key_channel(attention, 0), value = first_value_channel(attention, 0);
    size_t rows = score_rows(step), square = (size_t)length * length;
    Matrices queries = heads_in(input, length, 0, depth),
             keys = heads_in(input, length, key, depth);
    Matrices passed = heads_in(step->inputs[0], length, 0, width);
    Matrices scores = {workspace, VALUE_FP32, 0, square * heads, square, length, length, length, 1};
    Matrices slopes = scores;
    slopes.data = (float *)workspace + rows * length;

    cudaError_t status = cudaSuccess;
    auto queue_product = [&](Matrices left, Matrices right, Matrices product) {
        dim3 blocks((unsigned)(rows / length), divide_up(product.rows, TILE_ROWS),
                    divide_up(product.columns, TILE_COLUMNS));
        if (!status)
            status = launch(queue, multiply, {blocks, THREADS}, left.transposed(), right, product,
                            heads);
    };
    queue_product(queries, keys.transposed(), scores);
    queue_product(passed, heads_in(input, length, value, width).transposed(), slopes);
    if (!status)
        status = launch(queue, differentiate_softmax, grid_for(rows * WARP), (float *)scores.data,
                        (float *)slopes.data, rows, length, attention->scale);
    queue_product(scores.transposed(), passed, heads_in(output, length, value, width));
    queue_product(slopes, keys, heads_in(output, length, 0, depth));
    queue_product(slopes.transposed(), queries, heads_in(output, length, key, depth));
    return status;
}
