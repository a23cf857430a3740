#include "cli/paths.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "output/guard.h"

typedef struct {
    TextList inputs;
    GuardedOutput *outputs;
    int output_count;
    bool has_existing_output;
} Paths;

bool out_takes_report(const Command *command, const Arguments *arguments) {
    return arguments->out &&
           (command->out == OUT_REPORT ||
            (command->out == OUT_FOLDER && path_has_extension(arguments->out, "json txt")));
}

// The command and its format decide what the shared --out is.
static PathUse use_of(const Command *command, const Arguments *arguments,
                      const BoundOption *bound) {
    if (bound->settings != arguments || strcmp(bound->option->name, "--out") != 0)
        return bound->option->path;
    bool is_file = command->out == OUT_RESULTS ? arguments->format != FORMAT_YOLO
                                               : out_takes_report(command, arguments);
    return is_file ? PATH_WRITE_REPORT : PATH_WRITE_FOLDER;
}

// An option that writes part of a model is named after its format.
static FileKind kind_written(const Option *option, PathUse use) {
    static const char *const names[FILE_KIND_COUNT] = {[FILE_KIND_CFG] = "--cfg",
                                                       [FILE_KIND_JSON_NETWORK] = "--json",
                                                       [FILE_KIND_ONNX] = "--onnx",
                                                       [FILE_KIND_WEIGHTS] = "--weights",
                                                       [FILE_KIND_NAMES] = "--names"};
    for (FileKind kind = 0; use == PATH_WRITE_MODEL && kind < FILE_KIND_COUNT; kind++)
        if (names[kind] && strcmp(option->name, names[kind]) == 0)
            return kind;
    return use == PATH_WRITE_VIDEO ? FILE_KIND_VIDEO : FILE_KIND_OTHER;
}

static void add_input(Paths *paths, const char *path) {
    if (path)
        APPEND(paths->inputs.items, paths->inputs.count, input_file(path));
}

static void add_path(Paths *paths, const Option *option, PathUse use, const char *path) {
    if (!path)
        return;
    if (use == PATH_READ) {
        add_input(paths, path);
        return;
    }
    paths->has_existing_output |= path_exists(path);
    bool is_standard_output = strcmp(path, "-") == 0 || strcmp(path, STANDARD_OUTPUT_PATH) == 0;
    if (use != PATH_WRITE_FOLDER && !is_standard_output)
        APPEND(paths->outputs, paths->output_count,
               (GuardedOutput){path, option->name, kind_written(option, use)});
}

static void add_option(Paths *paths, const BoundOption *bound, PathUse use) {
    const void *field = (char *)bound->settings + bound->option->offset;
    const TextList *list = field;
    if (bound->option->parse != parse_texts)
        add_path(paths, bound->option, use, *(const char *const *)field);
    else
        for (int i = 0; i < list->count; i++)
            add_path(paths, bound->option, use, list->items[i]);
}

bool run_guarded(const Command *command, const BoundOption *options, int option_count,
                 Arguments *arguments, bool (*run)(const Command *, Arguments *, Error *),
                 Error *error) {
    Paths paths = {0};
    for (int i = 0; i < arguments->operands.count; i++) {
        if (i + 1 == command->written_operand)
            add_path(&paths, &(Option){.name = "--weights"}, PATH_WRITE_MODEL,
                     arguments->operands.items[i]);
        else
            add_input(&paths, arguments->operands.items[i]);
    }
    add_input(&paths, arguments->model.path);
    add_input(&paths, arguments->model.weights);
    for (const BoundOption *bound = options; bound < options + option_count; bound++)
        if (bound->option->path)
            add_option(&paths, bound, use_of(command, arguments, bound));
    GuardPlan plan = {paths.inputs,
                      paths.outputs,
                      paths.output_count,
                      .may_overwrite = arguments->overwrite,
                      .offers_overwrite = command->shared & TAKES_OVERWRITE,
                      .writes_only_new = command->out == OUT_RESULTS && !paths.has_existing_output};
    bool ok = guard_start(&plan, error) && run(command, arguments, error);
    guard_stop();
    free(paths.inputs.items);
    free(paths.outputs);
    return ok;
}
