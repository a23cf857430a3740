// The launchers of the kernels that work in any precision, on any card.
#pragma once

#include "graph/graph.h"
#include "image/augment.h"
#include "ops/postprocess.h"
#include "queue.h"

C_LINKAGE cudaError_t launch_activation(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_add(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_avgpool(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_batchnorm(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_bias(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_copy(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_local_avgpool(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_maxpool(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_multiply(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_upsample(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_yolo(Queue queue, const Step *step);

C_LINKAGE cudaError_t launch_augment(Queue queue, const Augmentation *augmentation);
C_LINKAGE cudaError_t launch_fit(Queue queue, const Fitting *fitting);
C_LINKAGE cudaError_t launch_postprocess(Queue queue, const Postprocessing *job);
C_LINKAGE cudaError_t launch_stamp(Queue queue, uint64_t *nanoseconds);

// Fails if the program has no code for the current device.
C_LINKAGE cudaError_t find_code_architecture(int *architecture);
