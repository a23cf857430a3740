#include "cpu/device.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/quota.h"
#include "cpu/kernel.h"
#include "ops/flops.h"
#include "runtime/program.h"

enum {
    FLOATS_PER_LINE = 16,
    SMALL_STEP_BYTES = 1 << 19, // plain C does less than this without waking OpenMP's threads
};

typedef struct {
    Device device;
    const VectorSet *vectors;
    Extensions extensions;
} CpuDevice;

// A program's kernels.
typedef struct {
    Kernel *kernels;
    Team team;
    float *memory; // the shared buffer, the kept ones, then the team's scratch
    size_t bytes;
} Plan;

static const VectorSet *vectors_of(const Device *device) {
    return ((const CpuDevice *)device)->vectors;
}

static Extensions extensions_of(const Device *device) {
    return ((const CpuDevice *)device)->extensions;
}

static int team_size(void) {
    return min_int(omp_get_max_threads(), MAX_TEAM);
}

// Returns the number that it replaces.
static int use_openmp_threads(int threads) {
    int previous = omp_get_max_threads();
    omp_set_num_threads(threads);
    return previous;
}

// The order of oneDNN's sums follows the number of its threads.
static bool plan_with_onednn(const Program *program, Kernel *kernel) {
    kernel->call_threads = program->options.deterministic ? 1 : kernel->team->threads;
    int previous = use_openmp_threads(kernel->call_threads);
    bool planned = plan_onednn(kernel);
    use_openmp_threads(previous);
    return planned;
}

static void plan_step(Program *program, Step *step, Kernel *kernel) {
    Plan *plan = program->kernels;
    *kernel = (Kernel){.step = step,
                       .index = (int)(kernel - plan->kernels),
                       .team = &plan->team,
                       .extensions = extensions_of(program->device),
                       .name = "plain C"};
    step->kernel = kernel;
    if (!vectors_of(program->device)->plan(kernel))
        plan->team.borrows_openmp |= plan_with_onednn(program, kernel) ||
                                     node_bytes(program->graph, step->node) >= SMALL_STEP_BYTES;
}

// Only constant weights can be packed once. Other kernels need their buffer just while they run.
static bool keeps_buffer(const Graph *graph, const Kernel *kernel) {
    const Node *node = kernel->step->node;
    for (int i = 0; i < node->input_count; i++)
        if (graph->storages[node->inputs[i].storage].kind == STORAGE_CONSTANT)
            return true;
    return false;
}

static size_t whole_lines(size_t floats) {
    return round_up_size(floats, FLOATS_PER_LINE);
}

// One block for all, since huge pages make its first use much cheaper.
static bool allocate_memory(Device *device, Plan *plan, const Graph *graph, Error *error) {
    Team *team = &plan->team;
    Kernel *end = plan->kernels + graph->node_count;
    size_t kept = 0, shared = 0;
    for (const Kernel *kernel = plan->kernels; kernel < end; kernel++) {
        if (keeps_buffer(graph, kernel))
            kept += whole_lines(kernel->buffer_floats);
        else
            shared = max_size(shared, whole_lines(kernel->buffer_floats));
        team->scratch_floats = max_size(team->scratch_floats, whole_lines(kernel->scratch_floats));
    }
    plan->bytes = sizeof(float) * (shared + kept + team->threads * team->scratch_floats);
    plan->memory = device_allocate(device, MEMORY_DEVICE, plan->bytes, error);
    if (!plan->memory)
        return false;
    float *next = plan->memory + shared;
    for (Kernel *kernel = plan->kernels; kernel < end; kernel++) {
        bool keeps = keeps_buffer(graph, kernel);
        kernel->buffer = keeps ? next : plan->memory;
        next += keeps ? whole_lines(kernel->buffer_floats) : 0;
    }
    team->scratch = next;
    return true;
}

static void warn_of_emulation(const Program *program) {
    if (program->options.compile.precision == PRECISION_INT8 &&
        !extensions_of(program->device).has_vnni &&
        once_set_add(program->graph->messages_given, precision_names[PRECISION_INT8]))
        warning("this CPU has no VNNI, so int8 gives the same results as elsewhere but may be no "
                "faster than fp32");
}

static bool prepare(Device *device, Program *program, Error *error) {
    const Graph *graph = program->graph;
    Plan *plan = program->kernels = NEW(Plan);
    plan->kernels = NEW_ARRAY(Kernel, graph->node_count);
    plan->team.threads = team_size();
    for (int i = 0; i < graph->node_count; i++)
        plan_step(program, &program->steps[i], &plan->kernels[i]);
    warn_of_emulation(program);
    if (!allocate_memory(device, plan, graph, error))
        return false;
    for (Kernel *kernel = plan->kernels; kernel < plan->kernels + graph->node_count; kernel++) {
        if (!keeps_buffer(graph, kernel))
            continue;
        team_run(&plan->team, kernel->pack, kernel);
        kernel->pack.items = 0;
    }
    return true;
}

static void discard(Device *device, Program *program) {
    Plan *plan = program->kernels;
    if (!plan)
        return;
    device_release(device, MEMORY_DEVICE, plan->memory, plan->bytes);
    for (int i = 0; i < program->graph->node_count; i++)
        if (plan->kernels[i].release)
            plan->kernels[i].release(plan->kernels[i].details);
    free(plan->kernels);
    free(plan);
}

static void run_plain(const Kernel *kernel) {
    int previous = use_openmp_threads(kernel->team->borrows_openmp ? kernel->team->threads : 1);
    kernel->step->node->op->run(kernel->step);
    use_openmp_threads(previous);
}

static bool run_call(const Kernel *kernel, Error *error) {
    int previous = use_openmp_threads(kernel->call_threads);
    bool ok = kernel->call(kernel, error);
    use_openmp_threads(previous);
    return ok;
}

static bool launch(Device *device, int stream, const Step *step, Error *error) {
    (void)device, (void)stream;
    const Kernel *kernel = step->kernel;
    if (kernel->call)
        return run_call(kernel, error);
    if (!kernel->compute.run) {
        run_plain(kernel);
        return true;
    }
    team_run(kernel->team, kernel->pack, kernel);
    team_run(kernel->team, kernel->compute, kernel);
    team_run(kernel->team, kernel->merge, kernel);
    return true;
}

static const char *kernel_name(const Step *step) {
    return ((const Kernel *)step->kernel)->name;
}

static bool fit(Device *device, int stream, const Fitting *fitting, Error *error) {
    (void)stream, (void)error;
    Job job = {vectors_of(device)->fit_row, fitting->count * fitting->input.height};
    team_run(&(Team){.threads = team_size()}, job, fitting);
    return true;
}

// Linux grants more than it has, and kills the process that then uses it.
static void *allocate(Device *device, MemoryKind kind, size_t bytes, Error *error) {
    size_t needed = device->allocated_bytes + bytes;
    if (needed <= device->memory_bytes)
        return plain_backend.allocate(device, kind, bytes, error);
    error_set(error, ERROR_MEMORY,
              "out of memory: this takes %.0f MiB or more, and nn may use %.0f", mebibytes(needed),
              mebibytes(device->memory_bytes));
    return NULL;
}

static Backend backend;
static CpuDevice devices[4];
static int device_count;

static void add_device(const VectorSet *vectors, const char *instructions, Extensions extensions) {
    CpuDevice *cpu = &devices[device_count++];
    *cpu = (CpuDevice){
        {.backend = &backend, .target = CPU_TARGET, .name = "cpu"}, vectors, extensions};
    cpu->device.target.rounds_to_bf16 = extensions.has_bf16 || extensions.has_amx;
    cpu->device.memory_bytes = usable_memory();
    snprintf(cpu->device.description, sizeof cpu->device.description, "the CPU, with %s%s%s%s",
             instructions, extensions.has_vnni ? ", VNNI" : "", extensions.has_bf16 ? ", bf16" : "",
             extensions.has_amx ? ", AMX" : "");
}

static void find_devices(void) {
    backend = plain_backend;
    backend.allocate = allocate;
    backend.prepare = prepare;
    backend.discard = discard;
    backend.launch = launch;
    backend.kernel_name = kernel_name;
    backend.fit_pictures = fit;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
        Extensions extensions = extensions_of_avx512();
        if (extensions.has_amx)
            add_device(&vectors_avx512, "AVX-512", extensions);
        extensions.has_amx = false;
        add_device(&vectors_avx512, "AVX-512", extensions);
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        add_device(&vectors_avx2, "AVX2", extensions_of_avx2());
#endif
    add_device(&vectors_baseline, "128-bit vectors", (Extensions){0});
}

Device *cpu_device_ranked(int rank) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_devices);
    return rank < device_count ? &devices[rank].device : NULL;
}

Device *cpu_device(void) {
    return cpu_device_ranked(0);
}
