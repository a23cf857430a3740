#include "api/options.h"

#include <string.h>

#include "base/alloc.h"
#include "base/quota.h"
#include "load/model.h"

static bool parse_whole(const char *text, int least, int most, int *value, Error *error) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        return FAIL(error, "write a whole number from %d to %d", least, most);
    *value = (int)number;
    return true;
}

static bool parse_name(const char *text, const char *const *names, int *value, Error *error) {
    for (*value = 0; names[*value]; ++*value)
        if (strcmp(text, names[*value]) == 0)
            return true;
    error_set(error, ERROR_GENERAL, "write one of");
    for (int i = 0; names[i]; i++)
        error_append(error, "%s %s", i ? "," : "", names[i]);
    return false;
}

// NULL if the word has another key.
static const char *value_of(const char *word, const char *key) {
    size_t length = strlen(key);
    return strncmp(word, key, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static bool parse_option(OpenOptions *options, const char *word, Error *error) {
    ProgramOptions *program = &options->program;
    const char *value;
    if ((value = value_of(word, "precision")))
        return parse_name(value, precision_names, (int *)&program->compile.precision, error);
    if ((value = value_of(word, "tune")))
        return parse_name(value, tuning_names, (int *)&program->tuning, error);
    if ((value = value_of(word, "batch")))
        return parse_whole(value, 1, MAX_BATCH, &program->batch, error);
    if ((value = value_of(word, "threads")))
        return parse_whole(value, 1, MAX_THREADS, &options->threads, error);
    if ((value = value_of(word, "letterbox")))
        return parse_whole(value, 0, 1, &options->letterbox, error);
    if ((value = value_of(word, "device")))
        options->device = value;
    else if ((value = value_of(word, "names")))
        options->names = value;
    else if ((value = value_of(word, "set")))
        APPEND(options->overrides.items, options->overrides.count, value);
    return value || FAIL(error, "write KEY=VALUE, with a KEY of device, precision, tune, batch, "
                                "threads, names, letterbox or set");
}

bool open_options_parse(OpenOptions *options, const char *const *words, Error *error) {
    *options = (OpenOptions){
        .device = "auto",
        .program = {.compile.streams = STREAMS_AUTO, .batch = 1, .tuning = TUNING_QUICK},
        .threads = default_threads()};
    for (; words && *words; words++) {
        if (!parse_option(options, *words, error)) {
            error_prepend(error, "option %s: ", *words);
            return false;
        }
    }
    return true;
}
