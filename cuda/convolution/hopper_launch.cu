// The Hopper kernel's instances, and describing a convolution to it.
#include <cudaTypedefs.h>

#include "convolution/hopper_kernel.cuh"
#include "convolution/large_shared.cuh"

namespace {

HopperKernel find_instance(const Convolution &convolution, const Tiling &tiling) {
    if (convolution.chained)
        return hopper_chained_instance(tiling);
    if (convolution.moments)
        return hopper_moments_instance(convolution, tiling);
    return has_int8_tensors(&convolution)         ? hopper_int8_instance(convolution, tiling)
           : convolution.input.type == VALUE_FP16 ? hopper_instance<VALUE_FP16, VALUE_FP16>(tiling)
                                                  : hopper_instance<VALUE_BF16, VALUE_BF16>(tiling);
}

CUtensorMapSwizzle swizzle_for(int row_bytes) {
    return row_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
           : row_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                             : CU_TENSOR_MAP_SWIZZLE_32B;
}

// The driver's library is not linked, so that nn starts without it.
cudaError_t find_map_encoder(PFN_cuTensorMapEncodeIm2col_v12000 *encode) {
#if CUDART_VERSION >= 12050
    return cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", (void **)encode, 12000,
                                            cudaEnableDefault);
#else
    return cudaGetDriverEntryPoint("cuTensorMapEncodeIm2col", (void **)encode, cudaEnableDefault);
#endif
}

} // namespace

// TMA walks the corners of the windows, line after line and picture after picture, and
// gives zeros for what lies outside. It takes int8 channels in pairs.
cudaError_t describe_input(CUtensorMap *map, const Convolution &convolution,
                           const TileSizes &sizes) {
    PFN_cuTensorMapEncodeIm2col_v12000 encode;
    if (cudaError_t status = find_map_encoder(&encode))
        return status;
    const View &input = convolution.input;
    const Window &window = convolution.window;
    cuuint64_t extents[] = {(cuuint64_t)input_pixel_bytes(&convolution) / 2,
                            (cuuint64_t)input.width, (cuuint64_t)input.height,
                            (cuuint64_t)input.batch};
    cuuint64_t pixel = value_size(input.type) * input.pitch,
               strides[] = {pixel, pixel * input.width, pixel * input.width * input.height};
    cuuint32_t steps[] = {1, (cuuint32_t)window.stride_x, (cuuint32_t)window.stride_y, 1};
    int first = -window.padding * window.dilation, lower[] = {first, first};
    int upper[] = {first + (sizes.line - 1) * window.stride_x - (input.width - 1),
                   first + (convolution.outputs[0].height - 1) * window.stride_y -
                       (input.height - 1)};
    CUresult result =
        encode(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, input.data, extents, strides, lower, upper,
               sizes.row_bytes / 2, sizes.load_rows, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
               swizzle_for(sizes.row_bytes),
               input_pixel_bytes(&convolution) >= 128 ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
                                                      : CU_TENSOR_MAP_L2_PROMOTION_NONE,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

bool hopper_has_tile(const Tiling *tiling) {
    return hopper_instance<VALUE_FP16, VALUE_FP16>(*tiling);
}

cudaError_t launch_hopper(Queue queue, const Convolution *convolution, const Candidate *candidate) {
    const Tiling &tiling = candidate->tiling;
    const Window &window = convolution->window;
    const View &output = convolution->outputs[0];
    TileSizes sizes = tile_sizes(convolution, &tiling, candidate->layout);
    HopperJob job = {{},
                     Epilogue(*convolution),
                     Accumulation(*convolution),
                     tiling,
                     sizes,
                     (const char *)convolution->weights,
                     convolution->moments,
                     (unsigned)round_up(convolution->filters, FILTER_GROUP) * sizes.row_bytes,
                     Divisor(sizes.line),
                     Divisor(output.height),
                     Divisor(sizes.filter_tiles),
                     Divisor(tiling.input_stages),
                     Divisor(tiling.weight_stages),
                     output.width,
                     output_line_pixels(convolution),
                     sizes.row_tiles * sizes.filter_tiles,
                     window.size,
                     window.stride_x,
                     window.stride_y,
                     window.dilation,
                     window.padding * window.dilation,
                     convolution->reversed,
                     ChainJob(convolution->chained ? *convolution->chained : *convolution)};
    HopperKernel kernel = find_instance(*convolution, tiling);
    cudaError_t status = describe_input(&job.input, *convolution, sizes);
    Grid grid = {dim3(tiling.blocks, tiling.splits),
                 (unsigned)hopper_threads(
                     tiling.team_size * tiling.team_count,
                     borrows_registers(tiling.rows, tiling.filters, convolution->chained)),
                 (size_t)hopper_shared_bytes(&tiling, &sizes),
                 dim3(tiling.multicasts ? 2 : 1, tiling.splits)};
    return status ? status : launch_with_large_shared(queue, kernel, grid, job);
}
