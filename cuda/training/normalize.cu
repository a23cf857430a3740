// Batch norm in training with its activation, both ways: four passes over the tensor.
#include "ops/normalize.h"
#include "training/columns.cuh"
#include "training/curves.cuh"
#include "training/kernels.h"

namespace {

#define COLUMN_KERNEL                                                                              \
    __global__ void __launch_bounds__(BLOCK_THREADS, COLUMN_BLOCKS_PER_MULTIPROCESSOR)

// Sums are taken from the first pixel's value, so that a large mean does not drown the variance.
template <typename Access>
COLUMN_KERNEL sum_moments(Columns columns, View input, float2 *partials) {
    await_earlier_kernels();
    Lanes sums[2] = {}, origin = {};
    if (columns.first_channel() < columns.channels)
        origin = Access::unpack(Access::load(input, 0, columns.first_channel()));
    columns.walk<Access, true, 2 * Access::PIXELS_AT_ONCE>(
        input, View{}, [&](unsigned, const Lanes &values, const Lanes &) {
            FOR_LANES (i) {
                float offset = values.at[i] - origin.at[i];
                sums[0].at[i] += offset;
                sums[1].at[i] += offset * offset;
            }
        });
    columns.store_sums(sums, partials);
}

struct StoreStatistics {
    View input;
    float *mean, *variance, *rolling_mean, *rolling_variance;
    float momentum;
    bool has_origin;

    __device__ void operator()(int channel, float2 sums) const {
        float pixels = (float)view_pixel_count(&input), offset = sums.x / pixels;
        float own_mean = (has_origin ? load_value(input.data, input.type, channel) : 0) + offset;
        float own_variance = fabsf(sums.y / pixels - offset * offset);
        roll_statistics(rolling_mean + channel, rolling_variance + channel, own_mean, own_variance,
                        pixels, momentum);
        mean[channel] = own_mean;
        variance[channel] = own_variance;
    }
};

// What the other three passes work on.
struct Job {
    Columns columns;
    NormVectors vectors;
    View input, further = {}; // the residual, or the output's gradient
    View output;
    const float *sums[2] = {}; // of the gradient, and of it times the standardised input

    Job(Queue queue, const Step *step)
        : columns(queue, step->inputs[BATCHNORM_INPUT]), vectors(norm_vectors(step)),
          input(step->inputs[BATCHNORM_INPUT]), output(step->outputs[0]) {
        int next = normalization_input_count((const Normalization *)step->settings);
        if (next < step->node->input_count)
            further = step->inputs[next++];
        for (int i = 0; next + i < step->node->input_count; i++)
            sums[i] = (const float *)step->inputs[next + i].data;
    }

    __device__ ChannelNorm single_norm() const {
        return channel_norm(&vectors, max(columns.single_channel(), 0));
    }
};

// The activation's argument is gain * input + offset.
enum { GAIN, OFFSET };

__device__ float gain_of(ChannelNorm norm) {
    return norm.scale * norm.inverse_deviation;
}

__device__ float offset_of(ChannelNorm norm) {
    return norm.bias - gain_of(norm) * norm.mean;
}

template <int COUNT>
__device__ float argument(const Lanes (&factors)[COUNT], const Lanes &input, int lane) {
    return fmaf(factors[GAIN].at[lane], input.at[lane], factors[OFFSET].at[lane]);
}

template <typename Access, typename Curve>
COLUMN_KERNEL normalize(IN_PLACE Job job, Curve curve) {
    await_earlier_kernels();
    ChannelNorm norm = job.single_norm();
    Lanes factors[2];
    job.columns.share({gain_of(norm), offset_of(norm)}, factors);
    job.columns.walk<Access, false>(
        job.input, job.further, [&](unsigned pixel, const Lanes &input, Lanes result) {
            FOR_LANES (i)
                result.at[i] += curve.value(argument(factors, input, i));
            Access::store(job.output, pixel, job.columns.first_channel(), result);
        });
}

// These two have registers for half as many pixels.
template <typename Access>
constexpr int BACKWARD_PIXELS = (Access::PIXELS_AT_ONCE + 1) / 2;

template <typename Access, typename Curve>
COLUMN_KERNEL sum_gradients(IN_PLACE Job job, Curve curve, float2 *partials) {
    enum { MEAN = OFFSET + 1 };
    await_earlier_kernels();
    ChannelNorm norm = job.single_norm();
    Lanes factors[3], sums[2] = {};
    job.columns.share({gain_of(norm), offset_of(norm), norm.mean}, factors);
    job.columns.walk<Access, true, BACKWARD_PIXELS<Access>>(
        job.input, job.further, [&](unsigned, const Lanes &input, const Lanes &gradient) {
            FOR_LANES (i) {
                float term = gradient.at[i] * curve.slope(argument(factors, input, i));
                sums[0].at[i] += term;
                sums[1].at[i] += term * (input.at[i] - factors[MEAN].at[i]);
            }
        });
    job.columns.store_sums(sums, partials);
}

struct StoreGradients {
    NormVectors vectors;
    float *bias, *scale;

    __device__ void operator()(int channel, float2 sums) const {
        if (scale)
            scale[channel] = sums.y * channel_norm(&vectors, channel).inverse_deviation;
        bias[channel] = sums.x;
    }
};

// What the mean and the variance take off the gradient is a straight line in the input.
template <typename Access, typename Curve>
COLUMN_KERNEL differentiate(IN_PLACE Job job, Curve curve) {
    enum { TILT = OFFSET + 1, LEVEL };
    await_earlier_kernels();
    ChannelNorm norm = job.single_norm();
    float tilt = 0, level = 0;
    if (int channel = job.columns.single_channel(); job.sums[0] && channel >= 0) {
        float share = -gain_of(norm) / (float)job.columns.pixels;
        tilt = share * job.sums[1][channel] * norm.inverse_deviation;
        level = share * job.sums[0][channel] - tilt * norm.mean;
    }
    Lanes factors[4];
    job.columns.share({gain_of(norm), offset_of(norm), tilt, level}, factors);
    job.columns.walk<Access, false, BACKWARD_PIXELS<Access>>(
        job.input, job.further, [&](unsigned pixel, const Lanes &input, Lanes gradient) {
            FOR_LANES (i)
                gradient.at[i] = fmaf(gradient.at[i] * curve.slope(argument(factors, input, i)),
                                      factors[GAIN].at[i],
                                      fmaf(factors[TILT].at[i], input.at[i], factors[LEVEL].at[i]));
            Access::store(job.output, pixel, job.columns.first_channel(), gradient);
        });
}

// Calls start(access, curve) with the quickest pair that suits the step.
template <typename Access, typename Start>
cudaError_t dispatch_curve(Activation activation, const Job &job, Start start) {
    bool packed = Access::suits(job.input) && view_is_vectorized(&job.further);
    if (packed && slope_of(activation) >= 0)
        return start(Access{}, TwoLines{slope_of(activation)});
    if (packed && activation == ACTIVATION_MISH)
        return start(Access{}, Mish{});
    if (packed && activation == ACTIVATION_SWISH)
        return start(Access{}, Swish{});
    return start(AnyAccess{}, AnyCurve{activation});
}

using Fp16Access = PackedAccess<VALUE_FP16>;
using Bf16Access = PackedAccess<VALUE_BF16>;

template <typename Start>
cudaError_t dispatch(const Step *step, const Job &job, Start start) {
    Activation activation = ((const Normalization *)step->settings)->activation;
    return job.input.type == VALUE_FP16 ? dispatch_curve<Fp16Access>(activation, job, start)
                                        : dispatch_curve<Bf16Access>(activation, job, start);
}

float *vector_output(const Step *step, int index) {
    return index < step->node->output_count ? (float *)step->outputs[index].data : nullptr;
}

} // namespace

size_t moment_bytes(Queue queue, const View *tensor, int slices) {
    return sizeof(float2) * (slices ? slices : Columns(queue, *tensor).slices) * tensor->channels;
}

size_t channel_sums_bytes(Queue queue, const Step *step) {
    return moment_bytes(queue, step->inputs, 0);
}

cudaError_t launch_moments(Queue queue, const View *tensor, void *moments) {
    Columns columns(queue, *tensor);
    auto kernel = Bf16Access::suits(*tensor)   ? sum_moments<Bf16Access>
                  : Fp16Access::suits(*tensor) ? sum_moments<Fp16Access>
                                               : sum_moments<AnyAccess>;
    return launch(queue, kernel, columns.grid(), columns, *tensor, (float2 *)moments);
}

cudaError_t launch_statistics(Queue queue, const Step *step, const void *moments, int slices) {
    const View &input = step->inputs[STATISTICS_INPUT];
    Columns columns(queue, input);
    columns.slices = slices ? slices : columns.slices;
    return launch_finish(queue, columns, moments,
                         StoreStatistics{input, vector_output(step, STATISTICS_MEAN),
                                         vector_output(step, STATISTICS_VARIANCE),
                                         vector_output(step, STATISTICS_ROLLING_MEAN),
                                         vector_output(step, STATISTICS_ROLLING_VARIANCE),
                                         *(const float *)step->settings, slices == 0});
}

cudaError_t launch_normalize(Queue queue, const Step *step) {
    Job job(queue, step);
    job.columns.spread();
    return dispatch(step, job, [&](auto access, auto curve) {
        return launch(queue, normalize<decltype(access), decltype(curve)>, job.columns.grid(), job,
                      curve);
    });
}

cudaError_t launch_normalize_sums(Queue queue, const Step *step, void *workspace) {
    Job job(queue, step);
    cudaError_t status = dispatch(step, job, [&](auto access, auto curve) {
        return launch(queue, sum_gradients<decltype(access), decltype(curve)>, job.columns.grid(),
                      job, curve, (float2 *)workspace);
    });
    StoreGradients store = {job.vectors, vector_output(step, 0), vector_output(step, 1)};
    return status ? status : launch_finish(queue, job.columns, workspace, store);
}

cudaError_t launch_normalize_gradient(Queue queue, const Step *step) {
    Job job(queue, step);
    job.columns.spread();
    return dispatch(step, job, [&](auto access, auto curve) {
        return launch(queue, differentiate<decltype(access), decltype(curve)>, job.columns.grid(),
                      job, curve);
    });
}
