// A convolution's pass as a task for the autotuner.
#include "base/alloc.h"
#include "stopwatch.h"
#include "training/pass.h"

enum { FORWARD_KERNELS_TO_TIME = 16 };

typedef struct {
    Gpu *gpu;
    Pass *pass;
    Methods list;
} Tuner;

static char *describe_problem(const Gpu *gpu, const Pass *pass) {
    const View *x = &pass->tensors.input, *y = &pass->tensors.output;
    const Window *window = &pass->tensors.window;
    return must_format(
        "%s, %d multiprocessors, features %x; %s %s %dx%dx%dx%d/%d+%d to %d/%d+%d, size %d stride "
        "%dx%d dilation %d padding %d groups %d, accumulates %d%s",
        gpu->device.description, gpu->capabilities.multiprocessors, gpu->capabilities.features,
        pass->step->node->op->name, precision_names[pass->step->node->precision], x->batch,
        x->height, x->width, x->channels, x->pitch, (int)((uintptr_t)x->data % 16), y->channels,
        y->pitch, (int)((uintptr_t)y->data % 16), window->size, window->stride_x, window->stride_y,
        window->dilation, window->padding, window->groups, pass->tensors.accumulates,
        pass->gives_moments ? ", moments" : "");
}

static bool use(void *context, int choice, const char *saved, bool *is_ready, Error *error) {
    (void)saved;
    Tuner *tuner = context;
    return pass_use(tuner->gpu, tuner->pass, &tuner->list.items[choice], is_ready, error);
}

static bool time_pass(void *context, double time_to_beat, double *seconds, Error *error) {
    Tuner *tuner = context;
    return gpu_time(tuner->gpu, pass_launch, tuner->pass, time_to_beat, seconds, error);
}

bool choose_method(Gpu *gpu, Pass *pass, Tuning tuning, Error *error) {
    Methods list = list_methods(gpu, pass, FORWARD_KERNELS_TO_TIME);
    Choice *choices = NEW_ARRAY(Choice, list.count);
    for (int i = 0; i < list.count; i++) {
        const Method *method = &list.items[i];
        ChoiceKind kind = method->kind == METHOD_CUDNN ? CHOICE_LIBRARY : CHOICE_OWN;
        choices[i] = (Choice){method->name, method->is_fallback ? CHOICE_FALLBACK : kind};
    }
    char *problem = describe_problem(gpu, pass);
    Tuner tuner = {gpu, pass, list};
    TuningTask task = {problem,
                       gpu_cudnn_or_warn(gpu, true),
                       choices,
                       list.count,
                       gpu_library_penalty(gpu),
                       &tuner,
                       use,
                       time_pass,
                       NULL};
    bool ok =
        pass->deterministic ? autotune_take_first(&task, error) : autotune(&task, tuning, error);
    free(problem);
    free(choices);
    free(list.items);
    return ok;
}
