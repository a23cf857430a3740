// Depthwise convolution. A thread takes eight channels of a few pixels below each other, which
// share their weights and most of their input.
#include "convolution/epilogue.cuh"

namespace {

constexpr int THREADS = 128, MANY_ROWS = 4;

template <ValueType TYPE, int SIZE, int STRIDE, int ROWS>
__global__ void __launch_bounds__(THREADS)
    convolve_depthwise(IN_PLACE Convolution convolution, IN_PLACE Epilogue epilogue, Sites sites) {
    const View &input = convolution.input, &output = convolution.outputs[0];
    bool has_work = thread_index() < sites.count;
    Site site = sites[has_work ? thread_index() : 0];
    Lanes sums[ROWS];
    for (Lanes &sum : sums)
        sum = load_shift(convolution.shift + site.channel);
    await_earlier_kernels();
    if (!has_work)
        return;
    int top = site.y * ROWS * STRIDE - convolution.window.padding,
        left = site.x * STRIDE - convolution.window.padding;
    const uint16_t *picture = (const uint16_t *)input.data +
                              view_pixel_index(&input, site.picture, 0, 0) * input.pitch +
                              site.channel;
#pragma unroll
    for (int u = 0; u < SIZE; u++) {
        Lanes weights[SIZE];
#pragma unroll
        for (int v = 0; v < SIZE; v++)
            weights[v] = unpack_lanes(TYPE, __ldg((const uint4 *)convolution.weights +
                                                  (v * SIZE + u) * sites.vectors.value +
                                                  site.channel / LANES));
#pragma unroll
        for (int row = 0; row < (ROWS - 1) * STRIDE + SIZE; row++) {
            bool inside = (unsigned)(top + row) < (unsigned)input.height &&
                          (unsigned)(left + u) < (unsigned)input.width;
            const uint16_t *pixel =
                picture + (ptrdiff_t)((top + row) * input.width + left + u) * input.pitch;
            Lanes values = unpack_lanes(TYPE, inside ? *(const uint4 *)pixel : uint4{});
#pragma unroll
            for (int i = 0; i < ROWS; i++)
                if (int v = row - i * STRIDE; v >= 0 && v < SIZE)
                    FOR_LANES (lane)
                        sums[i].at[lane] += weights[v].at[lane] * values.at[lane];
        }
    }
    unsigned pixels[ROWS];
#pragma unroll
    for (int i = 0, y = site.y * ROWS; i < ROWS; i++, y++)
        pixels[i] = y < output.height ? (unsigned)view_pixel_index(&output, site.picture, y, site.x)
                                      : NO_PIXEL;
    epilogue.finish<TYPE>(sums, pixels, site.channel);
}

template <ValueType TYPE, int ROWS>
auto kernel_for(const Window &window) {
    if (window.size == 3)
        return window.stride_x == 1 ? convolve_depthwise<TYPE, 3, 1, ROWS>
                                    : convolve_depthwise<TYPE, 3, 2, ROWS>;
    return window.stride_x == 1 ? convolve_depthwise<TYPE, 5, 1, ROWS>
                                : convolve_depthwise<TYPE, 5, 2, ROWS>;
}

template <int ROWS>
cudaError_t launch_depthwise(Queue queue, const Convolution *convolution, const Candidate *) {
    View strips = convolution->outputs[0];
    strips.height = divide_up(strips.height, ROWS);
    Sites sites(strips);
    auto kernel = strips.type == VALUE_FP16 ? kernel_for<VALUE_FP16, ROWS>(convolution->window)
                                            : kernel_for<VALUE_BF16, ROWS>(convolution->window);
    return launch(queue, kernel, grid_for(sites.count, THREADS), *convolution,
                  Epilogue(*convolution), sites);
}

} // namespace

void offer_depthwise(CandidateList *list, const Convolution *convolution, const Capabilities *) {
    const Window &window = convolution->window;
    if (!suits_tensor_cores(convolution) || window.groups != convolution->input.channels ||
        window.groups != convolution->filters || convolution->outputs[1].data ||
        (window.size != 3 && window.size != 5) || window.dilation != 1 ||
        window.stride_x != window.stride_y || window.stride_x > 2)
        return;
    bool shares_much = window.stride_x == 1;
    add_candidate(list, {"", launch_depthwise<1>, LAYOUT_BY_TAP, (double)shares_much}, "depthwise");
    add_candidate(list, {"", launch_depthwise<MANY_ROWS>, LAYOUT_BY_TAP, (double)!shares_much},
                  "depthwise, %d rows", MANY_ROWS);
}
