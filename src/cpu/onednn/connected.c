// [connected] as a matrix product.
#include "ops/connected.h"

#include "cpu/onednn/library.h"

static bool run_connected(const Kernel *kernel, Error *error) {
    const View *input = &kernel->step->inputs[CONNECTED_INPUT], *output = kernel->step->outputs;
    return onednn_check(dnnl.sgemm('N', 'T', output->batch, output->channels, input->channels, 1,
                                   input->data, input->pitch,
                                   kernel->step->inputs[CONNECTED_WEIGHTS].data, input->channels, 0,
                                   output->data, output->pitch),
                        error);
}

bool plan_onednn_connected(Kernel *kernel) {
    if (kernel->step->node->op != &connected_op || !onednn_load())
        return false;
    kernel->name = "oneDNN";
    kernel->call = run_connected;
    return true;
}
