// A convolution's epilogue as a pass of its own.
#include "convolution/epilogue.cuh"
#include "kernels/activate.cuh"

namespace {

struct Finish {
    View output, residual;
    const float *shift;
    int first_filter;
    Activation activation, final_activation;

    __device__ Lanes operator()(Site site) const {
        Lanes lanes = load_lanes(output, site.pixel, site.channel);
        Lanes added = shift ? load_shift(shift + first_filter + site.channel) : Lanes{};
        FOR_LANES (i)
            lanes.at[i] = activate_once(activation, lanes.at[i] + added.at[i]);
        if (!residual.data)
            return lanes;
        added = load_lanes(residual, residual_pixel(&residual, &output, site.pixel),
                           first_filter + site.channel);
        FOR_LANES (i)
            lanes.at[i] = activate_once(final_activation, lanes.at[i] + added.at[i]);
        return lanes;
    }
};

} // namespace

bool has_fast_activations(Activation activation, Activation final_activation) {
    return activation == ACTIVATION_LINEAR
               ? QuickActivation::exists(final_activation)
               : QuickActivation::exists(activation) && slope_of(final_activation) >= 0;
}

bool has_fast_epilogue(const Convolution *convolution) {
    return has_fast_activations(convolution->activation, convolution->final_activation) &&
           view_is_vectorized(&convolution->residual);
}

cudaError_t launch_slow_epilogue(Queue queue, const Convolution *convolution) {
    int first_filter = 0;
    for (const View &output : convolution->outputs) {
        if (!output.data)
            break;
        Finish finish = {output,       convolution->residual,   convolution->shift,
                         first_filter, convolution->activation, convolution->final_activation};
        if (cudaError_t status = launch_map(queue, output, finish))
            return status;
        first_filter += output.channels;
    }
    return cudaSuccess;
}
