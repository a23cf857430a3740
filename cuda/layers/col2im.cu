// The second half of a transposed convolution.
#include "kernels/lanes.cuh"
#include "layers/kernels.h"
#include "ops/deconvolutional.h"

namespace {

struct AddShares {
    View input;
    Col2im window;
    int channels;

    __device__ View tap_view(int tap) const {
        View view = input;
        view.data = (char *)input.data + (size_t)tap * channels * value_size(input.type);
        view.channels = channels;
        return view;
    }

    __device__ Lanes operator()(Site site) const {
        Contributors rows = col2im_contributors(&window, site.y, input.height);
        Contributors columns = col2im_contributors(&window, site.x, input.width);
        Lanes sum = {};
#pragma unroll 1
        for (int row = rows.first; row <= rows.last; row++) {
#pragma unroll 1
            for (int column = columns.first; column <= columns.last; column++) {
                Lanes share =
                    load_lanes(tap_view(col2im_tap(&window, site.y, site.x, row, column)),
                               view_pixel_index(&input, site.picture, row, column), site.channel);
                FOR_LANES (i)
                    sum.at[i] += share.at[i];
            }
        }
        return sum;
    }
};

} // namespace

cudaError_t launch_col2im(Queue queue, const Step *step) {
    const View &output = step->outputs[0];
    return launch_map(queue, output,
                      AddShares{step->inputs[0], *(const Col2im *)step->settings, output.channels});
}
