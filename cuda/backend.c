// The CUDA back end's table: launching steps, and capturing them as a graph.
#include "base/alloc.h"
#include "decode/decode.h"
#include "kernels/kernels.h"
#include "ops.h"

static const GpuOp *const op_lists[] = {basic_ops,    convolution_ops,         layer_ops,
                                        training_ops, trained_convolution_ops, cudnn_ops};

static const GpuOp *find_op(const Node *node) {
    for (int i = 0; !node->on_host && i < COUNT_OF(op_lists); i++)
        for (const GpuOp *entry = op_lists[i]; entry->op; entry++)
            if (entry->op == node->op)
                return entry;
    return NULL;
}

bool gpu_runs(const Graph *graph, const Node *node) {
    const GpuOp *op = find_op(node);
    return op && (!op->runs || op->runs(graph, node));
}

// Kernels number a tensor's vectors in 31 bits, and its pictures in a grid's 16.
static bool check_sizes(const Graph *graph, Error *error) {
    for (const Storage *at = graph->storages; at < graph->storages + graph->storage_count; at++)
        if (graph->batch > UINT16_MAX ||
            (double)at->batch * at->shape.height * at->shape.width * divide_up(at->pitch, 8) >
                INT_MAX / 2)
            return FAIL_AS(error, ERROR_MEMORY,
                           "a tensor is over the limit of 2^33 values or %d pictures", UINT16_MAX);
    return true;
}

static bool prepare_step(Gpu *gpu, Program *program, Step *step, Error *error) {
    const GpuOp *op = find_op(step->node);
    if (!op || !op->staged.launch)
        return !op || !op->prepare || op->prepare(gpu, program, step, error);
    GpuStream *stream = gpu_stream(gpu, 0, error);
    return stream && gpu_reserve_workspace(gpu, step->node->stream,
                                           op->staged.workspace_bytes(stream->queue, step), error);
}

static bool prepare(Device *device, Program *program, Error *error) {
    Gpu *gpu = gpu_of(device);
    if (!check_sizes(program->graph, error))
        return false;
    gpu_use_kernels(gpu, program->options.kernels);
    gpu_count_program(gpu, 1);
    program->kernels = gpu;
    for (Step *step = program->steps; step < program->steps + program->graph->node_count; step++) {
        if (!prepare_step(gpu, program, step, error)) {
            const Origin *origin = step->node->origin;
            error_prepend(error, "%s: layer %d: ", origin->place, origin->index);
            return false;
        }
    }
    return gpu_finish(device, 0, error);
}

static void discard(Device *device, Program *program) {
    if (!program->kernels)
        return;
    for (Step *step = program->steps; step < program->steps + program->graph->node_count; step++) {
        const GpuOp *op = find_op(step->node);
        if (step->kernel && op->discard)
            op->discard(gpu_of(device), step);
    }
    gpu_count_program(gpu_of(device), -1);
}

static void CUDART_CB run_on_host(void *step) {
    ((const Step *)step)->node->op->run(step);
}

static bool launch(Device *device, int stream, const Step *step, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    const GpuOp *op = find_op(step->node);
    if (!entry)
        return false;
    if (!op)
        return CUDA_OK(cudaLaunchHostFunc(entry->queue.stream, run_on_host, (void *)step), error);
    if (op->staged.launch)
        return CUDA_OK(op->staged.launch(entry->queue, step, entry->workspace), error);
    return op->kernel ? CUDA_OK(op->kernel(entry->queue, step), error)
                      : op->launch(gpu_of(device), entry, step, error);
}

static const char *kernel_name(const Step *step) {
    const GpuOp *op = find_op(step->node);
    return !op ? "plain C" : op->kernel_name ? op->kernel_name(step) : "nn";
}

static bool stamp(Device *device, int stream, uint64_t *nanoseconds, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    return entry && CUDA_OK(launch_stamp(entry->queue, nanoseconds), error);
}

// Relaxed, so that streams and events can be created meanwhile, and other threads can allocate.
static bool begin_capture(Device *device, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), 0, error);
    pthread_rwlock_rdlock(&capture_lock);
    if (entry &&
        CUDA_OK(cudaStreamBeginCapture(entry->queue.stream, cudaStreamCaptureModeRelaxed), error))
        return true;
    pthread_rwlock_unlock(&capture_lock);
    return false;
}

static Recording *end_capture(Device *device, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), 0, error);
    cudaGraph_t graph;
    bool is_captured = entry && CUDA_OK(cudaStreamEndCapture(entry->queue.stream, &graph), error);
    pthread_rwlock_unlock(&capture_lock);
    if (!is_captured)
        return NULL;
    cudaGraphExec_t executable;
    bool ok = CUDA_OK(cudaGraphInstantiateWithFlags(&executable, graph, 0), error);
    return CUDA_OK(cudaGraphDestroy(graph), error) && ok ? (Recording *)executable : NULL;
}

static bool replay(Device *device, Recording *recording, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), 0, error);
    return entry &&
           CUDA_OK(cudaGraphLaunch((cudaGraphExec_t)recording, entry->queue.stream), error);
}

static void release_recording(Device *device, Recording *recording) {
    Error ignored; // it fails only after earlier work has
    if (gpu_select(gpu_of(device), &ignored))
        CUDA_OK(cudaGraphExecDestroy((cudaGraphExec_t)recording), &ignored);
}

static bool augment(Device *device, int stream, const Augmentation *augmentation, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    return entry && CUDA_OK(launch_augment(entry->queue, augmentation), error);
}

static bool fit(Device *device, int stream, const Fitting *fitting, Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    return entry && CUDA_OK(launch_fit(entry->queue, fitting), error);
}

static bool run_postprocessing(Device *device, int stream, const Postprocessing *request,
                               Error *error) {
    GpuStream *entry = gpu_stream(gpu_of(device), stream, error);
    return entry && CUDA_OK(launch_postprocess(entry->queue, request), error);
}

const Backend cuda_backend = {
    .allocate = gpu_allocate,
    .release = gpu_release,
    .copy = gpu_copy,
    .record = gpu_record,
    .wait = gpu_wait,
    .release_event = gpu_release_event,
    .finish_event = gpu_finish_event,
    .finish = gpu_finish,
    .stamp = stamp,
    .prepare = prepare,
    .discard = discard,
    .launch = launch,
    .kernel_name = kernel_name,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .replay = replay,
    .release_recording = release_recording,
    .augment_pictures = augment,
    .connect = gpu_connect,
    .fit_pictures = fit,
    .postprocess = run_postprocessing,
    .decoders = &gpu_decoders,
};
