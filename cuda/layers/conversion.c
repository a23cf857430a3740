// Tensors in the form that a library takes.
#include "kernels/kernels.h"
#include "layers/library_ops.h"

bool queue_conversion(Queue queue, View to, View from, Error *error) {
    Step copy = {.inputs = &from, .outputs = &to};
    return CUDA_OK(launch_copy(queue, &copy), error);
}

View packed_like(View view, ValueType type, void *data) {
    view.data = data;
    view.type = type;
    view.pitch = view.channels;
    return view;
}

size_t view_bytes(View view) {
    return view_pixel_count(&view) * view.pitch * value_size(view.type);
}
