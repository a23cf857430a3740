#include "cpu/onednn/library.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/library.h"

#define SYMBOL(name) {"dnnl_" #name, &dnnl.name},

OneDnn dnnl;
static bool is_loaded;

#define LIBRARY "libdnnl.so." NUMBER_TEXT(DNNL_VERSION_MAJOR)

// Debian 13 has the minor version in the name, as in libdnnl.so.3.6, and no libdnnl.so.3.
static bool load_symbols(Error *error) {
    static const Symbol symbols[] = {ONEDNN_FUNCTIONS(SYMBOL)};
    Error other;
    return load_library(LIBRARY, symbols, COUNT_OF(symbols), error) ||
           load_library(LIBRARY "." NUMBER_TEXT(DNNL_VERSION_MINOR), symbols, COUNT_OF(symbols),
                        &other);
}

static void load(void) {
    Error error;
    is_loaded = load_symbols(&error) &&
                onednn_check(dnnl.engine_create(&dnnl.engine, dnnl_cpu, 0), &error) &&
                onednn_check(dnnl.primitive_attr_create(&dnnl.own_scratchpad), &error) &&
                onednn_check(dnnl.primitive_attr_set_scratchpad_mode(dnnl.own_scratchpad,
                                                                     dnnl_scratchpad_mode_user),
                             &error);
    if (!is_loaded)
        warning("some layers are slow without oneDNN: %s", error.message);
}

bool onednn_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded;
}

bool onednn_check(dnnl_status_t status, Error *error) {
    if (status == dnnl_out_of_memory)
        return FAIL_AS(error, ERROR_MEMORY, "oneDNN ran out of memory");
    return status == dnnl_success || FAIL(error, "oneDNN failed with status %d", status);
}

bool plan_onednn(Kernel *kernel) {
    return plan_onednn_convolution(kernel) || plan_onednn_connected(kernel);
}

#define GEOMETRY(problem)                                                                          \
    (problem)->strides, (problem)->dilations, (problem)->leading_padding,                          \
        (problem)->trailing_padding

#if DNNL_VERSION_MAJOR >= 3

Layout layout_create(int rank, const dnnl_dim_t *sizes, const dnnl_dim_t *strides) {
    Layout layout;
    dnnl_status_t status =
        strides
            ? dnnl.memory_desc_create_with_strides(&layout, rank, sizes, dnnl_f32, strides)
            : dnnl.memory_desc_create_with_tag(&layout, rank, sizes, dnnl_f32, dnnl_format_tag_any);
    return status == dnnl_success ? layout : NULL;
}

void layout_free(Layout layout) {
    dnnl.memory_desc_destroy(layout);
}

dnnl_primitive_desc_t describe_convolution(const ConvolutionProblem *problem, Direction direction,
                                           const_dnnl_primitive_desc_t hint) {
    dnnl_primitive_desc_t description;
    dnnl_status_t status;
    if (direction == FORWARD)
        status = dnnl.convolution_forward_primitive_desc_create(
            &description, dnnl.engine, dnnl_forward_training, dnnl_convolution_direct,
            problem->input, problem->weights, NULL, problem->output, GEOMETRY(problem),
            dnnl.own_scratchpad);
    else if (direction == TO_INPUT)
        status = dnnl.convolution_backward_data_primitive_desc_create(
            &description, dnnl.engine, dnnl_convolution_direct, problem->input, problem->weights,
            problem->output, GEOMETRY(problem), hint, dnnl.own_scratchpad);
    else
        status = dnnl.convolution_backward_weights_primitive_desc_create(
            &description, dnnl.engine, dnnl_convolution_direct, problem->input, problem->weights,
            NULL, problem->output, GEOMETRY(problem), hint, dnnl.own_scratchpad);
    return status == dnnl_success ? description : NULL;
}

#else

Layout layout_create(int rank, const dnnl_dim_t *sizes, const dnnl_dim_t *strides) {
    Layout layout = NEW(dnnl_memory_desc_t);
    dnnl_status_t status =
        strides ? dnnl.memory_desc_init_by_strides(layout, rank, sizes, dnnl_f32, strides)
                : dnnl.memory_desc_init_by_tag(layout, rank, sizes, dnnl_f32, dnnl_format_tag_any);
    if (status == dnnl_success)
        return layout;
    free(layout);
    return NULL;
}

void layout_free(Layout layout) {
    free(layout);
}

static dnnl_status_t state_problem(const ConvolutionProblem *problem, Direction direction,
                                   dnnl_convolution_desc_t *statement) {
    if (direction == FORWARD)
        return dnnl.dilated_convolution_forward_desc_init(
            statement, dnnl_forward_training, dnnl_convolution_direct, problem->input,
            problem->weights, NULL, problem->output, GEOMETRY(problem));
    if (direction == TO_INPUT)
        return dnnl.dilated_convolution_backward_data_desc_init(statement, dnnl_convolution_direct,
                                                                problem->input, problem->weights,
                                                                problem->output, GEOMETRY(problem));
    return dnnl.dilated_convolution_backward_weights_desc_init(
        statement, dnnl_convolution_direct, problem->input, problem->weights, NULL, problem->output,
        GEOMETRY(problem));
}

dnnl_primitive_desc_t describe_convolution(const ConvolutionProblem *problem, Direction direction,
                                           const_dnnl_primitive_desc_t hint) {
    dnnl_convolution_desc_t statement;
    dnnl_primitive_desc_t description;
    if (state_problem(problem, direction, &statement) ||
        dnnl.primitive_desc_create(&description, &statement, dnnl.own_scratchpad, dnnl.engine,
                                   hint))
        return NULL;
    return description;
}

#endif
