// The ops that are defined value by value: a thread calls the function that plain C does.
#include "layers/operands.cuh"
#include "ops/connected.h"
#include "ops/crop.h"
#include "ops/deconvolutional.h"
#include "ops/implicit.h"
#include "ops/local_avgpool.h"
#include "ops/lrn.h"
#include "ops/region.h"
#include "ops/reorg.h"
#include "ops/shortcut.h"

namespace {

template <typename Settings, ElementFunction FUNCTION>
__global__ void map_elements(IN_PLACE Operands<Settings> step) {
    await_earlier_kernels();
    if (thread_index() >= element_count(step.output))
        return;
    Element at = numbered_element(step.output, thread_index());
    store_element(step.output, at, FUNCTION(&step.settings, step.inputs, &step.output, at));
}

} // namespace

#define ELEMENT_KERNEL(name, Settings, function)                                                   \
    cudaError_t name(Queue queue, const Step *step) {                                              \
        return launch(queue, map_elements<Settings, function>,                                     \
                      grid_for(element_count(step->outputs[0])), Operands<Settings>(step));        \
    }

ELEMENT_KERNEL(launch_crop, CropSettings, cropped_value)
ELEMENT_KERNEL(launch_depth_maxpool, NoSettings, depth_maximum)
ELEMENT_KERNEL(launch_depth_maxpool_gradient, NoSettings, depth_maximum_gradient)
ELEMENT_KERNEL(launch_head_output, Head, head_output)
ELEMENT_KERNEL(launch_im2col, Col2im, im2col_value)
ELEMENT_KERNEL(launch_implicit, NoSettings, implicit_value)
ELEMENT_KERNEL(launch_implicit_gradient, NoSettings, implicit_gradient)
ELEMENT_KERNEL(launch_local_avgpool_gradient, PoolWindow, window_mean_gradient)
ELEMENT_KERNEL(launch_normalization, LrnSettings, lrn_value)
ELEMENT_KERNEL(launch_normalization_gradient, LrnSettings, lrn_gradient)
ELEMENT_KERNEL(launch_random_crop, CropSettings, randomly_cropped_value)
ELEMENT_KERNEL(launch_random_crop_gradient, CropSettings, random_crop_gradient)
ELEMENT_KERNEL(launch_reorg, ReorgSettings, reorganized_value)
ELEMENT_KERNEL(launch_reshape, NoSettings, reshaped_value)
ELEMENT_KERNEL(launch_term_gradient, ShortcutTerm, term_gradient)
ELEMENT_KERNEL(launch_weighted_sum, ShortcutSettings, weighted_sum_value)
