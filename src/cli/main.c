#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/darknet/darknet.h"
#include "cli/signals.h"
#include "cli/terminal.h"

// In the order of the help.
static const Command *const commands[] = {
    &detect_command, &track_command,  &classify_command, &train_command,
    &check_command,  &eval_command,   &anchors_command,  &bench_command,
    &info_command,   &export_command, &devices_command,
};

static void print_help(FILE *stream) {
    fputs("Usage: nn COMMAND [ARGUMENT...] [OPTION...]\n\n"
          "Trains and runs neural networks from ONNX files, or Darknet's cfg and "
          "weights.\n\nCommands:\n",
          stream);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
    darknet_print_commands(stream);
    fputs("\nExamples:\n"
          "  nn detect photo.jpg --draw out\n"
          "  nn detect yolov4.cfg yolov4.weights photos --format jsonl\n"
          "  nn detect yolo11n.onnx street.mp4 --track --draw out\n"
          "  nn train aquarium yolo11n.onnx\n"
          "  nn train cells.data cells.cfg --out run\n"
          "  nn bench yolov4.cfg --batch 32\n\n"
          "nn COMMAND --help describes a command, and nn --version gives the version.\n",
          stream);
}

static bool run_named(char *const *words, Error *error) {
    const char *name = *words;
    if (is_darknet_command(program_invocation_short_name, words))
        return darknet_run(words, error);
    const char *names[COUNT_OF(commands) + 1] = {0};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return command_run(commands[i], words + 1, error);
        names[i] = commands[i]->name;
    }
    const char *nearest = nearest_word(name, names);
    error_set(error, ERROR_USAGE, "unknown %s %s", *name == '-' ? "option" : "command", name);
    if (nearest)
        error_append(error, "; did you mean %s?", nearest);
    error_add_line(error, "See nn --help.");
    return false;
}

static bool dispatch(char *const *words, Error *error) {
    const char *first = words[0];
    bool help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    if (help && words[1])
        return run_named((char *[]){words[1], "--help", NULL}, error);
    if (help)
        print_help(stdout);
    else if (!strcmp(first, "--version") || !strcmp(first, "-version") || !strcmp(first, "version"))
        puts("nn " NN_VERSION);
    else
        return run_named(words, error);
    return true;
}

static bool flush_output(Error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           FAIL(error, "cannot write to standard output: %s", strerror(errno));
}

// Pictures are allocated and freed by the thousand each second. Memory that went back to the system
// in between would have to be faulted in again.
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_DFL); // a closed pipe ends nn quietly, whatever its parent has set
    keep_freed_memory();
    terminal_start();
    Error error;
    bool ok = dispatch(argv + 1, &error) && flush_output(&error);
    end_by_caught_signal();
    if (ok)
        return 0;
    print_error(&error);
    return error_status(&error);
}
