#include "model/compile.h"

#include "model/lower.h"
#include "runtime/timing.h"

static bool check_kept_layers(const Network *network, const ProgramOptions *options, Error *error) {
    for (int i = 0; i < options->kept_count; i++)
        if (options->kept_layers[i] < 0 || options->kept_layers[i] >= network->layer_count)
            return FAIL_AS(error, ERROR_USAGE, "--keep %d: %s has layers 0 to %d",
                           options->kept_layers[i], network->cfg->path, network->layer_count - 1);
    return true;
}

Program *program_compile(const Network *network, Device *device, const ProgramOptions *options,
                         Error *error) {
    if (!check_kept_layers(network, options, error))
        return NULL;
    Graph *graph = graph_lower(network, options->batch, options->kept_layers, options->kept_count);
    Program *program = program_build(graph, device, options, error);
    bool measures = program && program->options.tuning != TUNING_NONE &&
                    options->compile.streams == STREAMS_AUTO && !options->debug_sync &&
                    !graph_names_streams(program->graph);
    if (measures && !program_choose_streams(program, error)) {
        program_free(program);
        return NULL;
    }
    return program;
}

Program *program_compile_to_fit(const Network *network, Device *device,
                                const ProgramOptions *options, bool batch_may_shrink,
                                Error *error) {
    for (ProgramOptions attempt = *options;; attempt.batch /= 2) {
        Program *program = program_compile(network, device, &attempt, error);
        if (program && attempt.batch < options->batch)
            note("memory is short; using a batch of %d", attempt.batch);
        if (program || error->kind != ERROR_MEMORY || attempt.batch == 1)
            return program;
        if (!batch_may_shrink) {
            error_append(error, "; try a smaller --batch");
            return NULL;
        }
    }
}
