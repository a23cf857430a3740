#include "model/kept.h"

#include "base/alloc.h"
#include "base/file.h"
#include "model/npy.h"

static bool save_layer(Program *program, const GraphOutput *output, const char *folder,
                       const char *const *stems, int count, Error *error) {
    Shape shape = tensor_shape(program->graph, output->tensor);
    int batch = program->graph->storages[output->tensor.storage].batch;
    float *values = try_alloc(sizeof(float) * shape_size(shape) * batch, error);
    bool ok = values && program_read(program, output->tensor, values, error);
    for (int i = 0; ok && i < count; i++) {
        char *path = must_format("%s/%s.%d.npy", folder, stems[i], output->origin->index);
        ok = make_folders_above(path, error) &&
             npy_write(path, shape, values + shape_size(shape) * (i % batch), error);
        free(path);
    }
    free(values);
    return ok;
}

bool save_kept_layers(Program *program, const char *folder, const char *const *stems, int count,
                      Error *error) {
    const Graph *graph = program->graph;
    for (int i = graph->output_count - program->options.kept_count; i < graph->output_count; i++)
        if (!save_layer(program, &graph->outputs[i], folder, stems, count, error))
            return false;
    return true;
}
