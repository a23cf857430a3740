// [softmax]. A block takes one group of one picture.
#include "layers/operands.cuh"
#include "ops/softmax.h"

namespace {

struct Row {
    SoftmaxSettings settings;
    View shape;

    __device__ int length() const {
        return picture_size(&shape) / settings.groups;
    }

    __device__ Element operator[](int index) const {
        return softmax_element(&settings, &shape, (int)blockIdx.x, index);
    }
};

__global__ void softmax(Row row, View input, View output) {
    await_earlier_kernels();
    float largest = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < row.length(); i += BLOCK_THREADS)
        largest = fmaxf(largest, element_value(&input, row[i]));
    largest = reduce_block(largest, [](float a, float b) { return fmaxf(a, b); });
    auto share = [&](int i) {
        return expf((element_value(&input, row[i]) - largest) / row.settings.temperature);
    };
    for (int i = threadIdx.x; i < row.length(); i += BLOCK_THREADS)
        sum += share(i);
    sum = sum_block(sum);
    for (int i = threadIdx.x; i < row.length(); i += BLOCK_THREADS)
        store_element(output, row[i], share(i) / sum);
}

__global__ void softmax_gradient(Row row, View gradient, View probabilities, View output) {
    await_earlier_kernels();
    float mean = 0;
    for (int i = threadIdx.x; i < row.length(); i += BLOCK_THREADS)
        mean += element_value(&gradient, row[i]) * element_value(&probabilities, row[i]);
    mean = sum_block(mean);
    for (int i = threadIdx.x; i < row.length(); i += BLOCK_THREADS)
        store_element(output, row[i],
                      element_value(&probabilities, row[i]) *
                          (element_value(&gradient, row[i]) - mean) / row.settings.temperature);
}

template <typename Kernel, typename... Views>
cudaError_t launch_rows(Queue queue, Kernel kernel, const Step *step, Views... inputs) {
    Row row = {*(const SoftmaxSettings *)step->settings, step->outputs[0]};
    Grid grid = {(unsigned)(row.shape.batch * row.settings.groups), BLOCK_THREADS};
    return launch(queue, kernel, grid, row, inputs..., step->outputs[0]);
}

} // namespace

cudaError_t launch_softmax(Queue queue, const Step *step) {
    return launch_rows(queue, softmax, step, step->inputs[0]);
}

cudaError_t launch_softmax_gradient(Queue queue, const Step *step) {
    return launch_rows(queue, softmax_gradient, step, step->inputs[0], step->inputs[1]);
}
