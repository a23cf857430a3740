// The sums that tensor cores accumulate: how they start, and the values that they stand for.
#pragma once

#include <type_traits>

#include "convolution/filter_constants.h"
#include "kernels/lanes.cuh"

constexpr unsigned NO_PIXEL = ~0U;

// A thread's part of a tensor-core result for one group of filters: eight filters of two pixels.
constexpr int GROUP_SUMS = 16;

template <ValueType INPUT>
using Sum = std::conditional_t<INPUT == VALUE_INT8, int, float>;

// Where a filter of the first or the second pixel lies in a group's sums.
__device__ constexpr int sum_index(int pixel, int filter) {
    return filter / 2 * 4 + filter % 2 + 2 * pixel;
}

__device__ __forceinline__ void split_group(const float *sums, Lanes (&pixels)[2]) {
    FOR_LANES (i) {
        pixels[0].at[i] = sums[sum_index(0, i)];
        pixels[1].at[i] = sums[sum_index(1, i)];
    }
}

// For half a group, where a thread has four filters of two pixels. Neighbouring lanes trade, so
// that an even one has eight filters of the first pixel, and an odd one of the second.
__device__ __forceinline__ Lanes trade_half_group(const float *sums, int lane) {
    Lanes values;
#pragma unroll
    for (int i = 0; i < LANES / 2; i++) {
        float first = sums[i / 2 * 4 + i % 2], second = sums[i / 2 * 4 + i % 2 + 2];
        float received = __shfl_xor_sync(0xffffffffU, lane % 2 ? first : second, 1);
        values.at[i] = lane % 2 ? received : first;
        values.at[i + LANES / 2] = lane % 2 ? second : received;
    }
    return values;
}

__device__ inline Lanes load_shift(const float *shift) {
    float4 low = __ldg((const float4 *)shift), high = __ldg((const float4 *)shift + 1);
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

// Sums start from the shift, which can be fetched before the kernel's input is ready.
__device__ __forceinline__ void start_group(float *sums, const Lanes &shift) {
    FOR_LANES (i)
        sums[sum_index(0, i)] = sums[sum_index(1, i)] = shift.at[i];
}

// For a thread's tile: ROWS pairs of pixels, and eight filters of each group from `filter` on. With
// split-K, one split `starts` the sums, and the others start from zero.
struct Accumulation {
    const float *shift, *scale;
    const int *border_sums;
    Divisor width, height;
    BorderClasses rows, columns;
    unsigned filter_pitch;

    explicit Accumulation(const Convolution &convolution)
        : shift(convolution.shift), scale(int8_scales(&convolution)),
          border_sums(int8_border_sums(&convolution)), width(convolution.outputs[0].width),
          height(convolution.outputs[0].height), rows(row_classes(&convolution)),
          columns(column_classes(&convolution)), filter_pitch(padded_filters(&convolution)) {}

    template <int ROWS, int COUNT>
    __device__ __forceinline__ void start(float (&sums)[ROWS][COUNT], const unsigned (&)[2 * ROWS],
                                          int filter, bool starts) const {
#pragma unroll
        for (int group = 0; group < COUNT / GROUP_SUMS; group++) {
            Lanes own = starts ? load_shift(shift + filter + group * FILTER_GROUP) : Lanes{};
#pragma unroll
            for (auto &row : sums)
                start_group(row + group * GROUP_SUMS, own);
        }
    }

    // Padding is loaded as zero bytes, and stands for the zero point. The difference comes first.
    template <int ROWS, int COUNT>
    __device__ __forceinline__ void start(int (&sums)[ROWS][COUNT],
                                          const unsigned (&pixels)[2 * ROWS], int filter,
                                          bool starts) const {
#pragma unroll
        for (int i = 0; i < ROWS * COUNT; i++)
            sums[i / COUNT][i % COUNT] = 0;
        if (!starts || rows.count * columns.count == 1)
            return;
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++) {
            unsigned line = pixels[i];
            int column = border_class(columns, (int)width.split(line)),
                row = border_class(rows, (int)height.split(line));
            if (pixels[i] == NO_PIXEL || (row == rows.inner && column == columns.inner))
                continue;
            const int *own = border_sums + (row * columns.count + column) * filter_pitch + filter;
#pragma unroll
            for (int pair = 0; pair < COUNT / 4; pair++) {
                int2 terms = __ldg((const int2 *)(own + pair / 4 * FILTER_GROUP) + pair % 4);
                int *sum = &sums[i / 2][4 * pair + i % 2 * 2];
                sum[0] = terms.x, sum[1] = terms.y;
            }
        }
    }

    // The values are in the order that Epilogue::finish takes.
    template <typename Value, int ROWS, int COUNT>
    __device__ __forceinline__ void read(const Value (&sums)[ROWS][COUNT], int filter,
                                         Lanes (&values)[ROWS * COUNT / LANES]) const {
        constexpr bool IS_INT8 = std::is_same_v<Value, int>;
#pragma unroll
        for (int group = 0; group < COUNT / GROUP_SUMS; group++) {
            int first = filter + group * FILTER_GROUP;
            Lanes scales = IS_INT8 ? load_shift(scale + first) : Lanes{},
                  shifts = IS_INT8 ? load_shift(shift + first) : Lanes{};
#pragma unroll
            for (int pixel = 0; pixel < 2 * ROWS; pixel++) {
                FOR_LANES (i) {
                    float sum = sums[pixel / 2][group * GROUP_SUMS + sum_index(pixel % 2, i)];
                    values[group * 2 * ROWS + pixel].at[i] =
                        IS_INT8 ? fmaf(sum, scales.at[i], shifts.at[i]) : sum;
                }
            }
        }
    }
};
