// The ops whose every output value comes from one place in each input.
#include "kernels/activate.cuh"
#include "kernels/kernels.h"
#include "kernels/lanes.cuh"
#include "ops/batchnorm.h"
#include "ops/shortcut.h"
#include "ops/upsample.h"
#include "ops/yolo.h"

namespace {

struct Activate {
    View input;
    Activation activation;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i)
            lanes.at[i] = activate_once(activation, lanes.at[i]);
        return lanes;
    }
};

struct NormalizeChannels {
    View input;
    Activation activation;

    __device__ float value(Site site, int channel) const {
        return load_value(input.data, input.type, (size_t)site.pixel * input.pitch + channel);
    }

    __device__ float share(float x, float largest) const {
        return activation == ACTIVATION_NORMALIZE_CHANNELS ? (x < 0 ? 0 : x) : expf(x - largest);
    }

    __device__ Lanes operator()(Site site) const {
        bool shifts = activation == ACTIVATION_CHANNEL_SOFTMAX_MAXVAL;
        float largest = shifts ? -INFINITY : 0, sum = 1e-4F;
        for (int c = 0; shifts && c < input.channels; c++)
            largest = fmaxf(largest, value(site, c));
        for (int c = 0; c < input.channels; c++)
            sum += share(value(site, c), largest);
        Lanes lanes = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i)
            lanes.at[i] = share(lanes.at[i], largest) / sum;
        return lanes;
    }
};

struct Add {
    View input, source;

    __device__ Lanes operator()(Site site) const {
        Lanes sum = load_lanes(input, site.pixel, site.channel);
        int row = shortcut_source(site.y, input.height, source.height);
        int column = shortcut_source(site.x, input.width, source.width);
        if (row < 0 || column < 0 || site.channel >= source.channels)
            return sum;
        Lanes term =
            load_lanes(source, view_pixel_index(&source, site.picture, row, column), site.channel);
        FOR_LANES (i)
            sum.at[i] += site.channel + i < source.channels ? term.at[i] : 0;
        return sum;
    }
};

struct Bias {
    View input, bias;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(input, site.pixel, site.channel),
              shift = load_lanes(bias, 0, site.channel);
        FOR_LANES (i)
            lanes.at[i] += shift.at[i];
        return lanes;
    }
};

struct Batchnorm {
    View input;
    const float *bias, *scale, *mean, *variance;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i) {
            int c = min(site.channel + i, input.channels - 1);
            lanes.at[i] =
                scale[c] * (lanes.at[i] - mean[c]) * rsqrtf(variance[c] + BATCH_NORM_EPSILON) +
                bias[c];
        }
        return lanes;
    }
};

struct Copy {
    View input;

    __device__ Lanes operator()(Site site) const {
        return load_lanes(input, site.pixel, site.channel);
    }
};

struct Multiply {
    View input, factor;

    __device__ Lanes operator()(Site site) const {
        size_t pixel = view_pixel_index(&factor, site.picture, factor.height > 1 ? site.y : 0,
                                        factor.width > 1 ? site.x : 0);
        Lanes lanes = load_lanes(input, site.pixel, site.channel);
        Lanes factors = load_lanes(factor, pixel, factor.channels > 1 ? site.channel : 0);
        FOR_LANES (i)
            lanes.at[i] *= factor.channels > 1 ? factors.at[i] : factors.at[0];
        return lanes;
    }
};

struct Upsample {
    View input;
    Divisor stride;
    int block;
    float scale;

    __device__ Lanes operator()(Site site) const {
        int top = (int)stride.divide(site.y) * block, left = (int)stride.divide(site.x) * block;
        Lanes sum = {};
        if (top >= input.height || left >= input.width) // as the gradient of block sums
            return sum;
#pragma unroll 1
        for (int y = top; y < top + block; y++) {
#pragma unroll 1
            for (int x = left; x < left + block; x++) {
                Lanes lanes =
                    load_lanes(input, view_pixel_index(&input, site.picture, y, x), site.channel);
                FOR_LANES (i)
                    sum.at[i] += scale * lanes.at[i];
            }
        }
        return sum;
    }
};

struct Yolo {
    View input;
    Head head;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(input, site.pixel, site.channel);
        FOR_LANES (i)
            lanes.at[i] = yolo_output(&head, site.channel + i, lanes.at[i]);
        return lanes;
    }
};

__global__ void repeat_pixels(View input, View output, Sites sites, Divisor stride) {
    await_earlier_kernels();
    if (thread_index() >= sites.count)
        return;
    Site site = sites[thread_index()];
    size_t source = view_pixel_index(&input, site.picture, (int)stride.divide(site.y),
                                     (int)stride.divide(site.x));
    vector_at(output, site.pixel, site.channel) = vector_at(input, source, site.channel);
}

cudaError_t launch_int8_repeat(Queue queue, const Step *step, int stride) {
    View output = bytes_in_pairs(step->outputs[0]);
    Sites sites(output);
    return launch(queue, repeat_pixels, grid_for(sites.count), bytes_in_pairs(step->inputs[0]),
                  output, sites, Divisor(stride));
}

} // namespace

cudaError_t launch_activation(Queue queue, const Step *step) {
    Activation activation = *(const Activation *)step->settings;
    if (activation_is_fusable(activation))
        return launch_map(queue, step->outputs[0], Activate{step->inputs[0], activation});
    return launch_map(queue, step->outputs[0], NormalizeChannels{step->inputs[0], activation});
}

cudaError_t launch_add(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0], Add{step->inputs[0], step->inputs[1]});
}

cudaError_t launch_bias(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0],
                      Bias{step->inputs[BATCHNORM_INPUT], step->inputs[BATCHNORM_BIAS]});
}

cudaError_t launch_batchnorm(Queue queue, const Step *step) {
    auto vector = [step](int input) { return (const float *)step->inputs[input].data; };
    return launch_map(queue, step->outputs[0],
                      Batchnorm{step->inputs[BATCHNORM_INPUT], vector(BATCHNORM_BIAS),
                                vector(BATCHNORM_SCALE), vector(BATCHNORM_MEAN),
                                vector(BATCHNORM_VARIANCE)});
}

cudaError_t launch_copy(Queue queue, const Step *step) {
    if (step->inputs[0].type == VALUE_INT8)
        return launch_int8_repeat(queue, step, 1);
    return launch_map(queue, step->outputs[0], Copy{step->inputs[0]});
}

cudaError_t launch_multiply(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0], Multiply{step->inputs[0], step->inputs[1]});
}

cudaError_t launch_upsample(Queue queue, const Step *step) {
    const auto *settings = (const UpsampleSettings *)step->settings;
    if (step->inputs[0].type == VALUE_INT8)
        return launch_int8_repeat(queue, step, settings->stride);
    return launch_map(queue, step->outputs[0],
                      Upsample{step->inputs[0], Divisor(max_int(settings->stride, 1)),
                               max_int(-settings->stride, 1), settings->scale});
}

cudaError_t launch_yolo(Queue queue, const Step *step) {
    return launch_map(queue, step->outputs[0],
                      Yolo{step->inputs[0], *(const Head *)step->settings});
}
