// A table of options turns a command line into a struct, checking each value on the way.
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "core/lists.h"

typedef struct Option Option;

// What a command does with the path that an option names. The write guard is told before it runs.
typedef enum {
    PATH_NONE,         // the value is no path
    PATH_READ,         // an input, which no output may replace
    PATH_WRITE_REPORT, // a file of results, a trace or a page
    PATH_WRITE_MODEL,  // a cfg, weights, names or an ONNX model
    PATH_WRITE_VIDEO,
    PATH_WRITE_FOLDER, // a folder that takes files, or the start of their names
} PathUse;

// A table ends with an entry that has no name.
struct Option {
    const char *name;       // with its dashes
    const char *value_name; // for the help; NULL for a flag
    const char *help;
    // Its message says what to write; the caller adds the option and the value.
    bool (*parse)(const Option *option, const char *text, void *field, Error *error);
    size_t offset;
    const char *fallback;       // the default as a user would give it; NULL leaves the field zero
    double least, most;         // for numbers
    const char *const *choices; // ends with NULL
    PathUse path;               // needed if value_name is FILE, DIR, PATH or INPUT
};

// The fields are bool, int, float, const char *, TextList, IntList, Lines, and an int or enum.
bool parse_flag(const Option *option, const char *text, void *field, Error *error);
bool parse_int(const Option *option, const char *text, void *field, Error *error);
bool parse_float(const Option *option, const char *text, void *field, Error *error);
bool parse_text(const Option *option, const char *text, void *field, Error *error);
bool parse_texts(const Option *option, const char *text, void *field, Error *error);
bool parse_ints(const Option *option, const char *text, void *field, Error *error);
bool parse_line(const Option *option, const char *text, void *field, Error *error);
bool parse_choice(const Option *option, const char *text, void *field, Error *error);

// OPTION("--top", "N", parse_int, Settings, top, .help = "...", .fallback = "5", .least = 1, ...)
#define OPTION(option_name, value, parser, S, field, ...)                                          \
    { option_name, value, .parse = (parser), .offset = offsetof(S, field), __VA_ARGS__ }
#define FLAG_OPTION(option_name, S, field, text)                                                   \
    OPTION(option_name, NULL, parse_flag, S, field, .help = (text))

#define LINE_OPTION(S, field)                                                                      \
    OPTION("--line", "X1,Y1,X2,Y2", parse_line, S, field, .least = -1e6, .most = 1e6,              \
           .help = "Count the tracks that cross this line, in pixels; may be repeated")

// An option, and the struct that it fills.
typedef struct {
    const Option *option;
    void *settings;
} BoundOption;

// Takes `--name value` and `--name=value` anywhere before a `--`. The other words are the operands.
bool options_parse(const BoundOption *options, int count, char *const *words, TextList *operands,
                   Error *error);
void options_free(const BoundOption *options, int count);
void option_print_help(const Option *option, FILE *stream);
