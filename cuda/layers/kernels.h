// The launchers of this folder's kernels. They work in any precision.
#pragma once

#include "graph/graph.h"
#include "queue.h"

// Inputs travel as kernel arguments, so their number has a limit.
enum { MAX_ELEMENT_INPUTS = 18 };

C_LINKAGE cudaError_t launch_attention(Queue queue, const Step *step, bool has_mma);
C_LINKAGE cudaError_t launch_col2im(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_crop(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_depth_maxpool(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_depth_maxpool_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_head_output(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_im2col(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_implicit(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_implicit_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_local_avgpool_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_normalization(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_normalization_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_random_crop(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_random_crop_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_reorg(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_reshape(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_softmax(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_softmax_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_term_gradient(Queue queue, const Step *step);
C_LINKAGE cudaError_t launch_weighted_sum(Queue queue, const Step *step);

// These take sums in two stages and a fixed order, and keep the first stage's in `partial_sums`.
enum { LOSS_PARTIAL_SUMS = 512 };
C_LINKAGE cudaError_t launch_cost_loss(Queue queue, const Step *step, float *partial_sums);
C_LINKAGE cudaError_t launch_region_loss(Queue queue, const Step *step, float *partial_sums);
C_LINKAGE cudaError_t launch_softmax_loss(Queue queue, const Step *step, float *partial_sums);
// It needs one for each channel of each term.
C_LINKAGE cudaError_t launch_shortcut_weight_gradient(Queue queue, const Step *step,
                                                      float *partial_sums);
