#include "cli/workload.h"

// Answers on standard input may be awaited one by one, and a batch costs the same however few
// pictures it holds.
enum { GPU_BATCH = 32, PIPED_BATCH = 8, FRAMES_IN_A_VIDEO = 1000 };

// In a shorter job, tuning costs more than it saves.
#define SECONDS_WORTH_TUNING 3
// Untuned, fp32 does without tensor cores.
#define UNTUNED_FP32_FLOPS 3e12

static Tuning tuning_for(const Device *device, Precision precision, double flops) {
    bool is_fp32 =
        precision == PRECISION_FP32 || precision == PRECISION_TF32 || !device->target.has_fp16;
    double speed = is_fp32 ? UNTUNED_FP32_FLOPS : device->untuned_flops;
    return flops > SECONDS_WORTH_TUNING * speed ? TUNING_QUICK : TUNING_NONE;
}

ProgramOptions program_options_for(const Arguments *arguments, const Model *model,
                                   InputCount inputs) {
    double frames = inputs.pictures + (double)inputs.videos * FRAMES_IN_A_VIDEO;
    double flops = frames * network_flops(model->network);
    // Powers of two, so that few sizes need a place in the plan cache.
    int batch = inputs.open_ended ? PIPED_BATCH : 1;
    while (batch < GPU_BATCH && batch * model->device_count < frames)
        batch *= 2;
    return program_options_from(arguments, model->devices[0]->target.is_gpu ? batch : 1,
                                tuning_for(model->devices[0], arguments->precision, flops));
}

long frame_total(InputCount inputs) {
    return inputs.videos || inputs.open_ended ? 0 : inputs.pictures;
}
