// A convolution and the 1x1 after it as a task for the autotuner: in one kernel, or apart.
#include "base/alloc.h"
#include "convolution/kernel.h"
#include "stopwatch.h"

static const int kernels_to_time[] = {[TUNING_QUICK] = 3, [TUNING_FULL] = 12};

// With fewer pixels for each multiprocessor, the smaller tiles of two kernels are likely quicker.
enum { PIXELS_TO_PREFER_ONE_KERNEL = 512 };

typedef struct {
    Gpu *gpu;
    ConvolutionKernel *apart[2], *chained[2];
    CandidateList list; // the one that has no `launch` keeps them apart
    ConvolutionKernel **chosen;
} Tuner;

static bool use(void *context, int choice, const char *saved, bool *is_ready, Error *error) {
    (void)saved;
    Tuner *tuner = context;
    const Candidate *candidate = &tuner->list.items[choice];
    tuner->chosen = candidate->launch ? tuner->chained : tuner->apart;
    *is_ready = true;
    return !candidate->launch ||
           (kernel_use(tuner->gpu, tuner->chained[0], candidate, NULL, is_ready, error) &&
            kernel_use(tuner->gpu, tuner->chained[1], &(Candidate){.layout = LAYOUT_CHAINED}, NULL,
                       is_ready, error));
}

static bool launch_both(Gpu *gpu, GpuStream *stream, const void *context, Error *error) {
    const Tuner *tuner = context;
    return kernel_launch(gpu, stream, tuner->chosen[0], error) &&
           kernel_launch(gpu, stream, tuner->chosen[1], error);
}

static bool time_both(void *context, double time_to_beat, double *seconds, Error *error) {
    return gpu_time(((Tuner *)context)->gpu, launch_both, context, time_to_beat, seconds, error);
}

static void create_chained_kernels(Tuner *tuner) {
    for (int i = 0; i < 2; i++) {
        tuner->chained[i] = NEW(ConvolutionKernel);
        tuner->chained[i]->step = tuner->apart[i]->step;
        tuner->chained[i]->convolution = tuner->apart[i]->convolution;
    }
    Convolution *first = &tuner->chained[0]->convolution, *second = &tuner->chained[1]->convolution;
    first->chained = second;
    first->stores_only_chained = tuner->apart[0]->step->node->feeds_only_next;
    second->reversed = first->reversed;
    tuner->chained[1]->runs_in_writer = true;
}

// It comes first, or after the likeliest chained kernel.
static void add_choice_apart(Tuner *tuner) {
    CandidateList *list = &tuner->list;
    size_t pixels = view_pixel_count(tuner->apart[0]->convolution.outputs);
    int place = pixels / tuner->gpu->capabilities.multiprocessors >= PIXELS_TO_PREFER_ONE_KERNEL;
    add_candidate(list, (Candidate){0}, "apart");
    Candidate apart = list->items[list->count - 1];
    memmove(list->items + place + 1, list->items + place, sizeof apart * (list->count - 1 - place));
    list->items[place] = apart;
}

static bool choose(Tuner *tuner, const ProgramOptions *options, Error *error) {
    add_choice_apart(tuner);
    CandidateList list = tuner->list;
    Choice *choices = NEW_ARRAY(Choice, list.count);
    for (int i = 0; i < list.count; i++)
        choices[i] = (Choice){list.items[i].name,
                              i <= kernels_to_time[options->tuning] ? CHOICE_OWN : CHOICE_UNLIKELY};
    char *first = kernel_problem(tuner->gpu, tuner->apart[0]),
         *second = kernel_problem(tuner->gpu, tuner->apart[1]);
    char *problem =
        must_format("%s; %s; %s", first,
                    tuner->chained[0]->convolution.stores_only_chained ? "into" : "and", second);
    TuningTask task = {problem, NULL, choices, list.count, 0, tuner, use, time_both, NULL};
    bool ok = options->deterministic ? autotune_take_first(&task, error)
                                     : autotune(&task, options->tuning, error);
    free(problem);
    free(second);
    free(first);
    free(choices);
    return ok;
}

bool kernel_chain(Gpu *gpu, Step *first, const ProgramOptions *options, Error *error) {
    Tuner tuner = {gpu, .apart = {first[0].kernel, first[1].kernel}};
    if (tuner.apart[0]->convolution.stem || tuner.apart[1]->convolution.stem ||
        first[1].node->stream != first->node->stream || first[1].node->wait_count)
        return true;
    create_chained_kernels(&tuner);
    tuner.list = list_candidates(&tuner.chained[0]->convolution, &gpu->capabilities);
    tuner.chosen = tuner.apart;
    bool ok = tuner.list.count == 0 || choose(&tuner, options, error);
    for (int i = 0; i < 2; i++) {
        first[i].kernel = tuner.chosen[i];
        kernel_free(gpu, (tuner.chosen == tuner.apart ? tuner.chained : tuner.apart)[i]);
    }
    free(tuner.list.items);
    return ok;
}
