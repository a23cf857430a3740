// The Hopper kernel's instances that go on to a 1x1 convolution.
#include "convolution/hopper_kernel.cuh"

HopperKernel hopper_chained_instance(const Tiling &tiling) {
    constexpr ValueType FP16 = VALUE_FP16;
    if (tiling.rows == WARPGROUP_ROWS)
        return tiling.filters == 64 ? convolve_on_hopper<FP16, FP16, 1, 64, CHAINED>
                                    : convolve_on_hopper<FP16, FP16, 1, 128, CHAINED>;
    return tiling.filters == 64 ? convolve_on_hopper<FP16, FP16, 2, 64, CHAINED>
                                : convolve_on_hopper<FP16, FP16, 2, 128, CHAINED>;
}
