// Any convolution in any precision, without tensor cores.
#include "convolution/gather.cuh"
#include "kernels/activate.cuh"

namespace {

constexpr int PIXELS = 4, WIDE_FILTERS = 4;

__device__ void finish_value(const Convolution &convolution, unsigned pixel, int filter,
                             float sum) {
    const View &residual = convolution.residual;
    sum = activate_once(convolution.activation, sum + convolution.shift[filter]);
    if (residual.data)
        sum = activate_once(convolution.final_activation,
                            sum + load_value(residual.data, residual.type,
                                             residual_pixel(&residual, convolution.outputs, pixel) *
                                                     residual.pitch +
                                                 filter));
    bool second = filter >= convolution.outputs[0].channels;
    const View &output = convolution.outputs[second];
    store_value(output.data, output.type,
                (size_t)pixel * output.pitch + filter -
                    (second ? convolution.outputs[0].channels : 0),
                sum);
}

// Wide threads are for fp32, and load their filters' weights as one vector.
template <int FILTERS>
__device__ void load_weights(const Convolution &convolution, size_t index,
                             float (&weights)[FILTERS]) {
    if constexpr (FILTERS == WIDE_FILTERS)
        *(float4 *)weights = __ldg((const float4 *)((const float *)convolution.weights + index));
    else
        weights[0] = load_value(convolution.weights, convolution.input.type, index);
}

// A thread computes PIXELS pixels of FILTERS filters, which are all of one group.
template <int FILTERS>
__global__ void convolve_directly(IN_PLACE Convolution convolution, IN_PLACE Gather gather) {
    const View &input = convolution.input;
    int columns = divide_up(convolution.filters, FILTERS),
        channels = channels_per_group(&convolution);
    int filter = (int)(thread_index() % columns) * FILTERS,
        weight_pitch = round_up(convolution.filters, LANES);
    int first_channel = filter / (convolution.filters / convolution.window.groups) * channels;
    unsigned first_pixel = (unsigned)(thread_index() / columns) * PIXELS;
    ValueType type = FILTERS == WIDE_FILTERS ? VALUE_FP32 : input.type;
    float sums[PIXELS][FILTERS] = {};
    await_earlier_kernels();
    for (int tap = 0; tap < gather.size * gather.size; tap++) {
        int down = tap / gather.size * gather.dilation,
            across = tap % gather.size * gather.dilation;
        ptrdiff_t sources[PIXELS];
#pragma unroll
        for (int i = 0; i < PIXELS; i++) {
            Corner corner = gather.corner(first_pixel + i);
            sources[i] =
                gather.is_inside(corner, down, across)
                    ? (ptrdiff_t)gather.pixel_at(corner, down, across) * input.pitch + first_channel
                    : -1;
        }
#pragma unroll 4
        for (int c = 0; c < channels; c++) {
            alignas(float4) float weights[FILTERS];
            load_weights(convolution, ((size_t)tap * channels + c) * weight_pitch + filter,
                         weights);
#pragma unroll
            for (int i = 0; i < PIXELS; i++) {
                float value = sources[i] < 0 ? 0 : load_value(input.data, type, sources[i] + c);
#pragma unroll
                for (int j = 0; j < FILTERS; j++)
                    sums[i][j] += value * weights[j];
            }
        }
    }
#pragma unroll
    for (int i = 0; i < PIXELS * FILTERS; i++)
        if (first_pixel + i / FILTERS < gather.pixel_count &&
            filter + i % FILTERS < convolution.filters)
            finish_value(convolution, first_pixel + i / FILTERS, filter + i % FILTERS,
                         sums[i / FILTERS][i % FILTERS]);
}

template <int FILTERS>
cudaError_t launch_direct(Queue queue, const Convolution *convolution, const Candidate *) {
    Gather gather(*convolution);
    size_t threads = (size_t)divide_up((int)gather.pixel_count, PIXELS) *
                     divide_up(convolution->filters, FILTERS);
    return launch(queue, convolve_directly<FILTERS>, grid_for(threads), *convolution, gather);
}

} // namespace

void offer_direct(CandidateList *list, const Convolution *convolution) {
    int groups = convolution->window.groups;
    bool wide = convolution->input.type == VALUE_FP32 &&
                (groups == 1 || convolution->filters / groups % WIDE_FILTERS == 0);
    add_candidate(
        list, {"", wide ? launch_direct<WIDE_FILTERS> : launch_direct<1>, LAYOUT_BY_TAP, INFINITY},
        "direct");
}
