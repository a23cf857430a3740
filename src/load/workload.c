#include "load/workload.h"

// Answers on standard input may be awaited one by one, and a batch costs the same however few
// pictures it holds.
enum { GPU_BATCH = 32, PIPED_BATCH = 8 };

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

// Powers of two, so that few sizes need a place in the plan cache.
static int batch_for(const Model *model, Workload workload) {
    if (!model->devices[0]->target.is_gpu)
        return 1;
    int batch = workload.is_open_ended ? PIPED_BATCH : 1;
    while (batch < GPU_BATCH && batch * model->device_count < workload.frames)
        batch *= 2;
    return batch;
}

ProgramOptions program_options_for_workload(ProgramOptions options, const Model *model,
                                            Workload workload) {
    if (options.batch == 0)
        options.batch = batch_for(model, workload);
    options.tuning = tuning_for(model->devices[0], options.compile.precision,
                                workload.frames * network_flops(model->network));
    return options;
}
