// The gradients of a convolution. Operands that the primitive wants in another layout are
// reordered through the kernel's buffer.
#include "base/alloc.h"
#include "cpu/onednn/library.h"
#include "ops/convolutional.h"

enum { INPUT, WEIGHTS, OUTPUT, ROLES, SCRATCHPAD = ROLES, OPERANDS };
enum { WIDEST_VECTOR = 16 };

// By direction and role.
static const int arguments[][OPERANDS] = {
    [TO_INPUT] = {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST, DNNL_ARG_SCRATCHPAD},
    [TO_WEIGHTS] = {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST, DNNL_ARG_SCRATCHPAD}};
static const int written_roles[] = {[TO_INPUT] = INPUT, [TO_WEIGHTS] = WEIGHTS};

typedef struct {
    dnnl_memory_t own;    // the step's tensor
    dnnl_memory_t staged; // in the buffer; NULL if the primitive takes the tensor as it is
    size_t staged_at;
    dnnl_primitive_t reorder;
} Operand;

typedef struct {
    Direction direction;
    dnnl_stream_t stream;
    dnnl_primitive_t primitive;
    Operand operands[OPERANDS];
    size_t buffer_floats;
} Call;

static void free_call(void *details) {
    Call *call = details;
    for (Operand *operand = call->operands; operand < call->operands + OPERANDS; operand++) {
        dnnl.primitive_destroy(operand->reorder);
        dnnl.memory_destroy(operand->own);
        dnnl.memory_destroy(operand->staged);
    }
    dnnl.primitive_destroy(call->primitive);
    dnnl.stream_destroy(call->stream);
    free(call);
}

static dnnl_status_t reorder(const Call *call, int role) {
    const Operand *operand = &call->operands[role];
    bool is_written = role == written_roles[call->direction];
    dnnl_exec_arg_t ends[] = {{is_written ? DNNL_ARG_TO : DNNL_ARG_FROM, operand->own},
                              {is_written ? DNNL_ARG_FROM : DNNL_ARG_TO, operand->staged}};
    return operand->reorder ? dnnl.primitive_execute(operand->reorder, call->stream, 2, ends)
                            : dnnl_success;
}

static bool run_call(const Kernel *kernel, Error *error) {
    const Call *call = kernel->details;
    int written = written_roles[call->direction];
    dnnl_exec_arg_t list[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) {
        const Operand *operand = &call->operands[i];
        list[i] = (dnnl_exec_arg_t){arguments[call->direction][i],
                                    operand->staged ? operand->staged : operand->own};
        if (operand->staged &&
            !onednn_check(
                dnnl.memory_set_data_handle(operand->staged, kernel->buffer + operand->staged_at),
                error))
            return false;
        if (i != written && !onednn_check(reorder(call, i), error))
            return false;
    }
    return onednn_check(dnnl.primitive_execute(call->primitive, call->stream, OPERANDS, list),
                        error) &&
           onednn_check(reorder(call, written), error) &&
           onednn_check(dnnl.stream_wait(call->stream), error);
}

static ConstLayout wanted_layout(const Call *call, const_dnnl_primitive_desc_t description,
                                 int role) {
    return dnnl.primitive_desc_query_md(description, dnnl_query_exec_arg_md,
                                        arguments[call->direction][role]);
}

static bool stage(Call *call, int role, ConstLayout layout) {
    Operand *operand = &call->operands[role];
    operand->staged_at = call->buffer_floats;
    call->buffer_floats += round_up_size(dnnl.memory_desc_get_size(layout), 64) / sizeof(float);
    return !dnnl.memory_create(&operand->staged, layout, dnnl.engine, DNNL_MEMORY_NONE);
}

static bool bind_operand(Call *call, int role, void *data, ConstLayout own, ConstLayout wanted) {
    Operand *operand = &call->operands[role];
    if (dnnl.memory_create(&operand->own, own, dnnl.engine, data))
        return false;
    if (dnnl.memory_desc_equal(own, wanted))
        return true;
    bool is_written = role == written_roles[call->direction];
    dnnl_primitive_desc_t description = NULL;
    bool ok =
        stage(call, role, wanted) &&
        !dnnl.reorder_primitive_desc_create(&description, is_written ? wanted : own, dnnl.engine,
                                            is_written ? own : wanted, dnnl.engine, NULL) &&
        !dnnl.primitive_create(&operand->reorder, description);
    dnnl.primitive_desc_destroy(description);
    return ok;
}

static Layout tensor_layout(const View *view, dnnl_dim_t pitch) {
    dnnl_dims_t sizes = {view->batch, view->channels, view->height, view->width};
    dnnl_dims_t strides = {pitch * view->width * view->height, 1, pitch * view->width, pitch};
    return layout_create(4, sizes, strides);
}

// With one group, oneDNN wants no axis for groups.
static Layout weights_layout(const View *weights, const Window *window, bool is_own) {
    dnnl_dim_t filters = weights->batch / window->groups, channels = weights->channels;
    dnnl_dim_t size = window->size, depth = size * size * channels;
    dnnl_dims_t sizes = {window->groups, filters, channels, size, size};
    dnnl_dims_t strides = {filters * depth, depth, 1, size * channels, channels};
    int first = window->groups == 1;
    return layout_create(5 - first, sizes + first, is_own ? strides + first : NULL);
}

static dnnl_dim_t trailing_padding(const Window *window, int stride, int outputs, int inputs) {
    return window_source(window, outputs - 1, stride, window->size - 1) + 1 - inputs;
}

// Tensors stay NHWC, so only slices and weights need reordering.
static dnnl_primitive_desc_t describe(const View *views, const Window *window,
                                      Direction direction) {
    const View *input = &views[INPUT], *output = &views[OUTPUT];
    Layout layouts[ROLES] = {tensor_layout(input, input->channels),
                             weights_layout(&views[WEIGHTS], window, false),
                             tensor_layout(output, output->channels)};
    int leading = window->padding * window->dilation;
    ConvolutionProblem problem = {
        layouts[INPUT],
        layouts[WEIGHTS],
        layouts[OUTPUT],
        .strides = {window->stride_y, window->stride_x},
        .dilations = {window->dilation - 1, window->dilation - 1},
        .leading_padding = {leading, leading},
        .trailing_padding = {
            trailing_padding(window, window->stride_y, output->height, input->height),
            trailing_padding(window, window->stride_x, output->width, input->width)}};
    dnnl_primitive_desc_t forward = describe_convolution(&problem, FORWARD, NULL);
    dnnl_primitive_desc_t description =
        forward ? describe_convolution(&problem, direction, forward) : NULL;
    dnnl.primitive_desc_destroy(forward);
    for (int role = 0; role < ROLES; role++)
        layout_free(layouts[role]);
    return description;
}

static bool build_call(Call *call, const View *views, const Window *window) {
    dnnl_primitive_desc_t description = describe(views, window, call->direction);
    bool ok = description && !dnnl.primitive_create(&call->primitive, description) &&
              !dnnl.stream_create(&call->stream, dnnl.engine, dnnl_stream_default_flags) &&
              stage(call, SCRATCHPAD, wanted_layout(call, description, SCRATCHPAD));
    for (int role = 0; ok && role < ROLES; role++) {
        const View *view = &views[role];
        Layout own =
            role == WEIGHTS ? weights_layout(view, window, true) : tensor_layout(view, view->pitch);
        ok = own &&
             bind_operand(call, role, view->data, own, wanted_layout(call, description, role));
        layout_free(own);
    }
    dnnl.primitive_desc_destroy(description);
    return ok;
}

// oneDNN gathers the pixels of a strided 1x1 convolution in a workspace that is too small if they
// have fewer channels than a vector holds. It then gives wrong gradients, or corrupts the heap.
static bool overruns_workspace(const Window *window, const View *weights) {
    return window->size == 1 && (window->stride_x > 1 || window->stride_y > 1) &&
           weights->channels < WIDEST_VECTOR;
}

static bool plan_call(Kernel *kernel, Direction direction, View input, View weights, View output) {
    if (overruns_workspace(kernel->step->settings, &weights) || !onednn_load())
        return false;
    Call *call = NEW(Call);
    call->direction = direction;
    if (!build_call(call, (View[]){input, weights, output}, kernel->step->settings)) {
        free_call(call);
        return false;
    }
    kernel->name = "oneDNN";
    kernel->call = run_call;
    kernel->buffer_floats = call->buffer_floats;
    kernel->details = call;
    kernel->release = free_call;
    return true;
}

bool plan_onednn_convolution(Kernel *kernel) {
    const Op *op = kernel->step->node->op;
    const View *inputs = kernel->step->inputs, result = kernel->step->outputs[0];
    if (op == &convolution_input_gradient_op)
        return plan_call(kernel, TO_INPUT, result, inputs[1], inputs[0]);
    return op == &convolution_weight_gradient_op &&
           plan_call(kernel, TO_WEIGHTS, inputs[1], result, inputs[0]);
}
