// Before CUDA 12 nvcc cannot compile wgmma. These offer no kernel, so the portable ones run.
#include "convolution/hopper.h"
#include "training/convolution_kernels.h"

void offer_hopper(CandidateList *list, const Convolution *convolution, const Capabilities *card) {
    (void)list, (void)convolution, (void)card;
}

void offer_hopper_stem_pair(CandidateList *list, const Convolution *convolution,
                            const Capabilities *card) {
    (void)list, (void)convolution, (void)card;
}

GradientKernel hopper_weight_gradient(const ConvolutionTensors *tensors, int multiprocessors) {
    (void)tensors, (void)multiprocessors;
    return (GradientKernel){0};
}
