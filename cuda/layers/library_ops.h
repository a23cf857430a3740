// The layers that run on cuBLAS: the parts of their entries in the table of GPU ops.
#pragma once

#include "ops.h"

bool connected_prepare(Gpu *gpu, Program *program, Step *step, Error *error);
void connected_discard(Gpu *gpu, Step *step);
bool connected_launch(Gpu *gpu, GpuStream *stream, const Step *step, Error *error);
const char *connected_kernel_name(const Step *step);

// Copies between two views of one shape, of any types.
bool queue_conversion(Queue queue, View to, View from, Error *error);
// A view of the same shape, with no padding.
View packed_like(View view, ValueType type, void *data);
size_t view_bytes(View view);
