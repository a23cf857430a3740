#include "cli/command.h"

#include <omp.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/path.h"
#include "base/quota.h"
#include "cli/paths.h"
#include "image/decode.h"
#include "input/inputs.h"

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
        if (format == call->command->default_format ||
            call->command->formats & FORMAT_BIT(format)) {
            call->formats[count] = format;
            call->format_choices[count++] = format_names[format];
        }
    }
    call->format_option =
        (Option)OPTION("--format", "FORMAT", parse_choice, Invocation, format_choice,
                       .fallback = format_names[call->command->default_format],
                       .choices = call->format_choices, .help = "Output");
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

// Names in text for people are escaped, and on a terminal those in any format.
static bool run_printing_to(FILE *stream, const Command *command, Arguments *arguments,
                            Error *error) {
    bool is_for_people = command->formats && arguments->format == FORMAT_TEXT;
    bool escapes = is_for_people || (stream == stdout && isatty(STDOUT_FILENO));
    arguments->stream = escapes ? open_escaping_stream(stream) : stream;
    bool ok = command->run(arguments, error);
    if (escapes)
        fclose(arguments->stream);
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
    FILE *stream = must_open_memory(&report, &size);
    bool ok = run_printing_to(stream, command, arguments, error);
    must_close_memory(stream);
    ok = (size == 0 || file_write(path, report, size, error)) && ok;
    free(report);
    return ok;
}

static bool run_command(const Command *command, Arguments *arguments, Error *error) {
    bool takes_report = out_takes_report(command, arguments);
    bool takes_results =
        arguments->out && command->out == OUT_RESULTS && arguments->format != FORMAT_YOLO;
    if ((takes_report || takes_results) && !check_results_name(arguments, error))
        return false;
    return takes_report ? run_into_file(command, arguments, error)
                        : run_printing_to(stdout, command, arguments, error);
}

static bool parse_and_run(Invocation *call, char *const *words, Error *error) {
    Arguments *arguments = &call->arguments;
    if (!options_parse(call->options, call->option_count, words, &arguments->operands, error) ||
        (call->command->shared & TAKES_MODEL &&
         !take_model_operands(arguments, &call->command->model, error)) ||
        !check_arguments(call->command, arguments, error))
        return false;
    arguments->own = call->own;
    arguments->format = call->formats[call->format_choice];
    if (!arguments->threads)
        arguments->threads = default_threads();
    omp_set_num_threads(arguments->threads);
    const char *out = arguments->out;
    if (out && (strcmp(out, "-") == 0 || strcmp(out, STANDARD_OUTPUT_PATH) == 0))
        arguments->out = NULL;
    return run_guarded(call->command, call->options, call->option_count, arguments, run_command,
                       error);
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
        error_add_line(error, "See nn %s --help.", command->name);
    options_free(call.options, call.option_count);
    free(call.arguments.operands.items);
    free(call.options);
    free(call.own);
    return ok;
}
