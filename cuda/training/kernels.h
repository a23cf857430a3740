// The launchers of training's kernels, apart from those of convolutions. Every sum is taken in a
// fixed order, so a run repeats bit for bit.
#pragma once

#include "graph/graph.h"
#include "queue.h"

C_LINKAGE cudaError_t launch_activation_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_avgpool_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_blend(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_dropblock(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_dropout(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_factor_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_normalize(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_normalize_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_scale_delta(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_unscale_gradients(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_adjust_loss_scale(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_update(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_zero(Queue queue, const Step *step);

// Batch statistics come from moments: sums for each slice of the pixels. `slices` is how many a
// convolution left, or 0 for those of launch_moments.
C_LINKAGE size_t moment_bytes(Queue queue, const View *tensor, int slices);
C_LINKAGE cudaError_t launch_moments(Queue queue, const View *tensor, void *moments);
C_LINKAGE cudaError_t launch_statistics(Queue queue, const Step *step, const void *moments,
                                        int slices);

C_LINKAGE size_t channel_sums_bytes(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_normalize_sums(Queue queue, const Step *step, void *workspace);

C_LINKAGE size_t attention_gradient_bytes(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_attention_gradient(Queue queue, const Step *step, void *workspace);

C_LINKAGE size_t detect_loss_bytes(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_detect_loss(Queue queue, const Step *step, void *workspace);

C_LINKAGE size_t maxpool_gradient_bytes(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_maxpool_gradient(Queue queue, const Step *step, void *workspace);

C_LINKAGE size_t yolo_loss_bytes(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_yolo_loss(Queue queue, const Step *step, void *workspace);
