// The Hopper kernel's instances that read or write int8.
#include "convolution/hopper_kernel.cuh"

HopperKernel hopper_int8_instance(const Convolution &convolution, const Tiling &tiling) {
    if (convolution.input.type != VALUE_INT8)
        return hopper_instance<VALUE_FP16, VALUE_INT8>(tiling);
    return convolution.outputs[0].type == VALUE_INT8
               ? hopper_instance<VALUE_INT8, VALUE_INT8>(tiling)
               : hopper_instance<VALUE_INT8, VALUE_FP16>(tiling);
}
