#include "cli/reading.h"

FrameOptions frame_options_for(const Arguments *arguments, const Model *model) {
    return (FrameOptions){.channels = model->network->input.channels,
                          .threads = arguments->threads,
                          .device = model->device_count == 1 ? model->devices[0] : NULL,
                          .decoder = arguments->decoder,
                          .every = arguments->every};
}

// An option that only a GPU heeds asks for one.
double frames_to_weigh(const Arguments *arguments, InputCount inputs) {
    bool asks_for_gpu =
        arguments->decoder == DECODER_GPU ||
        (arguments->precision != PRECISION_AUTO && arguments->precision != PRECISION_FP32 &&
         arguments->precision != PRECISION_INT8);
    return asks_for_gpu || inputs.videos || inputs.open_ended ? 0 : max_int(inputs.pictures, 1);
}
