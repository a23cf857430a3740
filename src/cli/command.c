#include "cli/command.h"

#include <omp.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/quota.h"
#include "image/decode.h"
#include "image/video.h"
#include "output/output_paths.h"

// One use of a command: its options, bound to the structs that they fill.
typedef struct {
    const Command *command;
    Arguments arguments;
    void *own;
    BoundOption *options;
    int option_count;

    // --format offers only what the command writes.
    Option format_option;
    const char *format_choices[FORMAT_COUNT + 1];
    Format formats[FORMAT_COUNT];
    int format_choice;
} Invocation;

static void bind(Invocation *call, const Option *option, void *settings) {
    APPEND(call->options, call->option_count, (BoundOption){option, settings});
}

static void bind_format(Invocation *call) {
    int count = 0;
    for (Format format = FORMAT_TEXT; format < FORMAT_COUNT; format++) {
        if (format == FORMAT_TEXT || call->command->formats & FORMAT_BIT(format)) {
            call->formats[count] = format;
            call->format_choices[count++] = format_names[format];
        }
    }
    call->format_option =
        (Option)OPTION("--format", "FORMAT", parse_choice, Invocation, format_choice,
                       .fallback = "text", .choices = call->format_choices, .help = "Output");
    bind(call, &call->format_option, call);
}

static void bind_options(Invocation *call) {
    const Command *command = call->command;
    if (command->formats)
        bind_format(call);
    for (const Option *option = command->options; option && option->name; option++)
        bind(call, option, call->own);
    for (int i = 0; shared_options[i].name; i++)
        if (command->shared & 1U << i)
            bind(call, &shared_options[i], &call->arguments);
}

static bool asks_for_help(char *const *words) {
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return true;
    return false;
}

static void print_help(const Invocation *call) {
    const Command *command = call->command;
    printf("Usage: nn %s %s%s[OPTION...]\n\n%s.\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    if (command->details)
        printf("\n%s", command->details);
    puts("\nOptions:");
    for (int i = 0; i < call->option_count; i++)
        option_print_help(call->options[i].option, stdout);
    printf("\nExamples:\n%s", command->examples);
}

static bool check_arguments(const Command *command, const Arguments *arguments, Error *error) {
    const TextList *operands = &arguments->operands;
    if (operands->count < command->least_operands)
        return FAIL_AS(error, ERROR_USAGE, "too few arguments; write nn %s %s", command->name,
                       command->operands);
    if (operands->count > command->most_operands)
        return FAIL_AS(error, ERROR_USAGE, "%s: one argument too many; write nn %s %s",
                       operands->items[command->most_operands], command->name, command->operands);
    if (!arguments->keep.count != !arguments->keep_dir)
        return FAIL_AS(error, ERROR_USAGE, "--keep and --keep-dir go together");
    return true;
}

static bool out_takes_report(OutKind kind, const char *out) {
    return out &&
           (kind == OUT_REPORT || (kind == OUT_FOLDER && path_has_extension(out, "json txt")));
}

static const char *path_of(const BoundOption *bound) {
    return *(const char **)((char *)bound->settings + bound->option->offset);
}

// The command and its format decide what --out is.
static PathUse use_of(const Invocation *call, const BoundOption *bound) {
    const Arguments *arguments = &call->arguments;
    if (strcmp(bound->option->name, "--out") != 0 || bound->settings != arguments)
        return bound->option->path;
    bool is_file = call->command->out == OUT_RESULTS
                       ? arguments->format != FORMAT_YOLO
                       : out_takes_report(call->command->out, arguments->out);
    return is_file ? PATH_WRITE_REPORT : PATH_WRITE_FOLDER;
}

static bool check_results_name(const Arguments *arguments, Error *error) {
    const char *out = arguments->out;
    if (path_has_extension(out, PICTURE_EXTENSIONS " " VIDEO_EXTENSIONS))
        return FAIL_AS(
            error, ERROR_USAGE,
            "--out %s: results are text; for pictures and video use nn detect --draw DIR", out);
    if (arguments->format == FORMAT_TEXT && path_has_extension(out, "json jsonl csv"))
        warning("%s gets plain text; choose another --format", out);
    return true;
}

static bool check_outputs(const Invocation *call, Error *error) {
    const Arguments *arguments = &call->arguments;
    const BoundOption *end = call->options + call->option_count;
    TextList inputs = {0};
    for (int i = 0; i < arguments->operands.count; i++)
        APPEND(inputs.items, inputs.count, arguments->operands.items[i]);
    if (arguments->model.weights)
        APPEND(inputs.items, inputs.count, arguments->model.weights);
    for (const BoundOption *bound = call->options; bound < end; bound++)
        if (bound->option->path == PATH_READ && path_of(bound))
            APPEND(inputs.items, inputs.count, path_of(bound));
    bool ok = true;
    for (const BoundOption *bound = call->options; ok && bound < end; bound++) {
        PathUse use = use_of(call, bound);
        const char *path = use ? path_of(bound) : NULL;
        if (path && use == PATH_WRITE_MODEL)
            ok = check_is_no_input(inputs, path, error);
        if (path && use == PATH_WRITE_REPORT)
            ok = (path != arguments->out || check_results_name(arguments, error)) &&
                 (arguments->overwrite || check_may_replace(inputs, path, error));
    }
    free(inputs.items);
    return ok;
}

// The file is replaced once the command has ended, and only if it has printed something.
static bool run_into_file(const Command *command, Arguments *arguments, Error *error) {
    const char *path = arguments->out;
    if (!make_folders_above(path, error))
        return false;
    arguments->out = NULL;
    char *report;
    size_t size;
    arguments->stream = must_open_memory(&report, &size);
    bool ok = command->run(arguments, error);
    must_close_memory(arguments->stream);
    ok = (size == 0 || file_write(path, report, size, error)) && ok;
    free(report);
    return ok;
}

static bool parse_and_run(Invocation *call, char *const *words, Error *error) {
    Arguments *arguments = &call->arguments;
    if (!options_parse(call->options, call->option_count, words, &arguments->operands, error) ||
        (call->command->shared & TAKES_MODEL &&
         !take_model_operands(arguments, &call->command->model, error)) ||
        !check_arguments(call->command, arguments, error))
        return false;
    arguments->own = call->own;
    arguments->stream = stdout;
    arguments->format = call->formats[call->format_choice];
    if (!arguments->threads)
        arguments->threads = min_int(omp_get_max_threads(), usable_cores());
    omp_set_num_threads(arguments->threads);
    const char *out = arguments->out;
    if (out && (strcmp(out, "-") == 0 || strcmp(out, STANDARD_OUTPUT_PATH) == 0))
        arguments->out = NULL;
    if (!check_outputs(call, error))
        return false;
    return out_takes_report(call->command->out, arguments->out)
               ? run_into_file(call->command, arguments, error)
               : call->command->run(arguments, error);
}

bool command_run(const Command *command, char *const *words, Error *error) {
    Invocation call = {.command = command, .own = must_calloc(1, max_size(command->own_size, 1))};
    bind_options(&call);
    bool ok = true;
    if (asks_for_help(words))
        print_help(&call);
    else
        ok = parse_and_run(&call, words, error);
    if (!ok && error->kind == ERROR_USAGE)
        error_append(error, "\nSee nn %s --help.", command->name);
    options_free(call.options, call.option_count);
    free(call.arguments.operands.items);
    free(call.options);
    free(call.own);
    return ok;
}
