#include "load/workload.h"

// Answers on standard input may be awaited one by one, and a batch costs the same however few
// pictures it holds.
enum { GPU_BATCH = 32, PIPED_BATCH = 8 };
// A guess at how many will come, for deciding whether to tune.
enum { PIPED_FRAMES = 1000 };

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
    options.expected_pictures =
        fmax(workload.frames, workload.is_open_ended ? PIPED_FRAMES : 0) / model->device_count;
    return options;
}
