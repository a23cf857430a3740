#include "stopwatch.h"

// A short kernel is timed within a captured graph, or the host's launching would set the pace.
#define SHORT_SECONDS 40e-6
#define SAMPLE_SECONDS 200e-6
#define LAUNCH_SECONDS 15e-6
#define HOPELESS_RATIO 1.3
enum { MOST_REPEATS = 12, SAMPLES = 3 };

typedef struct {
    Gpu *gpu;
    GpuStream *stream;
    Launcher launch;
    const void *context;
    int repeats;
    Recording *recording;
    cudaEvent_t start, end;
} Stopwatch;

static bool launch_repeatedly(const Stopwatch *watch, Error *error) {
    for (int i = 0; i < watch->repeats; i++)
        if (!watch->launch(watch->gpu, watch->stream, watch->context, error))
            return false;
    return true;
}

static bool capture(Stopwatch *watch, Error *error) {
    Device *device = &watch->gpu->device;
    if (!cuda_backend.begin_capture(device, error))
        return false;
    Error ignored;
    bool ok = launch_repeatedly(watch, error);
    watch->recording = cuda_backend.end_capture(device, ok ? error : &ignored);
    return ok && watch->recording;
}

static bool queue_sample(const Stopwatch *watch, Error *error) {
    return watch->recording ? cuda_backend.replay(&watch->gpu->device, watch->recording, error)
                            : launch_repeatedly(watch, error);
}

static bool take_sample(const Stopwatch *watch, double *seconds, Error *error) {
    cudaStream_t stream = watch->stream->queue.stream;
    float milliseconds = 0;
    bool ok = CUDA_OK(cudaEventRecord(watch->start, stream), error) && queue_sample(watch, error) &&
              CUDA_OK(cudaEventRecord(watch->end, stream), error) &&
              CUDA_OK(cudaEventSynchronize(watch->end), error) &&
              CUDA_OK(cudaEventElapsedTime(&milliseconds, watch->start, watch->end), error);
    *seconds = 1e-3 * milliseconds / watch->repeats;
    return ok;
}

static bool measure(Stopwatch *watch, double time_to_beat, double *seconds, Error *error) {
    // The first launch also loads the kernel.
    if (!launch_repeatedly(watch, error) || !take_sample(watch, seconds, error))
        return false;
    if (*seconds > HOPELESS_RATIO * time_to_beat + LAUNCH_SECONDS)
        return true;
    bool is_short = *seconds < SHORT_SECONDS;
    watch->repeats = is_short ? MOST_REPEATS : 1 + (int)(SAMPLE_SECONDS / *seconds);
    if ((is_short && !capture(watch, error)) || !queue_sample(watch, error))
        return false;
    *seconds = INFINITY;
    for (int i = 0; i < SAMPLES; i++) {
        double sample;
        if (!take_sample(watch, &sample, error))
            return false;
        *seconds = fmin(*seconds, sample);
    }
    return true;
}

bool gpu_time(Gpu *gpu, Launcher launch, const void *context, double time_to_beat, double *seconds,
              Error *error) {
    Stopwatch watch = {gpu, gpu_stream(gpu, 0, error), launch, context, .repeats = 1};
    bool ok = watch.stream && CUDA_OK(cudaEventCreate(&watch.start), error) &&
              CUDA_OK(cudaEventCreate(&watch.end), error) &&
              measure(&watch, time_to_beat, seconds, error);
    if (watch.recording)
        cuda_backend.release_recording(&gpu->device, watch.recording);
    return (!watch.start || CUDA_OK(cudaEventDestroy(watch.start), error)) &&
           (!watch.end || CUDA_OK(cudaEventDestroy(watch.end), error)) && ok;
}
