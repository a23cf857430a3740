// cuDNN's plans against the best of nn's own kernels. The cache holds the runner's number and, if
// cuDNN won, its plan.
#include <stdatomic.h>

#include "base/alloc.h"
#include "convolution/kernel.h"
#include "stopwatch.h"

// The heuristic's first choice is often not the best of its first three.
enum { PLANS_TO_TIME = 3 };

// Its kernels do not overlap their neighbours, which a kernel timed alone does not show.
#define WINNING_RATIO 0.97
// The bare convolution needs this lead to stay ahead once it is fused with an epilogue.
#define PROMISING_RATIO 0.8

typedef struct {
    Gpu *gpu;
    ConvolutionKernel *kernel;
    double best, best_bare; // the second is for cuDNN's convolution with no epilogue
    Runner winner;
    CudnnPlan winning_plan;
} Contest;

static bool launch_bare(Gpu *gpu, GpuStream *stream, const void *context, Error *error) {
    (void)gpu;
    const ConvolutionKernel *kernel = context;
    const Convolution *convolution = &kernel->convolution;
    void *operands[] = {convolution->input.data, (void *)convolution->weights,
                        convolution->outputs[0].data};
    return cudnn_plan_run(&kernel->plan, stream, operands, COUNT_OF(operands), error);
}

static bool enter_plan(Contest *contest, Runner runner, CudnnPlan plan, Error *error) {
    ConvolutionKernel *kernel = contest->kernel;
    double bare = 0, seconds = INFINITY;
    if (!kernel_use_plan(contest->gpu, kernel, runner, plan, error) ||
        (runner == RUNS_CUDNN &&
         !gpu_time(contest->gpu, launch_bare, kernel, contest->best, &bare, error)) ||
        (bare < contest->best &&
         !gpu_time(contest->gpu, kernel_launch, kernel, contest->best, &seconds, error)))
        return false;
    if (runner == RUNS_CUDNN)
        contest->best_bare = fmin(contest->best_bare, bare);
    if (seconds < contest->best) {
        cudnn_plan_free(&contest->winning_plan);
        contest->best = seconds;
        contest->winner = runner;
        contest->winning_plan = plan;
        kernel->plan = (CudnnPlan){0};
    }
    return true;
}

// That cuDNN has no plan for a convolution is no error: nn's own kernel runs it.
static bool enter_runner(Contest *contest, Runner runner, Error *error) {
    CudnnPlan plans[PLANS_TO_TIME];
    Error reason;
    int count =
        build_cudnn_plans(contest->gpu, contest->kernel, runner, plans, PLANS_TO_TIME, &reason);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        if (ok)
            ok = enter_plan(contest, runner, plans[i], error);
        else
            cudnn_plan_free(&plans[i]);
    }
    return ok;
}

// Compiling a fused plan takes up to a second, and cannot pay unless the bare convolution leads.
static bool hold_contest(Contest *contest, Tuning tuning, Error *error) {
    if (!gpu_time(contest->gpu, kernel_launch, contest->kernel, INFINITY, &contest->best, error))
        return false;
    double to_beat = PROMISING_RATIO * contest->best;
    contest->best *= WINNING_RATIO;
    return enter_runner(contest, RUNS_CUDNN, error) &&
           (tuning < TUNING_FULL || contest->best_bare >= to_beat ||
            enter_runner(contest, RUNS_CUDNN_FUSED, error));
}

static bool recall_contest(Contest *contest, const char *rivals, Tuning tuning) {
    char *choice = kernel_cached_choice(contest->gpu, contest->kernel, rivals, tuning);
    Runner winner = choice ? (Runner)(*choice - '0') : RUNS_OWN_KERNEL;
    Error ignored;
    cudnnHandle_t handle = winner == RUNS_CUDNN || winner == RUNS_CUDNN_FUSED
                               ? gpu_cudnn(contest->gpu, 0, &ignored)
                               : NULL;
    bool known =
        choice &&
        (winner == RUNS_OWN_KERNEL ||
         (handle && cudnn_plan_load(&contest->winning_plan, handle, choice + 1, &ignored)));
    contest->winner = known ? winner : RUNS_OWN_KERNEL;
    free(choice);
    return known;
}

static void remember_contest(const Contest *contest, const char *rivals, Tuning tuning) {
    char *plan = contest->winner == RUNS_OWN_KERNEL ? must_strdup("")
                                                    : cudnn_plan_save(&contest->winning_plan);
    if (!plan)
        return;
    char *choice = must_format("%d%s", contest->winner, plan);
    kernel_cache_choice(contest->gpu, contest->kernel, rivals, tuning, choice);
    free(choice);
    free(plan);
}

bool has_cudnn(void) {
    static atomic_flag told = ATOMIC_FLAG_INIT;
    Error reason;
    if (load_cudnn(&reason))
        return true;
    if (!atomic_flag_test_and_set(&told))
        note("running without cuDNN, which may be slower: %s", reason.message);
    return false;
}

bool challenge_with_cudnn(Gpu *gpu, ConvolutionKernel *kernel, Tuning tuning, Error *error) {
    if (kernel->convolution.outputs[1].data || kernel->convolution.stem || !has_cudnn())
        return true;
    Candidate own = kernel->candidate;
    Contest contest = {gpu, kernel, .best_bare = INFINITY};
    char *rivals = must_format("%s against cuDNN %zu", own.name, cudnn.GetVersion());
    bool known = recall_contest(&contest, rivals, tuning),
         ok = known || hold_contest(&contest, tuning, error);
    if (ok && !known)
        remember_contest(&contest, rivals, tuning);
    free(rivals);
    if (ok && contest.winner != RUNS_OWN_KERNEL)
        return kernel_use_plan(gpu, kernel, contest.winner, contest.winning_plan, error);
    cudnn_plan_free(&contest.winning_plan);
    return ok && kernel_use_candidate(gpu, kernel, &own, error);
}
