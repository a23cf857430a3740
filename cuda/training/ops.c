// The ops of training that need no choice of kernel.
#include "ops.h"

#include "graph/tape.h"
#include "kernels/kernels.h"
#include "ops/attention.h"
#include "ops/collective.h"
#include "ops/detect_loss.h"
#include "ops/dropout.h"
#include "ops/layers.h"
#include "ops/loss_scale.h"
#include "ops/maxpool.h"
#include "ops/normalize.h"
#include "ops/update.h"
#include "ops/yolo_loss.h"
#include "training/kernels.h"

const GpuOp training_ops[] = {
    {.op = &activation_gradient_op, .kernel = launch_activation_gradient},
    {.op = &adjust_loss_scale_op, .kernel = launch_adjust_loss_scale},
    {.op = &all_reduce_op, .launch = gpu_all_reduce},
    {.op = &attention_gradient_op, .staged = {launch_attention_gradient, attention_gradient_bytes}},
    {.op = &avgpool_gradient_op, .kernel = launch_avgpool_gradient},
    {.op = &blend_op, .kernel = launch_blend},
    {.op = &detect_loss_op, .staged = {launch_detect_loss, detect_loss_bytes}},
    {.op = &dropblock_op, .kernel = launch_dropblock},
    {.op = &dropout_op, .kernel = launch_dropout},
    {.op = &factor_gradient_op, .kernel = launch_factor_gradient},
    {.op = &gradient_sum_op, .kernel = launch_add},
    {.op = &maxpool_gradient_op, .staged = {launch_maxpool_gradient, maxpool_gradient_bytes}},
    {.op = &normalize_op, .kernel = launch_normalize},
    {.op = &normalize_gradient_op, .kernel = launch_normalize_gradient},
    {.op = &normalize_sums_op, .staged = {launch_normalize_sums, channel_sums_bytes}},
    {.op = &scale_delta_op, .kernel = launch_scale_delta},
    {.op = &scale_fp32_delta_op, .kernel = launch_scale_delta},
    {.op = &unscale_gradients_op, .kernel = launch_unscale_gradients},
    {.op = &update_op, .kernel = launch_update},
    {.op = &yolo_loss_op, .staged = {launch_yolo_loss, yolo_loss_bytes}},
    {.op = &zero_op, .kernel = launch_zero},
    {0},
};
