// A convolution's entries in the plan cache.
#include "base/alloc.h"
#include "convolution/kernel.h"
#include "runtime/plan_cache.h"

static int misalignment(const View *view) {
    return (int)((uintptr_t)view->data % 16);
}

static char *cache_key(const Gpu *gpu, const ConvolutionKernel *kernel, const char *rivals,
                       Tuning tuning) {
    const Convolution *c = &kernel->convolution;
    const Window *window = &c->window;
    return must_format(
        "%s, %d multiprocessors; %s, effort %d; convolution %s %dx%dx%dx%d/%d+%d to %d/%d and "
        "%d/%d, "
        "size %d stride %dx%d dilation %d padding %d groups %d, activations %d %d, residual /%d+%d",
        gpu->device.description, gpu->properties.multiProcessorCount, rivals, tuning,
        precision_names[kernel->step->node->precision], c->input.batch, c->input.height,
        c->input.width, c->input.channels, c->input.pitch, misalignment(&c->input),
        c->outputs[0].channels, c->outputs[0].pitch, c->outputs[1].channels, c->outputs[1].pitch,
        window->size, window->stride_x, window->stride_y, window->dilation, window->padding,
        window->groups, c->activation, c->final_activation, c->residual.pitch,
        misalignment(&c->residual));
}

char *kernel_cached_choice(const Gpu *gpu, const ConvolutionKernel *kernel, const char *rivals,
                           Tuning tuning) {
    char *choice = NULL;
    for (int effort = TUNING_FULL; !choice && effort >= max_int((int)tuning, TUNING_QUICK);
         effort--) {
        char *key = cache_key(gpu, kernel, rivals, (Tuning)effort);
        choice = plan_cache_read(key);
        free(key);
    }
    return choice;
}

void kernel_cache_choice(const Gpu *gpu, const ConvolutionKernel *kernel, const char *rivals,
                         Tuning tuning, const char *choice) {
    char *key = cache_key(gpu, kernel, rivals, tuning);
    plan_cache_write(key, choice);
    free(key);
}
