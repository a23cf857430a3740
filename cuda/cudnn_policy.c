// Whether cuDNN's kernels take part in autotuning, and on what terms.
#include <stdatomic.h>

#include "cudnn/provider.h"

// Its kernels do not overlap their neighbours, which a kernel timed alone does not show.
#define LOST_OVERLAP_SECONDS 2e-6

const char *gpu_cudnn_or_warn(const Gpu *gpu, bool is_needed_for_speed) {
    static atomic_flag noted = ATOMIC_FLAG_INIT, warned = ATOMIC_FLAG_INIT;
    if (gpu->kernels == KERNELS_OWN_PORTABLE)
        return NULL;
    Error reason;
    const char *library = cudnn_load(&reason);
    if (!library && is_needed_for_speed && !atomic_flag_test_and_set(&warned))
        warning("without cuDNN, some convolutions run many times slower: %s", reason.message);
    else if (!library && !is_needed_for_speed && !atomic_flag_test_and_set(&noted))
        note("running without cuDNN, which may be slower: %s", reason.message);
    return library;
}

double gpu_library_penalty(const Gpu *gpu) {
    return has_features(&gpu->capabilities, FEATURE_DEPENDENT_LAUNCH) ? LOST_OVERLAP_SECONDS : 0;
}
