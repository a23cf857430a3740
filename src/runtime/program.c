// Binding a graph to a device, and reaching its tensors.
#include "runtime/program.h"

#include <string.h>

#include "base/alloc.h"
#include "ops/flops.h"

static MemoryKind arena_memory(int arena) {
    return arena == ARENA_HOST ? MEMORY_PINNED : MEMORY_DEVICE;
}

static bool is_mirrored(const Storage *storage) {
    return storage->kind != STORAGE_TRANSIENT && storage->kind != STORAGE_CONSTANT;
}

static bool is_kept(const Program *program, int storage) {
    const Graph *graph = program->graph;
    for (int i = graph->output_count - program->options.kept_count; i < graph->output_count; i++)
        if (graph->outputs[i].tensor.storage == storage)
            return true;
    return false;
}

// State that a CPU node uses lives on the host, where the GPU reaches it too.
static void survey_nodes(Program *program) {
    Graph *graph = program->graph;
    program->accesses[graph->input.storage] = ACCESS_READ;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        for (int j = 0; j < node->wait_count; j++)
            program->is_awaited[node->waits[j]] = true;
        for (int j = 0; j < node_tensor_count(node); j++) {
            int index = node_tensor(node, j)->storage;
            Storage *storage = &graph->storages[index];
            bool writes = j >= node->input_count;
            if (storage->kind == STORAGE_OUTPUT)
                program->accesses[index] = ACCESS_WRITE;
            else
                program->accesses[index] |= writes ? ACCESS_UPDATE : ACCESS_READ;
            storage->on_host |= storage->kind == STORAGE_STATE && node->on_host;
            if (writes && !storage->on_host && program->device->target.is_gpu &&
                is_kept(program, index))
                program->downloads[index] = i;
        }
    }
}

static bool create_mirror(Program *program, int index, Error *error) {
    const Storage *storage = &program->graph->storages[index];
    Mirror *mirror = &program->mirrors[index];
    *mirror = mirror_create(program->device, storage->on_host ? MIRROR_ON_HOST : MIRROR_TWO_SIDED,
                            storage_bytes(storage));
    if (storage->values || program->downloads[index] >= 0) {
        void *host = mirror_host(mirror, ACCESS_WRITE, error);
        if (!host)
            return false;
        if (storage->values)
            memcpy(host, storage->values, mirror->bytes);
    }
    Access access = storage->kind == STORAGE_STATE ? ACCESS_READ : ACCESS_WRITE;
    return mirror_device(mirror, access, 0, error) != NULL;
}

static bool borrows_arena(const Program *program, int arena) {
    const Program *lender = program->options.lender;
    return lender && lender->graph->arena_bytes[arena] >= program->graph->arena_bytes[arena];
}

// Lowering gives a network's mirrored storages the same numbers at every size.
static bool borrows_mirror(const Program *program, int index) {
    const Program *lender = program->options.lender;
    const Storage *storage = &program->graph->storages[index];
    return lender && is_mirrored(storage) && lender->mirrors[index].bytes >= storage_bytes(storage);
}

Mirror *program_mirror(Program *program, int storage) {
    return &(borrows_mirror(program, storage) ? program->options.lender : program)
                ->mirrors[storage];
}

static bool allocate_storages(Program *program, Error *error) {
    const Graph *graph = program->graph;
    for (int arena = 0; arena < ARENA_COUNT; arena++) {
        if (graph->arena_bytes[arena] == 0)
            continue;
        program->arenas[arena] = borrows_arena(program, arena)
                                     ? program->options.lender->arenas[arena]
                                     : device_allocate(program->device, arena_memory(arena),
                                                       graph->arena_bytes[arena], error);
        if (!program->arenas[arena])
            return false;
    }
    for (int i = 0; i < graph->storage_count; i++)
        if (is_mirrored(&graph->storages[i]) && program->accesses[i] &&
            !borrows_mirror(program, i) && !create_mirror(program, i, error))
            return false;
    return true;
}

static void *storage_address(Program *program, int index) {
    const Storage *storage = &program->graph->storages[index];
    const Mirror *mirror = program_mirror(program, index);
    if (is_mirrored(storage))
        return mirror->one_sided ? mirror->host : mirror->on_device;
    if (storage->kind == STORAGE_CONSTANT)
        return storage->values;
    return (char *)program->arenas[storage->on_host ? ARENA_HOST : ARENA_DEVICE] + storage->offset;
}

static void bind_steps(Program *program) {
    Graph *graph = program->graph;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        View *views = graph_allocate(graph, sizeof(View) * node_tensor_count(node));
        for (int j = 0; j < node_tensor_count(node); j++) {
            Tensor tensor = *node_tensor(node, j);
            views[j] = tensor_view(graph, tensor, storage_address(program, tensor.storage));
        }
        program->steps[i] = (Step){node, node->settings, views, views + node->input_count, NULL};
    }
}

static double untuned_seconds_per_picture(const Graph *graph, const Device *device) {
    double seconds = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool is_fp32 = node->precision == PRECISION_FP32 || node->precision == PRECISION_TF32;
        double speed = is_fp32 ? device->untuned_fp32_flops : device->untuned_flops;
        seconds += speed > 0 ? node_flops(graph, node) / speed : 0;
    }
    return seconds / graph->batch;
}

Program *program_create(Graph *graph, Device *device, const ProgramOptions *options, Error *error) {
    Program *program = NEW(Program);
    *program = (Program){.device = device,
                         .graph = graph,
                         .options = *options,
                         .steps = NEW_ARRAY(Step, graph->node_count),
                         .mirrors = NEW_ARRAY(Mirror, graph->storage_count),
                         .accesses = NEW_ARRAY(Access, graph->storage_count),
                         .downloads = NEW_ARRAY(int, graph->storage_count),
                         .events = NEW_ARRAY(Event *, graph->node_count),
                         .is_awaited = NEW_ARRAY(bool, graph->node_count)};
    if (options->tuning == TUNING_AUTO)
        program->options.tuning =
            tuning_for_job(options->expected_pictures * untuned_seconds_per_picture(graph, device));
    for (int i = 0; i < graph->storage_count; i++)
        program->downloads[i] = -1;
    survey_nodes(program);
    if (allocate_storages(program, error)) {
        bind_steps(program);
        if (!device->backend->prepare || device->backend->prepare(device, program, error))
            return program;
    }
    program_free(program);
    return NULL;
}

Program *program_build(Graph *graph, Device *device, const ProgramOptions *options, Error *error) {
    const char *name = graph->name;
    if (!graph_compile(graph, &device->target, &options->compile, error)) {
        graph_free(graph);
        return NULL;
    }
    size_t tensor_bytes = graph_memory_bytes(graph);
    Program *program = program_create(graph, device, options, error);
    if (!program && error->kind == ERROR_MEMORY)
        error_prepend(error, "%s needs %.0f MiB at batch %d: ", name, mebibytes(tensor_bytes),
                      options->batch);
    return program;
}

void program_free(Program *program) {
    if (!program)
        return;
    Device *device = program->device;
    Error ignored;
    device->backend->finish(device, 0, &ignored);
    if (program->recording)
        device->backend->release_recording(device, program->recording);
    if (device->backend->discard)
        device->backend->discard(device, program);
    for (int i = 0; i < program->graph->storage_count; i++)
        mirror_free(&program->mirrors[i]);
    for (int arena = 0; arena < ARENA_COUNT; arena++)
        if (!borrows_arena(program, arena))
            device_release(device, arena_memory(arena), program->arenas[arena],
                           program->graph->arena_bytes[arena]);
    graph_free(program->graph);
    free(program->steps);
    free(program->mirrors);
    free(program->accesses);
    free(program->downloads);
    free(program->events);
    free(program->is_awaited);
    free(program);
}

bool program_device_view(Program *program, Tensor tensor, Access access, View *view, Error *error) {
    void *data = mirror_device(program_mirror(program, tensor.storage), access, 0, error);
    *view = tensor_view(program->graph, tensor, data);
    return data != NULL;
}

bool program_write(Program *program, Tensor tensor, const float *values, Error *error) {
    Access access = tensor_is_whole(program->graph, tensor) ? ACCESS_WRITE : ACCESS_UPDATE;
    View view = tensor_view(program->graph, tensor,
                            mirror_host(program_mirror(program, tensor.storage), access, error));
    if (!view.data)
        return false;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(&view); pixel++)
        for (int c = 0; c < view.channels; c++)
            value_store(view.data, view.type, pixel * view.pitch + c,
                        values[pixel * view.channels + c]);
    return true;
}

bool program_read(Program *program, Tensor tensor, float *values, Error *error) {
    View view =
        tensor_view(program->graph, tensor,
                    mirror_host(program_mirror(program, tensor.storage), ACCESS_READ, error));
    if (!view.data)
        return false;
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(&view); pixel++)
        for (int c = 0; c < view.channels; c++)
            values[pixel * view.channels + c] =
                value_load(view.data, view.type, pixel * view.pitch + c);
    return true;
}

bool program_uses_fp16(const Program *program) {
    for (int i = 0; i < program->graph->node_count; i++)
        if (program->graph->nodes[i].precision == PRECISION_FP16)
            return true;
    return false;
}

void program_explain_overflow(const Program *program, Error *error) {
    error_set(error, ERROR_GENERAL,
              program_uses_fp16(program)
                  ? "the network overflowed half precision; run it with --precision bf16 or fp32, "
                    "or give the layer that overflows precision=fp32"
                  : "the network's output is not finite; the weights may be damaged or for "
                    "another cfg");
}
