#include "cli/options.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "core/tracks.h"

enum { MAX_LINES = 64 };

#define MISUSE(error, ...) FAIL_AS(error, ERROR_USAGE, __VA_ARGS__)

bool parse_flag(const Option *option, const char *text, void *field, Error *error) {
    if (text)
        return MISUSE(error, "%s takes no value", option->name);
    *(bool *)field = true;
    return true;
}

bool parse_int(const Option *option, const char *text, void *field, Error *error) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || (double)value < option->least || (double)value > option->most)
        return MISUSE(error, "write a whole number from %.0f to %.0f", option->least, option->most);
    *(int *)field = (int)value;
    return true;
}

bool parse_float(const Option *option, const char *text, void *field, Error *error) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= option->least && value <= option->most))
        return MISUSE(error, "write a number from %g to %g%s", option->least, option->most,
                      *end == ',' ? ", with a decimal point" : "");
    *(float *)field = (float)value;
    return true;
}

bool parse_text(const Option *option, const char *text, void *field, Error *error) {
    *(const char **)field = text;
    return *text || MISUSE(error, "the %s is empty", option->value_name);
}

bool parse_texts(const Option *option, const char *text, void *field, Error *error) {
    TextList *list = field;
    APPEND(list->items, list->count, text);
    return parse_text(option, text, &text, error);
}

bool parse_ints(const Option *option, const char *text, void *field, Error *error) {
    IntList *list = field;
    char *copy = must_strdup(text), *rest = copy;
    bool ok = true;
    while (ok && rest) {
        APPEND(list->items, list->count, 0);
        ok = parse_int(option, strsep(&rest, ","), &list->items[list->count - 1], error);
    }
    free(copy);
    if (!ok)
        error_append(error, ", or several with commas between them");
    return ok;
}

bool parse_line(const Option *option, const char *text, void *field, Error *error) {
    Lines *lines = field;
    float ends[4];
    char *copy = must_strdup(text), *rest = copy;
    bool ok = true;
    for (int i = 0; ok && i < COUNT_OF(ends); i++)
        ok = rest && parse_float(option, strsep(&rest, ","), &ends[i], error);
    ok = ok && !rest && (ends[0] != ends[2] || ends[1] != ends[3]);
    free(copy);
    if (!ok)
        return FAIL_AS(error, ERROR_USAGE,
                       "write two different points in pixels, as in 0,400,1280,400");
    if (lines->count == MAX_LINES)
        return FAIL_AS(error, ERROR_USAGE, "nn counts at %d lines at most", MAX_LINES);
    Line line = {ends[0], ends[1], ends[2], ends[3]};
    if (fmaxf(fmaxf(line.x1, line.y1), fmaxf(line.x2, line.y2)) <= 1)
        return FAIL_AS(error, ERROR_USAGE, "write the points in pixels, not as fractions");
    APPEND(lines->items, lines->count, line);
    return true;
}

static void list_choices(const char *const *choices, char *text, size_t size) {
    *text = '\0';
    for (int i = 0; choices[i]; i++) {
        const char *joint = choices[i + 1] ? ", " : " or ";
        snprintf(text + strlen(text), size - strlen(text), "%s%s", i ? joint : "", choices[i]);
    }
}

bool parse_choice(const Option *option, const char *text, void *field, Error *error) {
    for (int i = 0; option->choices[i]; i++) {
        if (strcmp(text, option->choices[i]) == 0) {
            *(int *)field = i;
            return true;
        }
    }
    char choices[256];
    list_choices(option->choices, choices, sizeof choices);
    return MISUSE(error, "write %s", choices);
}

static void *field_of(const BoundOption *bound) {
    return (char *)bound->settings + bound->option->offset;
}

static bool apply(const BoundOption *bound, const char *text, Error *error) {
    if (bound->option->parse(bound->option, text, field_of(bound), error))
        return true;
    error_prepend(error, "%s %s: ", bound->option->name, text);
    return false;
}

static const BoundOption *find_option(const BoundOption *options, int count, const char *word,
                                      Error *error) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    for (int i = 0; i < count; i++)
        if (strcmp(name, options[i].option->name) == 0)
            return &options[i];
    const char **names = NEW_ARRAY(const char *, count + 1);
    for (int i = 0; i < count; i++)
        names[i] = options[i].option->name + strspn(options[i].option->name, "-");
    const char *nearest = nearest_word(name + strspn(name, "-"), names);
    error_set(error, ERROR_USAGE, "unknown option %s", name);
    for (int i = 0; i < count; i++)
        if (names[i] == nearest)
            error_append(error, "; did you mean %s?", options[i].option->name);
    free(names);
    return NULL;
}

// Leaves `word` on the last word that the option took.
static bool take_option(const BoundOption *bound, char *const **word, Error *error) {
    const Option *option = bound->option;
    const char *equals = strchr(**word, '='), *next = (*word)[1];
    if (equals || !option->value_name)
        return apply(bound, equals ? equals + 1 : NULL, error);
    if (!next || strncmp(next, "--", 2) == 0)
        return MISUSE(error, "%s needs a value: %s %s", option->name, option->name,
                      option->value_name);
    return apply(bound, *++*word, error);
}

bool options_parse(const BoundOption *options, int count, char *const *words, TextList *operands,
                   Error *error) {
    for (int i = 0; i < count; i++)
        if (options[i].option->fallback && !apply(&options[i], options[i].option->fallback, error))
            return false;
    bool options_ended = false;
    for (char *const *word = words; *word; word++) {
        if (options_ended || (*word)[0] != '-' || (*word)[1] == '\0') {
            APPEND(operands->items, operands->count, *word);
        } else if (strcmp(*word, "--") == 0) {
            options_ended = true;
        } else {
            const BoundOption *bound = find_option(options, count, *word, error);
            if (!bound || !take_option(bound, &word, error))
                return false;
        }
    }
    return true;
}

void options_free(const BoundOption *options, int count) {
    for (int i = 0; i < count; i++) {
        if (options[i].option->parse == parse_texts)
            free(((TextList *)field_of(&options[i]))->items);
        else if (options[i].option->parse == parse_ints)
            free(((IntList *)field_of(&options[i]))->items);
        else if (options[i].option->parse == parse_line)
            free(((Lines *)field_of(&options[i]))->items);
    }
}

static bool takes_path(const Option *option) {
    static const char *const names[] = {"FILE", "DIR", "PATH", "INPUT"};
    for (int i = 0; option->value_name && i < COUNT_OF(names); i++)
        if (strcmp(option->value_name, names[i]) == 0)
            return true;
    return false;
}

void option_print_help(const Option *option, FILE *stream) {
    if (takes_path(option) && !option->path) // a test reads every help page for this
        warning("%s does not tell the write guard what it does with its path", option->name);
    char usage[64], choices[256] = "";
    snprintf(usage, sizeof usage, "%s %s", option->name,
             option->value_name ? option->value_name : "");
    if (option->choices)
        list_choices(option->choices, choices, sizeof choices);
    fprintf(stream, "  %-24s %s%s%s", usage, option->help, *choices ? ": " : "", choices);
    if (option->fallback)
        fprintf(stream, " (default: %s)", option->fallback);
    fputc('\n', stream);
}
