// [connected] and its two gradients, each as one cuBLAS product.
#include "ops/connected.h"

#include "layers/library_ops.h"

// Without memory of ours, cuBLAS would allocate its own in every run of a captured graph.
enum { CUBLAS_WORKSPACE_BYTES = 4 << 20 };

static cudaDataType cuda_type(ValueType type) {
    return type == VALUE_FP16 ? CUDA_R_16F : type == VALUE_BF16 ? CUDA_R_16BF : CUDA_R_32F;
}

static size_t rounded_bytes(const Step *step) {
    return view_bytes(packed_like(step->inputs[1], step->inputs[0].type, NULL));
}

static bool has_constant_weights(const Program *program, const Step *step) {
    return program->graph->storages[step->node->inputs[1].storage].kind == STORAGE_CONSTANT;
}

static bool upload_weights(Gpu *gpu, Step *step, Error *error) {
    Device *device = &gpu->device;
    View host = step->inputs[CONNECTED_WEIGHTS], uploaded = host;
    step->kernel = device_allocate(device, MEMORY_DEVICE, rounded_bytes(step), error);
    uploaded.data =
        step->kernel ? device_allocate(device, MEMORY_DEVICE, view_bytes(host), error) : NULL;
    if (!uploaded.data)
        return false;
    View rounded = packed_like(host, step->inputs[CONNECTED_INPUT].type, step->kernel);
    bool ok = gpu_copy(device, 0, uploaded.data, host.data, view_bytes(host), error) &&
              queue_conversion(gpu->streams[0].queue, rounded, uploaded, error);
    device_release(device, MEMORY_DEVICE, uploaded.data, view_bytes(host));
    return ok;
}

// Constant weights are rounded once, into step->kernel. Those that learn are rounded in each run,
// into the workspace.
bool connected_prepare(Gpu *gpu, Program *program, Step *step, Error *error) {
    bool constant = has_constant_weights(program, step);
    bool rounds = !constant && step->inputs[1].type != step->inputs[0].type;
    size_t bytes = CUBLAS_WORKSPACE_BYTES + (rounds ? rounded_bytes(step) : 0);
    return gpu_cublas(gpu, 0, error) && gpu_cublas(gpu, step->node->stream, error) &&
           gpu_reserve_workspace(gpu, step->node->stream, bytes, error) &&
           (!constant || upload_weights(gpu, step, error));
}

void connected_discard(Gpu *gpu, Step *step) {
    device_release(&gpu->device, MEMORY_DEVICE, step->kernel, rounded_bytes(step));
}

static int row_pitch(const View *matrix) {
    return matrix->height * matrix->width * matrix->pitch;
}

// Each view is a matrix with a row for each picture or filter. cuBLAS stores by column, so it sees
// them transposed and is given the factors in reverse.
static bool multiply(GpuStream *stream, const Step *step, const View *right, Error *error) {
    const View *left = &step->inputs[0], *product = &step->outputs[0];
    bool transposes_left = step->node->op == &connected_weight_gradient_op;
    bool transposes_right = step->node->op == &connected_op;
    int depth = transposes_left ? left->batch : left->channels;
    cublasComputeType_t arithmetic =
        step->node->precision == PRECISION_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const float one = 1, zero = 0;
    return CUBLAS_OK(
               cublas.SetWorkspace_v2(stream->cublas, stream->workspace, CUBLAS_WORKSPACE_BYTES),
               error) &&
           CUBLAS_OK(cublas.GemmEx(stream->cublas, transposes_right ? CUBLAS_OP_T : CUBLAS_OP_N,
                                   transposes_left ? CUBLAS_OP_T : CUBLAS_OP_N,
                                   picture_size(product), product->batch, depth, &one, right->data,
                                   cuda_type(right->type), row_pitch(right), left->data,
                                   cuda_type(left->type), row_pitch(left), &zero, product->data,
                                   cuda_type(product->type), row_pitch(product), arithmetic,
                                   CUBLAS_GEMM_DEFAULT),
                     error);
}

bool connected_launch(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    (void)gpu;
    ValueType type = step->inputs[0].type;
    View right = step->inputs[1];
    if (step->kernel) {
        right = packed_like(right, type, step->kernel);
    } else if (right.type != type) {
        right = packed_like(right, type, (char *)stream->workspace + CUBLAS_WORKSPACE_BYTES);
        if (!queue_conversion(stream->queue, right, step->inputs[1], error))
            return false;
    }
    return multiply(stream, step, &right, error);
}

const char *connected_kernel_name(const Step *step) {
    (void)step;
    return "cuBLAS";
}
