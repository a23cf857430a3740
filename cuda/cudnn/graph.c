#include "cudnn/graph.h"

#include <string.h>

#include "base/alloc.h"

enum { RANK = 4, FIRST_VIRTUAL_ID = 100, MOST_ALIGNMENT = 16 };

// Engines without tensor cores come late in the heuristic's order.
enum { ENGINES_TO_SIFT = 32, FP32_ENGINES_TO_SIFT = 96 };

static Descriptor create(CudnnGraph *graph, cudnnBackendDescriptorType_t type) {
    Descriptor descriptor = NULL;
    graph->failed =
        graph->failed || !CUDNN_OK(cudnn.BackendCreateDescriptor(type, &descriptor), graph->error);
    if (!graph->failed)
        APPEND(graph->owned, graph->owned_count, descriptor);
    return descriptor;
}

static void set(CudnnGraph *graph, Descriptor descriptor, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    graph->failed =
        graph->failed ||
        !CUDNN_OK(cudnn.BackendSetAttribute(descriptor, name, type, count, values), graph->error);
}

static void set_integers(CudnnGraph *graph, Descriptor descriptor, cudnnBackendAttributeName_t name,
                         int count, const int64_t *values) {
    set(graph, descriptor, name, CUDNN_TYPE_INT64, count, values);
}

static void set_part(CudnnGraph *graph, Descriptor descriptor, cudnnBackendAttributeName_t name,
                     Descriptor part) {
    set(graph, descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

static void set_type(CudnnGraph *graph, Descriptor descriptor, cudnnBackendAttributeName_t name,
                     ValueType type) {
    static const cudnnDataType_t types[] = {[VALUE_FP32] = CUDNN_DATA_FLOAT,
                                            [VALUE_FP16] = CUDNN_DATA_HALF,
                                            [VALUE_BF16] = CUDNN_DATA_BFLOAT16};
    set(graph, descriptor, name, CUDNN_TYPE_DATA_TYPE, 1, &types[type]);
}

static Descriptor finalize(CudnnGraph *graph, Descriptor descriptor) {
    graph->failed = graph->failed || !CUDNN_OK(cudnn.BackendFinalize(descriptor), graph->error);
    return descriptor;
}

void cudnn_graph_free(CudnnGraph *graph) {
    while (graph->owned_count > 0)
        cudnn.BackendDestroyDescriptor(graph->owned[--graph->owned_count]);
    free(graph->owned);
    graph->owned = NULL;
}

static Descriptor describe_tensor(CudnnGraph *graph, const View *view, int64_t id,
                                  bool is_virtual) {
    int64_t pitch = view->pitch, row = pitch * view->width, alignment = MOST_ALIGNMENT;
    while ((uintptr_t)view->data % alignment)
        alignment /= 2;
    Descriptor tensor = create(graph, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set_type(graph, tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, view->type);
    set_integers(graph, tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, RANK,
                 (int64_t[]){view->batch, view->channels, view->height, view->width});
    set_integers(graph, tensor, CUDNN_ATTR_TENSOR_STRIDES, RANK,
                 (int64_t[]){row * view->height, 1, row, pitch});
    set_integers(graph, tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, 1, &id);
    set_integers(graph, tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1, &alignment);
    set(graph, tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual);
    return finalize(graph, tensor);
}

Descriptor cudnn_operand(CudnnGraph *graph, const View *view) {
    return describe_tensor(graph, view, ++graph->operand_count, false);
}

Descriptor cudnn_virtual(CudnnGraph *graph, const View *view) {
    View packed = {NULL,        VALUE_FP32,     view->batch,   view->height,
                   view->width, view->channels, view->channels};
    return describe_tensor(graph, &packed, FIRST_VIRTUAL_ID + graph->virtual_count++, true);
}

// With dilation Darknet's output is not the size that equal paddings give, so the far side's is
// worked out from it.
static int64_t far_padding(const Window *window, int input_extent, int output_extent, int stride) {
    int near = window->padding * window->dilation,
        reach = (window->size - 1) * window->dilation + 1;
    if (window_positions(input_extent + 2 * near, reach, stride) == output_extent)
        return near;
    return (output_extent - 1) * stride + reach - near - input_extent;
}

static Descriptor describe_window(CudnnGraph *graph, const CudnnConvolution *convolution) {
    const Window *window = &convolution->window;
    const View *input = &convolution->input, *output = &convolution->output;
    int64_t near = (int64_t)window->padding * window->dilation;
    Descriptor descriptor = create(graph, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set_type(graph, descriptor, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, VALUE_FP32);
    set(graph, descriptor, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
        &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
    set_integers(graph, descriptor, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 1, &(int64_t){2});
    set_integers(graph, descriptor, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 2,
                 (int64_t[]){near, near});
    set_integers(graph, descriptor, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 2,
                 (int64_t[]){far_padding(window, input->height, output->height, window->stride_y),
                             far_padding(window, input->width, output->width, window->stride_x)});
    set_integers(graph, descriptor, CUDNN_ATTR_CONVOLUTION_DILATIONS, 2,
                 (int64_t[]){window->dilation, window->dilation});
    set_integers(graph, descriptor, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 2,
                 (int64_t[]){window->stride_y, window->stride_x});
    return finalize(graph, descriptor);
}

void cudnn_convolve(CudnnGraph *graph, const CudnnConvolution *convolution, Descriptor x,
                    Descriptor w, Descriptor y) {
#define ATTRIBUTE(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
#define PASS(pass, operation, x, w, y)                                                             \
    {                                                                                              \
        CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR, ATTRIBUTE(pass##_##x),       \
            ATTRIBUTE(pass##_##w), ATTRIBUTE(pass##_##y), ATTRIBUTE(pass##_CONV_DESC),             \
            ATTRIBUTE(pass##_ALPHA), ATTRIBUTE(pass##_BETA)                                        \
    }
    static const struct {
        cudnnBackendDescriptorType_t type;
        cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
    } passes[] = {
        [PASS_FORWARD] = PASS(FORWARD, FORWARD, X, W, Y),
        [PASS_INPUT_GRADIENT] = PASS(BWD_DATA, BACKWARD_DATA, DX, W, DY),
        [PASS_WEIGHT_GRADIENT] = PASS(BWD_FILTER, BACKWARD_FILTER, X, DW, DY),
    };
    __auto_type names = &passes[convolution->pass];
    Descriptor window = describe_window(graph, convolution), operation = create(graph, names->type);
    set_part(graph, operation, names->x, x);
    set_part(graph, operation, names->w, w);
    set_part(graph, operation, names->y, y);
    set_part(graph, operation, names->window, window);
    set(graph, operation, names->alpha, CUDNN_TYPE_FLOAT, 1, &(float){1});
    set(graph, operation, names->beta, CUDNN_TYPE_FLOAT, 1, &(float){convolution->accumulates});
    graph->operations[graph->operation_count++] = finalize(graph, operation);
}

void cudnn_pointwise(CudnnGraph *graph, cudnnPointwiseMode_t mode, float slope, Descriptor x,
                     Descriptor b, Descriptor y) {
    Descriptor function = create(graph, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    set(graph, function, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode);
    set_type(graph, function, CUDNN_ATTR_POINTWISE_MATH_PREC, VALUE_FP32);
    if (mode == CUDNN_POINTWISE_RELU_FWD)
        set(graph, function, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, CUDNN_TYPE_DOUBLE, 1,
            &(double){slope});
    Descriptor operation = create(graph, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    set_part(graph, operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
             finalize(graph, function));
    set_part(graph, operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x);
    if (b)
        set_part(graph, operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b);
    set_part(graph, operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    graph->operations[graph->operation_count++] = finalize(graph, operation);
}

static int get(CudnnGraph *graph, Descriptor descriptor, cudnnBackendAttributeName_t name,
               cudnnBackendAttributeType_t type, int most, void *values) {
    int64_t count = 0;
    graph->failed = graph->failed || !CUDNN_OK(cudnn.BackendGetAttribute(descriptor, name, type,
                                                                         most, &count, values),
                                               graph->error);
    return graph->failed ? 0 : min_int((int)count, most);
}

static bool obeys(CudnnGraph *graph, Descriptor configuration,
                  const CudnnConvolution *convolution) {
    Descriptor engine = create(graph, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    get(graph, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
        &engine);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int count = get(graph, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                    COUNT_OF(notes), notes);
    for (int i = 0; i < count; i++)
        if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !convolution->tensor_cores) ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC && convolution->deterministic))
            return false;
    return !graph->failed;
}

// Appends to the `count` engines that are known, and returns how many there are then.
static int add_engines(CudnnGraph *graph, Descriptor operations, cudnnBackendHeurMode_t mode,
                       const CudnnConvolution *convolution, Descriptor *engines, int count,
                       int most) {
    Descriptor heuristic = create(graph, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR),
               offered[FP32_ENGINES_TO_SIFT];
    int wanted = convolution->tensor_cores ? ENGINES_TO_SIFT : FP32_ENGINES_TO_SIFT;
    set_part(graph, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations);
    set(graph, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    for (int i = 0; i < wanted; i++)
        offered[i] = create(graph, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int offered_count = get(graph, finalize(graph, heuristic), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                            CUDNN_TYPE_BACKEND_DESCRIPTOR, wanted, offered);
    for (int i = 0; i < offered_count && count < most; i++)
        if (obeys(graph, offered[i], convolution))
            engines[count++] = offered[i];
    return count;
}

// For fp32 the usual heuristic may offer only engines that round to tf32.
int cudnn_graph_engines(CudnnGraph *graph, cudnnHandle_t handle,
                        const CudnnConvolution *convolution, Descriptor *engines, int most) {
    Descriptor operations = create(graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    set(graph, operations, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
        graph->operation_count, graph->operations);
    set(graph, operations, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
    finalize(graph, operations);
    int count = add_engines(graph, operations, CUDNN_HEUR_MODE_A, convolution, engines, 0, most);
    if (count < most && !convolution->tensor_cores)
        count = add_engines(graph, operations, CUDNN_HEUR_MODE_FALLBACK, convolution, engines,
                            count, most);
    if (count == 0 && !graph->failed)
        error_set(graph->error, ERROR_GENERAL, "cuDNN has no engine for this convolution");
    return count;
}

// The plan's descriptor outlives `parts`, which has it as its one part.
static bool finish_plan(CudnnPlan *plan, CudnnGraph *parts, Descriptor descriptor,
                        cudnnHandle_t handle) {
    int64_t bytes = 0;
    set(parts, descriptor, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle);
    get(parts, finalize(parts, descriptor), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
        CUDNN_TYPE_INT64, 1, &bytes);
    *plan = (CudnnPlan){parts->failed ? NULL : parts->owned[--parts->owned_count], (size_t)bytes};
    cudnn_graph_free(parts);
    return plan->plan != NULL;
}

bool cudnn_plan_of_engine(CudnnPlan *plan, cudnnHandle_t handle, Descriptor engine, Error *error) {
    CudnnGraph parts = {.error = error};
    Descriptor descriptor = create(&parts, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    set_part(&parts, descriptor, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine);
    return finish_plan(plan, &parts, descriptor, handle);
}

bool cudnn_plan_load(CudnnPlan *plan, Gpu *gpu, const char *saved, Error *error) {
    cudnnHandle_t handle = cudnn_handle(gpu, 0, error);
    if (!handle)
        return false;
    CudnnGraph parts = {.error = error};
    Descriptor descriptor = create(&parts, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    set(&parts, descriptor, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
        (int64_t)strlen(saved) + 1, saved);
    return finish_plan(plan, &parts, descriptor, handle);
}

char *cudnn_plan_save(const CudnnPlan *plan) {
    int64_t size = 0;
    cudnnBackendAttributeName_t name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    if (cudnn.BackendGetAttribute(plan->plan, name, CUDNN_TYPE_CHAR, 0, &size, NULL) !=
        CUDNN_STATUS_SUCCESS)
        return NULL;
    char *saved = NEW_ARRAY(char, size + 1);
    if (cudnn.BackendGetAttribute(plan->plan, name, CUDNN_TYPE_CHAR, size, &size, saved) ==
        CUDNN_STATUS_SUCCESS)
        return saved;
    free(saved);
    return NULL;
}

void cudnn_plan_free(CudnnPlan *plan) {
    if (plan->plan)
        cudnn.BackendDestroyDescriptor(plan->plan);
    *plan = (CudnnPlan){0};
}

bool cudnn_plan_run(const CudnnPlan *plan, const GpuStream *stream, void *const *operands,
                    int count, Error *error) {
    static const int64_t ids[MAX_CUDNN_OPERANDS] = {1, 2, 3, 4, 5, 6};
    CudnnGraph parts = {.error = error};
    Descriptor pack = create(&parts, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    set(&parts, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, operands);
    set_integers(&parts, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, count, ids);
    set(&parts, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
        &stream->workspace);
    finalize(&parts, pack);
    bool ok =
        !parts.failed && CUDNN_OK(cudnn.BackendExecute(stream->cudnn, plan->plan, pack), error);
    cudnn_graph_free(&parts);
    return ok;
}
