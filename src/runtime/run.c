// The executor: it queues a program's steps on their streams, and replays them from then on.
#include "runtime/program.h"

int program_stream_count(const Program *program) {
    return program->serial ? 1 : program->graph->stream_count;
}

bool program_launch_step(Program *program, int index, int stream, Error *error) {
    Device *device = program->device;
    const Step *step = &program->steps[index];
    if (device->backend->launch(device, stream, step, error) &&
        (!program->options.debug_sync || device->backend->finish(device, stream, error)))
        return true;
    const Origin *origin = step->node->origin;
    error_prepend(error, "%s: layer %d, %s: ", origin->place, origin->index, step->node->op->name);
    return false;
}

// A concatenation has writers on several streams, so the download waits for all of them.
static bool queue_downloads(Program *program, int index, bool *downloading, Error *error) {
    Device *device = program->device;
    const Node *node = &program->graph->nodes[index];
    for (int i = 0; i < node->output_count; i++) {
        int storage = node->outputs[i].storage;
        const Mirror *mirror = &program->mirrors[storage];
        if (program->downloads[storage] < 0)
            continue;
        *downloading = true;
        if (!device_wait_for_stream(device, STREAM_DOWNLOAD, program->serial ? 0 : node->stream,
                                    error) ||
            (program->downloads[storage] == index &&
             !device->backend->copy(device, STREAM_DOWNLOAD, mirror->host, mirror->on_device,
                                    mirror->bytes, error)))
            return false;
    }
    return true;
}

static bool queue_step(Program *program, int index, uint64_t *stamps, Error *error) {
    Device *device = program->device;
    const Backend *backend = device->backend;
    const Node *node = &program->graph->nodes[index];
    int stream = program->serial ? 0 : node->stream;
    for (int i = 0; !program->serial && i < node->wait_count; i++)
        if (!backend->wait(device, stream, program->events[node->waits[i]], error))
            return false;
    uint64_t *span = stamps ? stamps + 2 * (size_t)index : NULL;
    if ((span && !backend->stamp(device, stream, &span[0], error)) ||
        !program_launch_step(program, index, stream, error) ||
        (span && !backend->stamp(device, stream, &span[1], error)))
        return false;
    if (program->serial || !program->is_awaited[index])
        return true;
    program->events[index] = backend->record(device, stream, error);
    return program->events[index] != NULL;
}

bool program_queue_steps(Program *program, uint64_t *stamps, Error *error) {
    Device *device = program->device;
    int streams = program_stream_count(program);
    bool ok = true, downloading = false;
    for (int stream = 1; ok && stream < streams; stream++)
        ok = device_wait_for_stream(device, stream, 0, error);
    for (int i = 0; ok && i < program->graph->node_count; i++)
        ok = queue_step(program, i, stamps, error) &&
             queue_downloads(program, i, &downloading, error);
    for (int stream = 1; ok && stream < streams; stream++)
        ok = device_wait_for_stream(device, 0, stream, error);
    for (int i = 0; i < program->graph->node_count; i++) {
        if (program->events[i])
            device->backend->release_event(device, program->events[i]);
        program->events[i] = NULL;
    }
    return ok && (!downloading || device_wait_for_stream(device, 0, STREAM_DOWNLOAD, error));
}

static bool capture(Program *program, Error *error) {
    Device *device = program->device;
    if (!device->backend->begin_capture(device, error))
        return false;
    Error ignored;
    bool queued = program_queue_steps(program, NULL, error);
    Recording *recording = device->backend->end_capture(device, queued ? error : &ignored);
    if (recording && !queued)
        device->backend->release_recording(device, recording);
    program->recording = queued ? recording : NULL;
    return program->recording != NULL;
}

bool program_run(Program *program, Error *error) {
    Device *device = program->device;
    int storages = program->graph->storage_count;
    for (int i = 0; i < storages; i++)
        if (program->accesses[i] && program_mirror(program, i)->device &&
            !mirror_device(program_mirror(program, i), program->accesses[i], 0, error))
            return false;
    bool replays = device->backend->replay && !program->options.debug_sync;
    if (replays ? (!program->recording && !capture(program, error)) ||
                      !device->backend->replay(device, program->recording, error)
                : !program_queue_steps(program, NULL, error))
        return false;
    for (int i = 0; program->options.kept_count && i < storages; i++)
        if (program->downloads[i] >= 0 && !mirror_assume_download(&program->mirrors[i], error))
            return false;
    return true;
}

bool program_finish(Program *program, Error *error) {
    return program->device->backend->finish(program->device, 0, error);
}
