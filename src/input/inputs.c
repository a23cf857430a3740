#include "input/inputs.h"

#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "base/text.h"
#include "input/list.h"
#include "input/output_names.h"
#include "input/piped_lines.h"
#include "input/stream_address.h"

struct Inputs {
    InputOptions options;
    FoundFiles files;
    int next_file;
    bool at_standard_input;
    long position; // among all inputs, of every shard
    OutputNames names;
    PipedLines piped;
};

static bool is_standard_input(const FoundFile *file) {
    return strcmp(file->path, STANDARD_INPUT) == 0;
}

const char *input_file(const char *path) {
    return strcmp(path, STANDARD_INPUT) == 0 ? "/dev/stdin" : path;
}

static bool shard_takes(Shard shard, long position) {
    return shard.count == 0 || position % shard.count == shard.index;
}

InputCount inputs_count(const Inputs *inputs) {
    InputCount count = {0};
    long position = 0;
    for (int i = 0; i < inputs->files.count; i++) {
        const FoundFile *file = &inputs->files.items[i];
        if (is_standard_input(file)) {
            count.open_ended = true;
        } else if (shard_takes(inputs->options.shard, position++)) {
            ++*(file->is_video ? &count.videos : &count.pictures);
            count.streams += file->is_stream;
            struct stat status;
            if (file->is_video && stat(file->path, &status) == 0)
                count.video_bytes += (double)status.st_size;
        }
    }
    return count;
}

Inputs *inputs_open(const char *const *operands, int count, const InputOptions *options) {
    Inputs *inputs = NEW(Inputs);
    inputs->options = *options;
    for (int i = 0; i < count; i++)
        find_input_files(&inputs->files, operands[i], options);
    if (options->names_outputs)
        inputs->names = output_names_create(&inputs->files);
    return inputs;
}

void inputs_close(Inputs *inputs) {
    if (!inputs)
        return;
    found_files_free(&inputs->files);
    output_names_free(&inputs->names);
    piped_lines_free(&inputs->piped);
    free(inputs);
}

static char *copy_if_set(const char *text) {
    return text ? must_strdup(text) : NULL;
}

// Lists and other programs' output may come from anyone, so they do not get to open connections.
static Input input_of(const FoundFile *file) {
    bool names_url = is_url(file->path);
    Input input = {.path = names_url ? url_without_secrets(file->path) : must_strdup(file->path),
                   .problem = copy_if_set(file->problem),
                   .is_video = file->is_video,
                   .address = file->is_stream ? must_strdup(file->path) : NULL};
    if (!input.problem && !file->is_stream && (names_url || is_camera(file->path)))
        input.problem = must_format(
            "%s: nn opens a URL or a camera only if it is typed on the command line", input.path);
    return input;
}

static InputStatus next_piped(Inputs *inputs, bool may_wait, Input *input) {
    char *line;
    Error error;
    Piped piped;
    do
        piped = piped_lines_next(&inputs->piped, may_wait, &line, &error);
    while (piped == PIPED_LINE && !*(line = trim_blanks(line)));
    if (piped == PIPED_NOT_YET || piped == PIPED_END)
        return piped == PIPED_END ? INPUT_ENDED : INPUT_NOT_YET;
    char *path = piped == PIPED_LINE ? find_written_path(line, "") : must_strdup(STANDARD_INPUT);
    note_input(input_file(path));
    *input = input_of(&(FoundFile){path, .problem = piped == PIPED_FAILED ? error.message : NULL});
    input->is_video = piped == PIPED_VIDEO || path_has_extension(path, VIDEO_EXTENSIONS);
    free(path);
    if (inputs->options.names_outputs)
        output_names_assign(&inputs->names, NULL, input);
    return INPUT_GIVEN;
}

// Every shard names every input, so that all agree on the names.
static InputStatus next_of_any_shard(Inputs *inputs, bool may_wait, Input *input) {
    const FoundFile *file;
    do {
        InputStatus status =
            inputs->at_standard_input ? next_piped(inputs, may_wait, input) : INPUT_ENDED;
        if (status != INPUT_ENDED || inputs->next_file == inputs->files.count)
            return status;
        file = &inputs->files.items[inputs->next_file++];
        inputs->at_standard_input = is_standard_input(file);
    } while (inputs->at_standard_input);
    *input = input_of(file);
    if (inputs->options.names_outputs)
        output_names_assign(&inputs->names, file->path + file->name_start, input);
    return INPUT_GIVEN;
}

static bool is_wanted(const InputOptions *options, const Input *input, long position) {
    return shard_takes(options->shard, position) &&
           !(options->is_done && options->is_done(input, options->context));
}

InputStatus inputs_next(Inputs *inputs, bool may_wait, Input *input) {
    for (;; input_free(input)) {
        InputStatus status = next_of_any_shard(inputs, may_wait, input);
        if (status != INPUT_GIVEN || is_wanted(&inputs->options, input, inputs->position++))
            return status;
    }
}

Input input_copy(const Input *input) {
    return (Input){must_strdup(input->path), copy_if_set(input->problem),
                   input->is_video,          copy_if_set(input->name),
                   copy_if_set(input->stem), copy_if_set(input->address)};
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it takes two turns of the loop above for one input
void input_free(Input *input) {
    free(input->path);
    free(input->problem);
    free(input->name);
    free(input->stem);
    free(input->address);
    *input = (Input){0};
}
// NOLINTEND(clang-analyzer-unix.Malloc)
