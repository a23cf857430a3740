// A window's gradient goes to the first of its largest cells.
#include "ops/maxpool.h"
#include "training/columns.cuh"
#include "training/kernels.h"

namespace {

// The usual pool: windows of 2x2 that cover the input once.
bool halves(const Step *step) {
    const View &gradient = step->inputs[0], &input = step->inputs[1];
    const auto &window = *(const PoolWindow *)step->settings;
    return window.size == 2 && window.stride_x == 2 && window.stride_y == 2 && window.offset == 0 &&
           input.width == 2 * gradient.width && input.height == 2 * gradient.height &&
           input.type != VALUE_FP32 && view_is_vectorized(&input) && view_is_vectorized(&gradient);
}

template <typename Access>
__global__ void unpool_halved(View gradient, View input, View output, Sites sites) {
    await_earlier_kernels();
    if (thread_index() >= sites.count)
        return;
    Site site = sites[thread_index()];
    auto pixel_of = [&](int cell) {
        return view_pixel_index(&input, site.picture, 2 * site.y + cell / 2, 2 * site.x + cell % 2);
    };
    Lanes unclaimed = Access::unpack(Access::load(gradient, site.pixel, site.channel));
    Lanes cells[4], largest;
#pragma unroll
    for (int cell = 0; cell < 4; cell++) {
        cells[cell] = Access::unpack(Access::load(input, pixel_of(cell), site.channel));
        FOR_LANES (i)
            largest.at[i] = cell ? fmaxf(largest.at[i], cells[cell].at[i]) : cells[cell].at[i];
    }
#pragma unroll
    for (int cell = 0; cell < 4; cell++) {
        Lanes claimed;
        FOR_LANES (i) {
            bool wins = cells[cell].at[i] == largest.at[i];
            claimed.at[i] = wins ? unclaimed.at[i] : 0;
            unclaimed.at[i] = wins ? 0 : unclaimed.at[i];
        }
        Access::store(output, pixel_of(cell), site.channel, claimed);
    }
}

// Any other window is pooled along its rows and then down its column of their largest values, and
// the gradient goes back the same way. So the work grows with its side, and not with its area.
struct Axis {
    bool is_vertical;
    int size, stride, offset;

    __device__ int position(Site site) const {
        return is_vertical ? site.y : site.x;
    }
    __device__ int extent(const View &view) const {
        return is_vertical ? view.height : view.width;
    }
    __device__ Lanes load(const View &view, Site site, int at) const {
        return load_lanes(view,
                          view_pixel_index(&view, site.picture, is_vertical ? at : site.y,
                                           is_vertical ? site.x : at),
                          site.channel);
    }
};

// Gives the position of each window's winner, and its value too if `largest` has data.
struct FindWinners {
    View input, largest;
    Axis axis;

    __device__ Lanes operator()(Site site) const {
        int start = axis.position(site) * axis.stride - axis.offset, first = max(start, 0);
        Lanes best = axis.load(input, site, first), winners;
        FOR_LANES (i)
            winners.at[i] = (float)first;
        for (int at = first + 1; at < min(start + axis.size, axis.extent(input)); at++) {
            Lanes values = axis.load(input, site, at);
            FOR_LANES (i) {
                winners.at[i] = values.at[i] > best.at[i] ? (float)at : winners.at[i];
                best.at[i] = fmaxf(best.at[i], values.at[i]);
            }
        }
        if (largest.data)
            store_lanes(largest, site.pixel, site.channel, best);
        return winners;
    }
};

struct CollectWinnings {
    View gradient, winners;
    Axis axis;

    __device__ Lanes operator()(Site site) const {
        int own = axis.position(site), reach = own + axis.offset;
        int first = divide_up(max(reach - axis.size + 1, 0), axis.stride);
        Lanes sum = {};
        for (int at = first; at <= min(reach / axis.stride, axis.extent(gradient) - 1); at++) {
            Lanes winner = axis.load(winners, site, at), prize = axis.load(gradient, site, at);
            FOR_LANES (i)
                sum.at[i] += winner.at[i] == (float)own ? prize.at[i] : 0;
        }
        return sum;
    }
};

// The tensors between the passes. `rows` holds the rows' largest values, and later their gradient.
struct Stages {
    View rows, row_winners, column_winners;
    size_t bytes = 0;

    Stages(const Step *step, void *workspace) {
        View gradient = step->inputs[0], pooled_rows = gradient;
        pooled_rows.height = step->inputs[1].height;
        // fp16 holds whole numbers up to 2048.
        ValueType positions =
            max_int(step->inputs[1].width, pooled_rows.height) <= 2048 ? VALUE_FP16 : VALUE_FP32;
        rows = take(workspace, pooled_rows, gradient.type);
        row_winners = take(workspace, pooled_rows, positions);
        column_winners = take(workspace, gradient, positions);
    }

    View take(void *workspace, View view, ValueType type) {
        view.data = (void *)((uintptr_t)workspace + bytes);
        view.type = type;
        view.pitch = round_up(view.channels, LANES);
        bytes += round_up_size(view_pixel_count(&view) * view.pitch * value_size(type), 256);
        return view;
    }
};

} // namespace

size_t maxpool_gradient_bytes(Queue, const Step *step) {
    return halves(step) ? 0 : Stages(step, nullptr).bytes;
}

cudaError_t launch_maxpool_gradient(Queue queue, const Step *step, void *workspace) {
    const View &gradient = step->inputs[0], &input = step->inputs[1], &output = step->outputs[0];
    if (halves(step)) {
        Sites sites(gradient);
        auto kernel = input.type == VALUE_FP16 ? unpool_halved<PackedAccess<VALUE_FP16>>
                                               : unpool_halved<PackedAccess<VALUE_BF16>>;
        return launch(queue, kernel, grid_for(sites.count), gradient, input, output, sites);
    }
    const auto &window = *(const PoolWindow *)step->settings;
    Axis across = {false, window.size, window.stride_x, window.offset},
         down = {true, window.size, window.stride_y, window.offset};
    Stages stages(step, workspace);
    cudaError_t status =
        launch_map(queue, stages.row_winners, FindWinners{input, stages.rows, across});
    if (!status)
        status = launch_map(queue, stages.column_winners, FindWinners{stages.rows, {}, down});
    if (!status)
        status =
            launch_map(queue, stages.rows, CollectWinnings{gradient, stages.column_winners, down});
    return status ? status
                  : launch_map(queue, output,
                               CollectWinnings{stages.rows, stages.row_winners, across});
}
