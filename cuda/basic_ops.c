// The ops that are one kernel each.
#include "kernels/kernels.h"
#include "ops.h"
#include "ops/batchnorm.h"
#include "ops/layers.h"
#include "ops/local_avgpool.h"
#include "ops/shortcut.h"
#include "ops/upsample.h"
#include "ops/yolo.h"

const GpuOp basic_ops[] = {
    {.op = &activation_op, .kernel = launch_activation},
    {.op = &add_op, .kernel = launch_add},
    {.op = &avgpool_op, .kernel = launch_avgpool},
    {.op = &batchnorm_op, .kernel = launch_batchnorm},
    {.op = &bias_op, .kernel = launch_bias},
    {.op = &copy_op, .kernel = launch_copy},
    {.op = &local_avgpool_op, .kernel = launch_local_avgpool},
    {.op = &maxpool_op, .kernel = launch_maxpool},
    {.op = &multiply_op, .kernel = launch_multiply},
    {.op = &upsample_op, .kernel = launch_upsample},
    {.op = &yolo_op, .kernel = launch_yolo},
    {0},
};
