// The gradients that take one kernel each.
#include "training/curves.cuh"
#include "training/kernels.h"
#include "training/sums.cuh"

namespace {

struct Zero {
    __device__ Lanes operator()(Site) const {
        return {};
    }
};

struct ActivationGradient {
    View gradient, input;
    AnyCurve curve;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(gradient, site.pixel, site.channel),
              values = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i)
            lanes.at[i] *= curve.slope(values.at[i]);
        return lanes;
    }
};

// For the activations that divide each channel's share by the sum of all.
struct ChannelShareGradient {
    View gradient, input;
    Activation activation;

    __device__ Lanes operator()(Site site) const {
        bool shifts = activation == ACTIVATION_CHANNEL_SOFTMAX_MAXVAL,
             is_linear = activation == ACTIVATION_NORMALIZE_CHANNELS;
        float largest = shifts ? -INFINITY : 0, sum = 1e-4F, weighted = 0;
        for (int c = 0; shifts && c < input.channels; c++)
            largest = fmaxf(largest, value_at(input, site.pixel, c));
        for (int c = 0; c < input.channels; c++) {
            float x = value_at(input, site.pixel, c);
            float share = is_linear ? fmaxf(x, 0) : expf(x - largest);
            sum += share;
            weighted += share * value_at(gradient, site.pixel, c);
        }
        Lanes lanes = load_lanes(gradient, site.pixel, site.channel),
              values = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i) {
            float slope = is_linear ? values.at[i] > 0 : expf(values.at[i] - largest);
            lanes.at[i] = slope / sum * (lanes.at[i] - weighted / sum);
        }
        return lanes;
    }
};

struct AvgpoolGradient {
    View gradient;
    float share;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(gradient, site.picture, site.channel);
        FOR_LANES (i)
            lanes.at[i] *= share;
        return lanes;
    }
};

// For a factor that has its input's plane, and its channels or just one.
struct PlaneFactorGradient {
    View gradient, input;
    bool sums_channels;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = {};
        for (int c = 0; sums_channels && c < input.channels; c++)
            lanes.at[0] += value_at(gradient, site.pixel, c) * value_at(input, site.pixel, c);
        if (sums_channels)
            return lanes;
        lanes = load_lanes(gradient, site.pixel, site.channel);
        Lanes values = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i)
            lanes.at[i] *= values.at[i];
        return lanes;
    }
};

// For a factor that has one value for each channel. A block takes eight channels of a picture.
__global__ void sum_channel_factors(View gradient, View input, View output) {
    int pixels = input.width * input.height, channel = (int)blockIdx.x * LANES;
    size_t first = (size_t)blockIdx.y * pixels;
    Lanes sums = {};
    await_earlier_kernels();
    for (size_t pixel = first + threadIdx.x; pixel < first + pixels; pixel += BLOCK_THREADS) {
        Lanes lanes = load_lanes(gradient, pixel, channel),
              values = load_lanes(input, pixel, channel);
        FOR_LANES (i)
            sums.at[i] += lanes.at[i] * values.at[i];
    }
    FOR_LANES (i)
        sums.at[i] = sum_over_block<BLOCK_THREADS>(sums.at[i]);
    if (threadIdx.x == 0)
        store_lanes(output, blockIdx.y, channel, sums);
}

} // namespace

cudaError_t launch_zero(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0], Zero{});
}

cudaError_t launch_activation_gradient(Queue queue, const Step *step) {
    const View &gradient = step->inputs[0], &input = step->inputs[1];
    Activation activation = *(const Activation *)step->settings;
    if (activation_is_fusable(activation))
        return launch_map(queue, step->outputs[0],
                          ActivationGradient{gradient, input, {activation}});
    return launch_map(queue, step->outputs[0], ChannelShareGradient{gradient, input, activation});
}

cudaError_t launch_avgpool_gradient(Queue queue, const Step *step) {
    const View &output = step->outputs[0];
    return launch_map(
        queue, output,
        AvgpoolGradient{step->inputs[0], 1 / ((float)output.width * (float)output.height)});
}

cudaError_t launch_factor_gradient(Queue queue, const Step *step) {
    const View &gradient = step->inputs[0], &input = step->inputs[1], &output = step->outputs[0];
    if (output.width == input.width && output.height == input.height)
        return launch_map(queue, output,
                          PlaneFactorGradient{gradient, input, output.channels < input.channels});
    return launch(queue, sum_channel_factors,
                  {dim3(divide_up(input.channels, LANES), input.batch), BLOCK_THREADS}, gradient,
                  input, output);
}
