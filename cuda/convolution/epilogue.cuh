// What the kernels with tensor cores or half precision do with their sums: activation, residual
// and store. Each step takes a thread's whole tile, since a branch among few values costs more than
// their arithmetic.
#pragma once

#include "convolution/accumulators.cuh"
#include "convolution/quick_activation.cuh"

// A residual that is upsampled, of another type, or followed by a curved activation, is added ahead
// of the one activation. Other residuals take the usual path, where their loads overlap it.
inline bool adds_before_activating(const Convolution &convolution) {
    const View &residual = convolution.residual, &output = convolution.outputs[0];
    return residual.data && convolution.activation == ACTIVATION_LINEAR &&
           (residual.width != output.width || residual.type != output.type ||
            slope_of(convolution.final_activation) < 0);
}

// Eight channels of a pixel, as they are stored.
template <ValueType TYPE>
using StoredLanes = std::conditional_t<TYPE == VALUE_INT8, uint2, uint4>;

// A byte becomes the low digits of this float, which is quicker than converting it.
constexpr float BYTE_CARRIER = 0x1p23F;

__device__ __forceinline__ uint32_t pack_bytes(const float *levels) {
    uint32_t bits = 0;
#if __CUDA_ARCH__ >= 750
    asm("{.reg .s32 a, b, c, d, high; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; "
        "cvt.rni.s32.f32 c, %3; cvt.rni.s32.f32 d, %4; cvt.pack.sat.u8.s32.b32 high, d, c, 0; "
        "cvt.pack.sat.u8.s32.b32 %0, b, a, high;}"
        : "=r"(bits)
        : "f"(levels[0]), "f"(levels[1]), "f"(levels[2]), "f"(levels[3]));
#endif
    return bits;
}

// In C++ the condition would become a branch.
__device__ __forceinline__ void store_if(bool condition, void *to, uint4 bits) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v4.b32 [%1], {%2,%3,%4,%5};}"
                 :
                 : "r"((unsigned)condition), "l"(to), "r"(bits.x), "r"(bits.y), "r"(bits.z),
                   "r"(bits.w));
}

__device__ __forceinline__ void store_if(bool condition, void *to, uint2 bits) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.v2.b32 [%1], {%2,%3};}"
                 :
                 : "r"((unsigned)condition), "l"(to), "r"(bits.x), "r"(bits.y));
}

// A tensor that the epilogue reads or writes.
struct EpilogueTensor {
    char *data; // moved back, so that a filter's number indexes it
    unsigned pitch_bytes;
    float scale,
        offset; // for int8: a byte is scale * value + offset, or the reverse for a residual

    EpilogueTensor() = default;
    EpilogueTensor(const View &view, int first_filter, float own_scale, float own_offset)
        : data(view.data ? (char *)view.data - first_filter * value_size(view.type) : nullptr),
          pitch_bytes(view.pitch * value_size(view.type)), scale(own_scale), offset(own_offset) {}

    template <ValueType TYPE>
    __device__ __forceinline__ StoredLanes<TYPE> *at(unsigned pixel, int filter) const {
        return (StoredLanes<TYPE> *)(data + (unsigned)(filter * value_size(TYPE)) +
                                     (size_t)pixel * pitch_bytes);
    }

    template <ValueType TYPE>
    __device__ __forceinline__ void add_to(Lanes &values, StoredLanes<TYPE> bits) const {
        if constexpr (TYPE == VALUE_INT8) {
            FOR_LANES (i) {
                float carried = __uint_as_float(__byte_perm(
                    i < 4 ? bits.x : bits.y, __float_as_uint(BYTE_CARRIER), 0x7650 + i % 4));
                values.at[i] = fmaf(carried + offset, scale, values.at[i]);
            }
        } else {
            Lanes terms = unpack_lanes(TYPE, bits);
            FOR_LANES (i)
                values.at[i] += terms.at[i];
        }
    }

    template <ValueType TYPE>
    __device__ __forceinline__ StoredLanes<TYPE> pack(Lanes values) const {
        if constexpr (TYPE == VALUE_INT8) {
            FOR_LANES (i)
                values.at[i] = fmaf(values.at[i], scale, offset);
            return {pack_bytes(values.at), pack_bytes(values.at + 4)};
        } else {
            return pack_lanes(TYPE, values);
        }
    }
};

enum ResidualUse { NO_RESIDUAL, RESIDUAL_FIRST, RESIDUAL_LAST };

// TYPE is that of the outputs. `values` has eight filters of each of the pixels, from `filter` on,
// and then the same for each further group of filters. They include the shift.
struct Epilogue {
    EpilogueTensor outputs[2], residual;
    int first_output_filters, filters, stored_filters;
    ResidualUse residual_use;
    bool upsamples_residual, has_fp16_residual;
    Divisor width;
    QuickActivation activation;
    float final_slope;

    explicit Epilogue(const Convolution &convolution)
        : first_output_filters(convolution.outputs[0].channels), filters(convolution.filters),
          stored_filters(convolution.stores_only_chained ? 0 : filters),
          residual_use(adds_before_activating(convolution) ? RESIDUAL_FIRST
                       : convolution.residual.data         ? RESIDUAL_LAST
                                                           : NO_RESIDUAL),
          upsamples_residual(convolution.residual.width != convolution.outputs[0].width),
          has_fp16_residual(convolution.residual.type == VALUE_FP16),
          width(convolution.outputs[0].width),
          activation(residual_use == RESIDUAL_FIRST ? convolution.final_activation
                                                    : convolution.activation),
          final_slope(slope_of(convolution.final_activation)) {
        Int8Tensors int8 = convolution.int8 ? *convolution.int8 : Int8Tensors{};
        for (int i = 0; i < 2; i++)
            outputs[i] = {convolution.outputs[i], i * first_output_filters,
                          int8.outputs[i].inverse_scale, (float)int8.outputs[i].zero_point};
        residual = {convolution.residual, 0, int8.residual.scale,
                    -BYTE_CARRIER - (float)int8.residual.zero_point};
    }

    // Where there is no such value, it gives another that exists.
    template <ValueType TYPE, int PIXELS>
    __device__ __forceinline__ StoredLanes<TYPE> load_residual(const unsigned (&pixels)[PIXELS],
                                                               int filter, int index) const {
        unsigned pixel = pixels[index % PIXELS];
        int own = filter + index / PIXELS * FILTER_GROUP;
        return *residual.at<TYPE>(pixel == NO_PIXEL ? 0 : pixel, own < filters ? own : 0);
    }

    template <ValueType TYPE, int COUNT, int PIXELS>
    __device__ __forceinline__ void
    add_residual_first(Lanes (&values)[COUNT], const unsigned (&pixels)[PIXELS], int filter) const {
        unsigned sources[PIXELS];
#pragma unroll
        for (int i = 0; i < PIXELS; i++) {
            sources[i] = pixels[i];
            asm volatile("" : "+r"(sources[i])); // or it would hold registers on the usual path too
            if (upsamples_residual && sources[i] != NO_PIXEL) {
                unsigned x = width.split(sources[i]);
                sources[i] = sources[i] / 2 * (width.value / 2) + x / 2;
            }
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            residual.add_to<TYPE>(values[i], load_residual<TYPE>(sources, filter, i));
    }

    template <ValueType TYPE, int PIXELS>
    __device__ __forceinline__ StoredLanes<TYPE>
    store(const Lanes &values, const unsigned (&pixels)[PIXELS], int filter, int index) const {
        unsigned pixel = pixels[index % PIXELS];
        filter += index / PIXELS * FILTER_GROUP;
        bool is_second = filter >= first_output_filters;
        [[maybe_unused]] EpilogueTensor output; // CUDA 12.2 overlooks its use
        output.data = is_second ? outputs[1].data : outputs[0].data;
        output.pitch_bytes = is_second ? outputs[1].pitch_bytes : outputs[0].pitch_bytes;
        output.scale = is_second ? outputs[1].scale : outputs[0].scale;
        output.offset = is_second ? outputs[1].offset : outputs[0].offset;
        StoredLanes<TYPE> bits = output.pack<TYPE>(values);
        store_if(pixel != NO_PIXEL && filter < stored_filters, output.at<TYPE>(pixel, filter),
                 bits);
        return bits;
    }

    template <ValueType TYPE, int COUNT, int PIXELS>
    __device__ __forceinline__ void store_all(const Lanes (&values)[COUNT],
                                              const unsigned (&pixels)[PIXELS], int filter) const {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            store<TYPE>(values[i], pixels, filter, i);
    }

    template <ValueType TYPE, int COUNT, int PIXELS>
    __device__ __forceinline__ void finish(Lanes (&values)[COUNT], const unsigned (&pixels)[PIXELS],
                                           int filter) const {
        StoredLanes<TYPE> stored[COUNT];
        finish<TYPE>(values, pixels, filter, stored);
    }

    // Each store frees the registers for three more loads.
    template <ValueType TYPE, int COUNT, int PIXELS>
    __device__ __forceinline__ void finish(Lanes (&values)[COUNT], const unsigned (&pixels)[PIXELS],
                                           int filter, StoredLanes<TYPE> (&stored)[COUNT]) const {
        constexpr int LOADED_AHEAD = COUNT > PIXELS ? 2 : COUNT;
        if (TYPE == VALUE_INT8 && residual_use == RESIDUAL_FIRST && has_fp16_residual)
            add_residual_first<VALUE_FP16>(values, pixels, filter);
        else if (residual_use == RESIDUAL_FIRST)
            add_residual_first<TYPE>(values, pixels, filter);
        StoredLanes<TYPE> terms[COUNT];
        if (residual_use == RESIDUAL_LAST) {
#pragma unroll
            for (int i = 0; i < LOADED_AHEAD; i++)
                terms[i] = load_residual<TYPE>(pixels, filter, i);
        }
        activation.apply(values);
        if (residual_use != RESIDUAL_LAST) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                stored[i] = store<TYPE>(values[i], pixels, filter, i);
            return;
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            residual.add_to<TYPE>(values[i], terms[i]);
            if (final_slope != 1)
                FOR_LANES (lane)
                    values[i].at[lane] =
                        fmaxf(values[i].at[lane], final_slope * values[i].at[lane]);
            stored[i] = store<TYPE>(values[i], pixels, filter, i);
#pragma unroll
            for (int later = LOADED_AHEAD + 3 * i; later < LOADED_AHEAD + 3 * i + 3; later++)
                if (later < COUNT)
                    terms[later] = load_residual<TYPE>(pixels, filter, later);
        }
    }

    // The same for a group of sums.
    template <ValueType TYPE>
    __device__ __forceinline__ void finish_group(const float *sums, const unsigned (&pixels)[2],
                                                 int filter) const {
        Lanes values[2];
        split_group(sums, values);
        finish<TYPE>(values, pixels, filter);
    }
};
