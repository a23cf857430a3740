// The mma.sync kernel's instances that read or write int8.
#include "convolution/mma_kernel.cuh"

MmaKernel mma_int8_instance(const Convolution &convolution, const MmaTiling &tiling) {
    if (convolution.input.type != VALUE_INT8)
        return mma_instance<VALUE_FP16, VALUE_INT8>(tiling);
    return convolution.outputs[0].type == VALUE_INT8 ? mma_instance<VALUE_INT8, VALUE_INT8>(tiling)
                                                     : mma_instance<VALUE_INT8, VALUE_FP16>(tiling);
}
