// The Hopper kernel's instances that gather batch norm's statistics.
#include "convolution/hopper_kernel.cuh"

HopperKernel hopper_moments_instance(const Convolution &convolution, const Tiling &tiling) {
    return convolution.input.type == VALUE_FP16
               ? hopper_instance<VALUE_FP16, VALUE_FP16, WITH_MOMENTS>(tiling)
               : hopper_instance<VALUE_BF16, VALUE_BF16, WITH_MOMENTS>(tiling);
}
