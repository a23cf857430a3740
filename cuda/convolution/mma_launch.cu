// The mma.sync kernel's instances, and describing a convolution to it.
#include "convolution/mma_kernel.cuh"

namespace {

MmaKernel find_instance(const Convolution &convolution, const MmaTiling &tiling) {
    return has_int8_tensors(&convolution)         ? mma_int8_instance(convolution, tiling)
           : convolution.input.type == VALUE_FP16 ? mma_instance<VALUE_FP16, VALUE_FP16>(tiling)
                                                  : mma_instance<VALUE_BF16, VALUE_BF16>(tiling);
}

void find_step_offsets(MmaJob &job, const Window &window) {
    const MmaSizes &sizes = job.sizes;
    int splits = job.tiling.split_warps;
    for (int step = 0; step < job.tiling.slices / splits * job.taps; step++) {
        int slice = step / job.taps * splits;
        int tap = step % job.taps, down = tap / window.size * window.dilation,
            across = tap % window.size * window.dilation;
        int slot = across % window.stride_x * sizes.phase_columns + across / window.stride_x;
        job.step_offsets[step] = {down * sizes.line_bytes + slot * sizes.pixel_bytes +
                                      slice * SLICE_BYTES,
                                  (slice * job.taps + tap) * sizes.step_bytes};
    }
}

} // namespace

MmaJob describe_mma_job(const Convolution &convolution, const MmaTiling &tiling) {
    const Window &window = convolution.window;
    MmaJob job = {Epilogue(convolution), Accumulation(convolution), tiling,
                  mma_sizes(&convolution, &tiling)};
    const MmaPatch &patch = job.sizes.patch;
    int value_bytes = (int)value_size(convolution.input.type);
    job.input = (const uint4 *)convolution.input.data;
    job.weights = (const uint4 *)convolution.weights;
    job.input_pitch = convolution.input.pitch * value_bytes / PIECE_BYTES;
    job.channel_pieces = convolution.input.channels * value_bytes / PIECE_BYTES;
    job.weight_pitch = round_up(convolution.filters, FILTER_GROUP) * SLICE_BYTES / PIECE_BYTES;
    job.copied_steps = max_int(job.sizes.threads * PIECE_BYTES / job.sizes.step_bytes, 1);
    job.taps = convolution_taps(&convolution);
    job.line_pixels = output_line_pixels(&convolution);
    job.stride_y = window.stride_y;
    job.padding = window.padding * window.dilation;
    job.reach = (window.size - 1) * window.dilation + 1;
    job.strip_pixels = (unsigned)patch.batch * patch.height * tiling.strip_width;
    job.filter_tiles = Divisor(job.sizes.filter_tiles);
    job.strips = Divisor(patch.strips);
    job.strip_width = Divisor(tiling.strip_width);
    job.height = Divisor(patch.height);
    job.picture_lines = Divisor(patch.picture_lines);
    job.columns = Divisor(patch.columns);
    job.stride_x = Divisor(window.stride_x);
    job.pixel_pieces = Divisor(tiling.slices * SLICE_BYTES / PIECE_BYTES);
    job.step_pieces = Divisor(job.sizes.step_bytes / PIECE_BYTES);
    job.pixel_warps = Divisor(tiling.pixel_warps);
    job.filter_warps = Divisor(tiling.filter_warps);
    job.split_warps = Divisor(tiling.split_warps);
    job.reversed = convolution.reversed;
    find_step_offsets(job, window);
    return job;
}

cudaError_t launch_mma(Queue queue, const Convolution *convolution, const Candidate *candidate) {
    MmaJob job = describe_mma_job(*convolution, candidate->mma);
    return launch_with_large_shared(queue, find_instance(*convolution, candidate->mma),
                                    grid_of(job), job);
}
