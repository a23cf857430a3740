// A convolution's epilogue as a pass of its own.
#include "convolution/epilogue.cuh"
#include "kernels/activate.cuh"

namespace {

struct Finish {
    View output, residual;
    const float *shift;
    Activation activation, final_activation;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(output, site.pixel, site.channel);
        Lanes added = shift ? load_shift(shift + site.channel) : Lanes{};
        FOR_LANES (i)
            lanes.at[i] = activate_once(activation, lanes.at[i] + added.at[i]);
        if (!residual.data)
            return lanes;
        added = load_lanes(residual, site.pixel, site.channel);
        FOR_LANES (i)
            lanes.at[i] = activate_once(final_activation, lanes.at[i] + added.at[i]);
        return lanes;
    }
};

} // namespace

bool has_fast_epilogue(const Convolution *convolution) {
    Activation activation = convolution->activation;
    bool is_known = slope_of(activation) >= 0 || activation == ACTIVATION_MISH ||
                    activation == ACTIVATION_SWISH || activation == ACTIVATION_LOGISTIC ||
                    activation == ACTIVATION_RELU6;
    return is_known && slope_of(convolution->final_activation) >= 0 &&
           view_is_vectorized(&convolution->residual);
}

cudaError_t launch_slow_epilogue(Queue queue, const Convolution *convolution) {
    const float *shift = convolution->shift;
    for (const View &output : convolution->outputs) {
        if (!output.data)
            break;
        Finish finish = {output, convolution->residual, shift, convolution->activation,
                         convolution->final_activation};
        if (cudaError_t status = launch_map(queue, output, finish))
            return status;
        shift = shift ? shift + output.channels : nullptr;
    }
    return cudaSuccess;
}
