#include "cli/workload.h"

// Answers on standard input may be awaited one by one, and a batch costs the same however few
// pictures it holds.
enum { GPU_BATCH = 32, PIPED_BATCH = 8, FRAMES_IN_A_VIDEO = 1000 };

// About ten seconds on a large card. In a shorter job, tuning costs more than it saves.
#define FLOPS_WORTH_TUNING 1e15

ProgramOptions program_options_for(const Arguments *arguments, const Model *model,
                                   InputCount inputs) {
    double frames = inputs.pictures + (double)inputs.videos * FRAMES_IN_A_VIDEO, flops = 0;
    for (int i = 0; i < model->network->layer_count; i++)
        flops += frames * model->network->layers[i].flops;
    // Powers of two, so that few sizes need a place in the plan cache.
    int batch = inputs.open_ended ? PIPED_BATCH : 1;
    while (batch < GPU_BATCH && batch * model->device_count < frames)
        batch *= 2;
    return program_options_from(arguments, model->devices[0]->target.is_gpu ? batch : 1,
                                flops > FLOPS_WORTH_TUNING ? TUNING_QUICK : TUNING_NONE);
}

long frame_total(InputCount inputs) {
    return inputs.videos || inputs.open_ended ? 0 : inputs.pictures;
}
