// A convolution as a task for the autotuner: nn's own kernels, then cuDNN's engines.
#include "base/alloc.h"
#include "convolution/kernel.h"
#include "convolution/mma.h"
#include "stopwatch.h"

// The heuristic's first engine is often not the best of its first three.
enum { ENGINES_TO_TIME = 3 };

// cuDNN's bare convolution needs this lead to stay ahead once it is fused with an epilogue.
#define PROMISING_RATIO 0.8

// Timed alone, a kernel finds its code in the cache. In a network of wgmma kernels, `mma` does not.
#define MMA_PENALTY_SECONDS 0.5e-6

static const int kernels_to_time[] = {[TUNING_QUICK] = 6, [TUNING_FULL] = 40};

typedef struct {
    Gpu *gpu;
    ConvolutionKernel *kernel;
    CandidateList list;
    bool has_timed, bare_cudnn_leads;
} Tuner;

static int misalignment(const View *view) {
    return (int)((uintptr_t)view->data % 16);
}

char *kernel_problem(const Gpu *gpu, const ConvolutionKernel *kernel) {
    const Convolution *c = &kernel->convolution;
    const Window *window = &c->window;
    return must_format(
        "%s, %d multiprocessors, features %x; convolution %s %dx%dx%dx%d/%d+%d to %d/%d and %d/%d, "
        "size %d stride %dx%d dilation %d padding %d groups %d, activations %d %d, residual "
        "%d/%d+%d%s",
        gpu->device.description, gpu->capabilities.multiprocessors, gpu->capabilities.features,
        precision_names[kernel->step->node->precision], c->input.batch, c->input.height,
        c->input.width, c->input.channels, c->input.pitch, misalignment(&c->input),
        c->outputs[0].channels, c->outputs[0].pitch, c->outputs[1].channels, c->outputs[1].pitch,
        window->size, window->stride_x, window->stride_y, window->dilation, window->padding,
        window->groups, c->activation, c->final_activation, c->residual.width, c->residual.pitch,
        misalignment(&c->residual), c->outputs[0].type == VALUE_INT8 ? ", to int8" : "");
}

// Compiling a fused plan takes up to a second, and cannot pay unless the bare convolution leads.
static bool use(void *context, int choice, const char *saved, bool *is_ready, Error *error) {
    Tuner *tuner = context;
    const Candidate *candidate = &tuner->list.items[choice];
    *is_ready = false;
    return (candidate->provider == PROVIDER_CUDNN_FUSED && tuner->has_timed &&
            !tuner->bare_cudnn_leads) ||
           kernel_use(tuner->gpu, tuner->kernel, candidate, saved, is_ready, error);
}

static bool time_kernel(void *context, double time_to_beat, double *seconds, Error *error) {
    Tuner *tuner = context;
    tuner->has_timed = true;
    if (tuner->kernel->candidate.provider == PROVIDER_CUDNN) {
        if (!gpu_time(tuner->gpu, kernel_launch_bare, tuner->kernel, time_to_beat, seconds, error))
            return false;
        tuner->bare_cudnn_leads |= *seconds < PROMISING_RATIO * time_to_beat;
        if (*seconds >= time_to_beat)
            return true;
    }
    bool ok = gpu_time(tuner->gpu, kernel_launch, tuner->kernel, time_to_beat, seconds, error);
    if (tuner->kernel->candidate.launch == launch_mma &&
        has_features(&tuner->gpu->capabilities, FEATURE_WGMMA))
        *seconds += MMA_PENALTY_SECONDS;
    return ok;
}

static char *save(void *context) {
    const ConvolutionKernel *kernel = ((const Tuner *)context)->kernel;
    return kernel->plan.plan ? cudnn_plan_save(&kernel->plan) : NULL;
}

// Kernels that share a layout are timed one after another, so the weights are packed once for each.
static int by_layout(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    return a->layout != b->layout ? (int)b->layout - (int)a->layout
                                  : (a->estimate > b->estimate) - (a->estimate < b->estimate);
}

// Loading cuDNN takes longer than most jobs, and it seldom beats the kernels that use wgmma.
static const char *find_library(Gpu *gpu, const Convolution *convolution, const Candidate *best,
                                Tuning tuning) {
    bool has_no_tensor_core_kernel = isinf(best->estimate) || convolution->input.type == VALUE_FP32;
    bool is_worth_loading =
        tuning == TUNING_FULL ||
        (tuning == TUNING_QUICK &&
         (has_no_tensor_core_kernel || !has_features(&gpu->capabilities, FEATURE_WGMMA)));
    if (!is_worth_loading || convolution->outputs[1].data || convolution->stem ||
        has_int8_tensors(convolution))
        return NULL;
    return gpu_cudnn_or_warn(gpu, has_no_tensor_core_kernel);
}

static void add_engines(CandidateList *list, Provider provider) {
    for (int engine = 0; engine < ENGINES_TO_TIME; engine++)
        add_candidate(
            list, (Candidate){.provider = provider, .layout = LAYOUT_BY_FILTER, .variant = engine},
            "cuDNN %d%s", engine, provider == PROVIDER_CUDNN_FUSED ? ", fused" : "");
}

static Choice *list_choices(CandidateList list, int timed_count) {
    static const ChoiceKind kinds[] = {
        [PROVIDER_CUDNN] = CHOICE_LIBRARY, [PROVIDER_CUDNN_FUSED] = CHOICE_COMPILED};
    Choice *choices = NEW_ARRAY(Choice, list.count);
    for (int i = 0; i < list.count; i++) {
        Provider provider = list.items[i].provider;
        ChoiceKind own_kind = i < timed_count ? CHOICE_OWN : CHOICE_UNLIKELY;
        choices[i] =
            (Choice){list.items[i].name, provider == PROVIDER_NN ? own_kind : kinds[provider]};
    }
    return choices;
}

bool kernel_choose(Gpu *gpu, ConvolutionKernel *kernel, const ProgramOptions *options,
                   Error *error) {
    Tuning tuning = options->deterministic ? TUNING_NONE : options->tuning;
    Tuner tuner = {gpu, kernel, .list = list_candidates(&kernel->convolution, &gpu->capabilities)};
    CandidateList *list = &tuner.list;
    const char *library = find_library(gpu, &kernel->convolution, list->items, tuning);
    int timed_count = min_int(list->count, kernels_to_time[tuning]);
    qsort(list->items, (size_t)timed_count, sizeof *list->items, by_layout);
    if (library)
        add_engines(list, PROVIDER_CUDNN);
    if (library)
        add_engines(list, PROVIDER_CUDNN_FUSED);

    char *problem = kernel_problem(gpu, kernel);
    Choice *choices = list_choices(*list, timed_count);
    for (int i = 0; tuning < TUNING_FULL && i < list->count; i++)
        if (choices[i].kind == CHOICE_COMPILED)
            choices[i].kind = CHOICE_FALLBACK; // it may still come from the cache
    TuningTask task = {problem, library, choices,     list->count, gpu_library_penalty(gpu),
                       &tuner,  use,     time_kernel, save};
    bool ok =
        options->deterministic ? autotune_take_first(&task, error) : autotune(&task, tuning, error);
    free(choices);
    free(problem);
    free(list->items);
    return ok;
}
