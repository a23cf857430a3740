// A 1x1 convolution of so few channels that tensor cores would mostly multiply padding. A thread
// takes eight filters of a few pixels.
#include "convolution/epilogue.cuh"

namespace {

constexpr int THREADS = 128, PIXELS = 4, MOST_WEIGHTS = 512;

// A thread's pixels lie `gap` apart, so that a warp's lie side by side.
template <ValueType TYPE>
__global__ void __launch_bounds__(THREADS)
    convolve_pointwise(IN_PLACE Convolution convolution, IN_PLACE Epilogue epilogue,
                       Divisor vectors, unsigned gap) {
    const View &input = convolution.input;
    unsigned first = (unsigned)thread_index(), vector = vectors.split(first), pixels[PIXELS];
    Lanes sums[PIXELS];
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
        pixels[i] =
            first < gap && first + i * gap < view_pixel_count(&input) ? first + i * gap : NO_PIXEL;
        sums[i] = load_shift(convolution.shift + vector * LANES);
    }
    await_earlier_kernels();
    for (int channel = 0; channel < input.channels; channel += LANES) {
        Lanes values[PIXELS];
#pragma unroll
        for (int i = 0; i < PIXELS; i++) {
            const uint16_t *source =
                (const uint16_t *)input.data + (size_t)pixels[i] * input.pitch + channel;
            values[i] =
                unpack_lanes(TYPE, pixels[i] != NO_PIXEL ? *(const uint4 *)source : uint4{});
        }
        FOR_LANES (c) {
            if (channel + c == input.channels)
                break;
            Lanes weights = unpack_lanes(TYPE, __ldg((const uint4 *)convolution.weights +
                                                     (channel + c) * vectors.value + vector));
#pragma unroll
            for (int i = 0; i < PIXELS; i++)
                FOR_LANES (lane)
                    sums[i].at[lane] += weights.at[lane] * values[i].at[c];
        }
    }
    epilogue.finish<TYPE>(sums, pixels, vector * LANES);
}

cudaError_t launch_pointwise(Queue queue, const Convolution *convolution, const Candidate *) {
    Divisor vectors(divide_up(convolution->filters, LANES));
    unsigned gap = divide_up((int)view_pixel_count(&convolution->input), PIXELS);
    return launch(queue,
                  convolution->input.type == VALUE_FP16 ? convolve_pointwise<VALUE_FP16>
                                                        : convolve_pointwise<VALUE_BF16>,
                  grid_for((size_t)gap * vectors.value, THREADS), *convolution,
                  Epilogue(*convolution), vectors, gap);
}

} // namespace

void offer_pointwise(CandidateList *list, const Convolution *convolution,
                     const Capabilities *card) {
    constexpr double CHUNK_CYCLES = 2400, WEIGHTS_PER_CYCLE = 63;
    const Window &window = convolution->window;
    int chunks = divide_up(convolution->input.channels, LANES);
    double weights = (double)chunks * LANES * round_up(convolution->filters, LANES);
    if (!suits_tensor_cores(convolution) || window.size > 1 || window.padding > 0 ||
        window.groups > 1 || window.stride_x * window.stride_y > 1 || weights > MOST_WEIGHTS)
        return;
    double pixels = (double)view_pixel_count(&convolution->input) / card->multiprocessors;
    add_candidate(list,
                  {"", launch_pointwise, LAYOUT_BY_TAP,
                   chunks * CHUNK_CYCLES + pixels * weights / WEIGHTS_PER_CYCLE},
                  "pointwise");
}
