// oneDNN 2 or 3, for the products that cpu/vector lacks. It is loaded on first use, so that a run
// that does not need it pays nothing.
#pragma once

#include <dnnl.h>

#include "cpu/kernel.h"

// clang-format off
#if DNNL_VERSION_MAJOR >= 3
#define FUNCTIONS_OF_VERSION(X) \
    X(convolution_backward_data_primitive_desc_create) \
    X(convolution_backward_weights_primitive_desc_create) \
    X(convolution_forward_primitive_desc_create) \
    X(memory_desc_create_with_strides) X(memory_desc_create_with_tag) X(memory_desc_destroy)
#else
#define FUNCTIONS_OF_VERSION(X) \
    X(dilated_convolution_backward_data_desc_init) \
    X(dilated_convolution_backward_weights_desc_init) \
    X(dilated_convolution_forward_desc_init) \
    X(memory_desc_init_by_strides) X(memory_desc_init_by_tag) X(primitive_desc_create)
#endif
#define ONEDNN_FUNCTIONS(X) \
    FUNCTIONS_OF_VERSION(X) \
    X(engine_create) X(memory_create) X(memory_desc_equal) X(memory_desc_get_size) \
    X(memory_destroy) X(memory_set_data_handle) X(primitive_attr_create) \
    X(primitive_attr_set_scratchpad_mode) X(primitive_create) X(primitive_desc_destroy) \
    X(primitive_desc_query_md) X(primitive_destroy) X(primitive_execute) \
    X(reorder_primitive_desc_create) X(sgemm) X(stream_create) X(stream_destroy) X(stream_wait)
// clang-format on

typedef struct {
#define DECLARE(name) __typeof__(dnnl_##name) *name;
    ONEDNN_FUNCTIONS(DECLARE)
#undef DECLARE
    dnnl_engine_t engine;
    dnnl_primitive_attr_t own_scratchpad; // for primitives that are given theirs
} OneDnn;

extern OneDnn dnnl; // good once onednn_load has succeeded

// It warns the first time that it fails.
bool onednn_load(void);
bool onednn_check(dnnl_status_t status, Error *error);

// How an fp32 tensor lies in memory.
#if DNNL_VERSION_MAJOR >= 3
typedef dnnl_memory_desc_t Layout;
typedef const_dnnl_memory_desc_t ConstLayout;
#else
typedef dnnl_memory_desc_t *Layout;
typedef const dnnl_memory_desc_t *ConstLayout;
#endif

// With no strides, a primitive chooses the layout. Returns NULL if it fails.
Layout layout_create(int rank, const dnnl_dim_t *sizes, const dnnl_dim_t *strides);
void layout_free(Layout layout);

typedef enum { TO_INPUT, TO_WEIGHTS, FORWARD } Direction;

typedef struct {
    ConstLayout input, weights, output;
    dnnl_dims_t strides, dilations, leading_padding, trailing_padding;
} ConvolutionProblem;

// A backward direction needs the forward one as its hint. Returns NULL if there is no kernel.
dnnl_primitive_desc_t describe_convolution(const ConvolutionProblem *problem, Direction direction,
                                           const_dnnl_primitive_desc_t hint);

bool plan_onednn_convolution(Kernel *kernel);
bool plan_onednn_connected(Kernel *kernel);
