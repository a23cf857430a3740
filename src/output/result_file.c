#include "output/result_file.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

typedef struct EarlierInput {
    char *key;
    long lines;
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

static bool remember_line(ResultFile *file, const char *line) {
    line += file->has_lines && *line == *file->format->separator;
    int length = (int)key_length(file, line);
    if (length == 0)
        return false;
    file->last = find_input(file, must_format("%.*s", length, line));
    if (!file->last) {
        file->last = NEW(EarlierInput);
        file->last->key = must_format("%.*s", length, line);
        if (!tsearch(file->last, &file->inputs, by_key))
            fatal("out of memory");
    }
    file->last->lines++;
    if (!file->last->failed && strstr(line + length, ",\"error\":\"")) {
        file->last->failed = true;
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

static bool remember_lines(ResultFile *file, FILE *stream, Error *error) {
    const ResultFormat *format = file->format;
    char *line = NULL;
    bool ok = true;
    size_t length;
    for (int number = 1; ok && (length = read_whole_line(format, stream, &line)) > 0 &&
                         strcmp(line, format->footer) != 0;
         number++) {
        bool is_header = number == 1 && *format->header;
        ok = (is_header ? strcmp(line, format->header) == 0 : remember_line(file, line)) ||
             FAIL(error, "%s:%d: nn did not write this line in this --format, so it cannot resume",
                  file->path, number);
        file->whole_bytes += (long)length;
    }
    free(line);
    return ok &&
           (!ferror(stream) || FAIL(error, "%s: cannot read it: %s", file->path, strerror(errno)));
}

bool result_file_resume(ResultFile *file, Error *error) {
    FILE *stream = fopen(file->path, "re");
    if (!stream)
        return errno == ENOENT ||
               FAIL(error, "%s: cannot read it: %s", file->path, strerror(errno));
    bool ok = remember_lines(file, stream, error);
    fclose(stream);
    return ok;
}

bool result_file_has(const ResultFile *file, const char *input) {
    const EarlierInput *earlier = find_input(file, key_of(file, input));
    return earlier && earlier != file->last;
}

static bool fail_to_write(const ResultFile *file, Error *error) {
    return FAIL(error, "%s: cannot write it: %s", file->path ? file->path : "standard output",
                strerror(errno));
}

bool result_file_open(ResultFile *file, Error *error) {
    if (file->path && !make_folders_above(file->path, error))
        return false;
    if (file->path && file->whole_bytes && truncate(file->path, file->whole_bytes) != 0)
        return fail_to_write(file, error);
    file->stream = file->path ? fopen(file->path, file->whole_bytes ? "ae" : "we") : stdout;
    if (!file->stream)
        return fail_to_write(file, error);
    if (!file->whole_bytes)
        fputs(file->format->header, file->stream);
    return true;
}

void result_file_add(ResultFile *file, const char *input, const char *lines) {
    EarlierInput *last = file->last;
    if (last && last->lines && find_input(file, key_of(file, input)) == last)
        for (; *lines && last->lines; last->lines--)
            lines = after_line(file->format, lines);
    if (!*lines)
        return;
    fputs(file->has_lines ? lines : lines + strlen(file->format->separator), file->stream);
    file->has_lines = true;
}

bool result_file_flush(ResultFile *file, Error *error) {
    return (fflush(file->stream) == 0 && !ferror(file->stream)) || fail_to_write(file, error);
}

bool result_file_close(ResultFile *file, Error *error) {
    tdestroy(file->inputs, earlier_input_free);
    if (!file->stream)
        return true;
    fputs(file->format->footer, file->stream);
    bool ok = result_file_flush(file, error);
    if (file->path && fclose(file->stream) != 0 && ok)
        ok = fail_to_write(file, error);
    return ok;
}
