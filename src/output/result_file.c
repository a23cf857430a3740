#include "output/result_file.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "base/path.h"

typedef struct EarlierInput {
    char *key;
    int times_done; // a list may repeat a path
    long lines;
    long lines_to_skip; // of those, the ones that will be given again
    int times_to_redo;
    bool failed;
} EarlierInput;

static int by_key(const void *a, const void *b) {
    return strcmp(((const EarlierInput *)a)->key, ((const EarlierInput *)b)->key);
}

static void earlier_input_free(void *input) {
    free(((EarlierInput *)input)->key);
    free(input);
}

static char *key_of(const ResultFile *file, const char *input) {
    char *key;
    size_t length;
    FILE *stream = must_open_memory(&key, &length);
    file->format->print_key(stream, input);
    must_close_memory(stream);
    return key;
}

// It takes the key over.
static EarlierInput *find_input(const ResultFile *file, char *key) {
    EarlierInput **found = tfind(&(EarlierInput){.key = key}, &file->inputs, by_key);
    free(key);
    return found ? *found : NULL;
}

// Every key ends with the file's name in quotes. JSON escapes with a backslash, and CSV doubles its
// quotes. Gives 0 if the line has no key.
static size_t key_length(const ResultFile *file, const char *line) {
    char *empty = key_of(file, "");
    size_t at = strlen(empty) - 1;
    bool fits = strncmp(line, empty, at) == 0, is_csv = file->format->is_csv;
    free(empty);
    for (; fits && line[at]; at++) {
        if (line[at + 1] && (is_csv ? line[at] == '"' && line[at + 1] == '"' : line[at] == '\\'))
            at++;
        else if (line[at] == '"')
            return at + 1;
    }
    return 0;
}

static EarlierInput *add_input(ResultFile *file, const char *key, int length) {
    EarlierInput *input = find_input(file, must_format("%.*s", length, key));
    if (input)
        return input;
    input = NEW(EarlierInput);
    input->key = must_format("%.*s", length, key);
    if (!tsearch(input, &file->inputs, by_key))
        fatal("out of memory");
    return input;
}

static bool remember_line(ResultFile *file, const char *line) {
    line += file->has_lines && *line == *file->format->separator;
    int length = (int)key_length(file, line);
    if (length == 0)
        return false;
    EarlierInput *input = add_input(file, line, length);
    if (input != file->last) {
        if (file->last)
            file->last->lines_to_skip = file->last->times_to_redo = 0;
        free(file->first_line);
        file->first_line = must_strdup(line);
        file->last = input;
        if (file->format == &coco_results)
            image_ids_add(&file->image_ids, line);
    }
    if (strcmp(line, file->first_line) == 0) { // a path that follows itself starts alike each time
        input->times_done++;
        input->times_to_redo++;
    }
    input->lines++;
    input->lines_to_skip++;
    if (!input->failed && strstr(line + length, ",\"error\":\"")) {
        input->failed = true;
        file->earlier_failures++;
    }
    file->has_lines = true;
    return true;
}

// As getline, but 0 for a line that was cut short. In CSV, a name may hold line breaks.
static size_t read_whole_line(const ResultFormat *format, FILE *stream, char **line) {
    free(*line);
    size_t length;
    FILE *copy = must_open_memory(line, &length);
    bool is_quoted = false, is_whole = false;
    for (int byte; !is_whole && (byte = getc_unlocked(stream)) != EOF;) {
        putc_unlocked(byte, copy);
        is_quoted ^= format->is_csv && byte == '"';
        is_whole = byte == '\n' && !is_quoted;
    }
    must_close_memory(copy);
    return is_whole ? length : 0;
}

static const char *after_line(const ResultFormat *format, const char *text) {
    for (bool is_quoted = false; is_quoted || *text != '\n'; text++)
        is_quoted ^= format->is_csv && *text == '"';
    return text + 1;
}

// A first line with no end is dropped only if it starts as nn would start it.
static bool could_start_file(const ResultFile *file, const char *text) {
    char *start = *file->format->header ? must_strdup(file->format->header) : key_of(file, "");
    size_t length = strlen(start) - 1, size = strlen(text);
    bool could = strncmp(text, start, size < length || *file->format->header ? size : length) == 0;
    free(start);
    return could;
}

static bool remember_lines(ResultFile *file, FILE *stream, Error *error) {
    const ResultFormat *format = file->format;
    char *line = NULL;
    bool ok = true, has_ended = false;
    int number = 0;
    for (size_t length; ok && (length = read_whole_line(format, stream, &line)) > 0;) {
        if (++number == 1 && *format->header)
            ok = strcmp(line, format->header) == 0;
        else if (has_ended)
            ok = strcmp(line, "\n") == 0;
        else if (strcmp(line, format->footer) == 0)
            has_ended = true;
        else
            ok = remember_line(file, line);
        file->whole_bytes += has_ended ? 0 : (long)length;
    }
    if (ok)
        ok = number++ == 0 ? could_start_file(file, line) : !(has_ended && *line);
    free(line);
    if (ferror(stream))
        return FAIL(error, "%s: cannot read it: %s", file->path, strerror(errno));
    return ok ||
           FAIL(error, "%s:%d: nn did not write this line in this --format, so it cannot resume",
                file->path, number);
}

bool result_file_resume(ResultFile *file, Error *error) {
    if (!path_is_file(file->path))
        return true;
    file->locked = open_locked(file->path, error);
    if (!file->locked || !remember_lines(file, file->locked, error))
        return false;
    if (file->last)
        file->last->times_done -= file->last->times_to_redo;
    return true;
}

bool result_file_has(const ResultFile *file, const char *input) {
    EarlierInput *earlier = find_input(file, key_of(file, input));
    if (!earlier || earlier->times_done == 0)
        return false;
    earlier->times_done--;
    return true;
}

void result_file_redo(const ResultFile *file, const char *input) {
    EarlierInput *earlier = find_input(file, key_of(file, input));
    if (earlier && !earlier->failed && earlier->times_done > 0) {
        earlier->times_done = 0;
        earlier->lines_to_skip = earlier->lines;
    }
}

static bool fail_to_write(const ResultFile *file, Error *error) {
    return FAIL(error, "%s: cannot write it: %s", file->path ? file->path : "standard output",
                strerror(errno));
}

static bool open_file(ResultFile *file, Error *error) {
    if (!file->locked && make_folders_above(file->path, error))
        file->locked = open_locked(file->path, error);
    if (!file->locked)
        return false;
    return !path_is_file(file->path) ||
           (ftruncate(fileno(file->locked), file->whole_bytes) == 0 &&
            fseek(file->locked, 0, SEEK_END) == 0) ||
           fail_to_write(file, error);
}

bool result_file_open(ResultFile *file, Error *error) {
    if (file->path && !open_file(file, error))
        return false;
    file->stream = file->path ? file->locked : stdout;
    file->escapes = file->format == &text_results || file->format == &text_classes ||
                    isatty(fileno(file->stream));
    if (!file->whole_bytes)
        fputs(file->format->header, file->stream);
    return true;
}

void result_file_add(ResultFile *file, const char *input, const char *lines) {
    EarlierInput *earlier = file->inputs ? find_input(file, key_of(file, input)) : NULL;
    for (; earlier && earlier->lines_to_skip && *lines; earlier->lines_to_skip--)
        lines = after_line(file->format, lines);
    if (!*lines)
        return;
    if (file->format == &coco_results)
        image_ids_add(&file->image_ids, lines);
    lines += file->has_lines ? 0 : strlen(file->format->separator);
    if (file->escapes)
        print_escaped_text(file->stream, lines);
    else
        fputs(lines, file->stream);
    file->has_lines = true;
}

bool result_file_flush(ResultFile *file, Error *error) {
    return (fflush(file->stream) == 0 && !ferror(file->stream)) || fail_to_write(file, error);
}

bool result_file_close(ResultFile *file, Error *error) {
    tdestroy(file->inputs, earlier_input_free);
    free(file->first_line);
    image_ids_free(&file->image_ids);
    if (file->stream)
        fputs(file->format->footer, file->stream);
    bool ok = !file->stream || result_file_flush(file, error);
    if (file->locked && fclose(file->locked) != 0 && ok)
        ok = fail_to_write(file, error);
    return ok;
}
