#include "cfg/keys.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

// One value being read.
typedef struct {
    const Key *key;
    const CfgSection *section;
    const char *text;
    bool quiet; // it has had its warning
    Error *error;
} Reading;

#define REJECT(reading, ...)                                                                       \
    CFG_FAIL((reading)->error, (reading)->section, (reading)->key->name, __VA_ARGS__)

static bool check_range(const Reading *reading, double value) {
    const Key *key = reading->key;
    if (value < key->least)
        return REJECT(reading, "%s must be at least %.10g, not %.10g", key->name, key->least,
                      value);
    if (value > key->most)
        return REJECT(reading, "%s must be at most %.10g, not %.10g", key->name, key->most, value);
    return true;
}

// Reads the number at `item`, which ends at a comma. Darknet takes the longest numeric prefix, and
// weights were trained with that reading, so nn takes it too and says so.
static bool read_number(Reading *reading, const char *item, double *value) {
    const Key *key = reading->key;
    int length = (int)strcspn(item, ","), shown = length < 40 ? length : 40;
    char *end;
    double written = strtod(item, &end);
    if (end == item || !isfinite(written))
        return REJECT(reading, "%s needs a number, not \"%.*s\"", key->name, shown, item);
    bool whole = key->type == KEY_INT || key->type == KEY_INTS || key->type == KEY_LAYERS;
    *value = whole ? (double)strtoll(item, NULL, 10) : written;
    if (!check_range(reading, *value))
        return false;
    if (reading->quiet || (end == item + length && *value == written))
        return true;
    reading->quiet = true;
    warning("%s: \"%.*s\" is not a %snumber; as in Darknet, %s takes it as %.10g",
            cfg_place(reading->section, key->name).text, shown, item, whole ? "whole " : "",
            key->name, *value);
    return true;
}

static bool read_single(Reading *reading, void *field) {
    const char *comma = strchr(reading->text, ',');
    if (comma && comma[1] != '\0')
        return REJECT(reading,
                      "%s=%.40s has a comma, but takes one number; write decimals with a point "
                      "and thousands with no separator",
                      reading->key->name, reading->text);
    double value;
    if (!read_number(reading, reading->text, &value))
        return false;
    if (reading->key->type == KEY_INT)
        *(int *)field = (int)value;
    else
        *(float *)field = (float)value;
    return true;
}

static bool read_list(Reading *reading, void *field) {
    for (const char *item = reading->text; *item;) {
        double value;
        if (!read_number(reading, item, &value))
            return false;
        if (reading->key->type == KEY_INTS) {
            IntList *list = field;
            APPEND(list->items, list->count, (int)value);
        } else {
            FloatList *list = field;
            APPEND(list->items, list->count, (float)value);
        }
        item += strcspn(item, ",");
        item += *item == ',';
    }
    return true;
}

#define DIGITS "0123456789"
#define NAME_STARTS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

size_t layer_name_length(const char *text) {
    return strspn(text, NAME_STARTS) ? strspn(text, NAME_STARTS DIGITS ".-") : 0;
}

static bool read_slice(const Reading *reading, const char *slice, LayerReference *reference) {
    char first[10], end[10];
    int length = 0;
    (void)sscanf(slice, "[%9[" DIGITS "]:%9[" DIGITS "]]%n", first, end, &length);
    if (length > 0 && slice[length] == '\0') {
        reference->first_channel = (int)strtol(first, NULL, 10);
        reference->end_channel = (int)strtol(end, NULL, 10);
    }
    return reference->first_channel < reference->end_channel ||
           REJECT(reading,
                  "%.40s is not a slice; write [A:B] for channels A to B - 1, as in [32:64]",
                  slice);
}

// It cuts `item` short.
static bool read_layer(Reading *reading, char *item, LayerReference *reference) {
    char *slice = strchr(item, '[');
    if (slice && !read_slice(reading, slice, reference))
        return false;
    if (slice)
        *slice = '\0';
    if (layer_name_length(item)) {
        reference->name = must_strdup(item);
        return true;
    }
    double value;
    if (!read_number(reading, item, &value))
        return false;
    reference->layer = (int)value;
    return true;
}

static bool read_layers(Reading *reading, LayerList *list) {
    char *text = must_strdup(reading->text);
    bool ok = true;
    for (char *rest = text; ok && rest && *rest;) {
        APPEND(list->items, list->count, (LayerReference){0});
        ok = read_layer(reading, strsep(&rest, ","), &list->items[list->count - 1]);
    }
    free(text);
    return ok;
}

static bool is_spelling_of(const char *choice, const char *text) {
    for (;; choice++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncmp(choice, text, length) == 0)
            return true;
        choice += length;
        if (*choice == '\0')
            return false;
    }
}

static void suggest_choices(const Reading *reading) {
    char **names = NULL;
    int count = 0;
    for (const char *const *choice = reading->key->choices; *choice; choice++)
        APPEND(names, count, must_format("%.*s", (int)strcspn(*choice, "|"), *choice));
    APPEND(names, count, NULL);
    const char *nearest = nearest_word(reading->text, (const char *const *)names);
    if (nearest)
        error_append(reading->error, "did you mean %s? ", nearest);
    for (int i = 0; names[i]; i++) {
        error_append(reading->error, "%s%s", i ? ", " : "choose from ", names[i]);
        free(names[i]);
    }
    free(names);
}

static bool read_choice(const Reading *reading, int *field) {
    const char *const *choices = reading->key->choices;
    for (int i = 0; choices[i]; i++) {
        if (is_spelling_of(choices[i], reading->text)) {
            *field = i;
            return true;
        }
    }
    (void)REJECT(reading, "unknown %s \"%.40s\"; ", reading->key->name, reading->text);
    suggest_choices(reading);
    return false;
}

static bool read_value(Reading *reading, void *field) {
    switch (reading->key->type) {
    case KEY_INT:
    case KEY_FLOAT: return read_single(reading, field);
    case KEY_INTS:
    case KEY_FLOATS: return read_list(reading, field);
    case KEY_LAYERS: return read_layers(reading, field);
    case KEY_CHOICE: return read_choice(reading, field);
    case KEY_TEXT: *(const char **)field = reading->text; return true;
    case KEY_IGNORED:
    case KEY_OMITTED:
    case KEY_DIVIDER: return true;
    case KEY_REFUSED: break;
    }
    return strcmp(reading->text, "0") == 0 ||
           REJECT(reading, "nn does not support %s in [%s]; use a network without it",
                  reading->key->name, reading->section->name);
}

static void clear_list(const Key *key, void *field) {
    if (key->type == KEY_INTS) {
        free(((IntList *)field)->items);
        *(IntList *)field = (IntList){0};
    } else if (key->type == KEY_FLOATS) {
        free(((FloatList *)field)->items);
        *(FloatList *)field = (FloatList){0};
    } else if (key->type == KEY_LAYERS) {
        LayerList *list = field;
        for (int i = 0; i < list->count; i++)
            free(list->items[i].name);
        free(list->items);
        *list = (LayerList){0};
    }
}

bool keys_read(const Key *keys, const CfgSection *section, void *settings, Error *error) {
    bool for_training = false;
    for (const Key *key = keys; key->name; key++) {
        for_training |= key->type == KEY_DIVIDER;
        const CfgEntry *entry = cfg_find(section, key->name);
        Reading reading = {key, section, entry ? entry->value : key->fallback, .error = error};
        void *field = (char *)settings + key->offset;
        if (!reading.text || read_value(&reading, field))
            continue;
        if (!for_training)
            return false;
        warning("%s (only training needs it)", error->message);
        clear_list(key, field);
        reading.text = key->fallback;
        if (reading.text)
            read_value(&reading, field);
    }
    return true;
}

bool keys_check_training(const Key *keys, const CfgSection *section, Error *error) {
    for (const Key *key = keys; key->name; key++) {
        const CfgEntry *entry = cfg_find(section, key->name);
        if (!entry)
            continue;
        if (key->type == KEY_OMITTED && strtod(entry->value, NULL) != key->least)
            warning("%s: nn trains without %s; the result may differ from Darknet's",
                    cfg_place(section, key->name).text, key->name);
        union {
            IntList ints;
            FloatList floats;
            LayerList layers;
        } unused = {0}; // has room for a field of any type
        bool ok = read_value(&(Reading){key, section, entry->value, true, error}, &unused);
        clear_list(key, &unused);
        if (!ok)
            return false;
    }
    return true;
}

void keys_free(const Key *keys, void *settings) {
    for (const Key *key = keys; key->name; key++)
        clear_list(key, (char *)settings + key->offset);
}

void keys_warn_unknown(const CfgSection *section, const Key *keys, const Key *more_keys) {
    const char **names = NULL;
    int count = 0;
    const Key *tables[] = {keys, more_keys};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Key *key = tables[i]; key && key->name; key++)
            if (key->type != KEY_DIVIDER)
                APPEND(names, count, key->name);
    APPEND(names, count, NULL);

    for (int i = 0; i < section->entry_count; i++) {
        const char *key = section->entries[i].key;
        const char **known = names;
        while (*known && strcmp(*known, key) != 0)
            known++;
        if (*known)
            continue;
        const char *nearest = nearest_word(key, names);
        warning("%s: unknown key \"%.40s\" in [%s] is ignored%s%s%s", cfg_place(section, key).text,
                key, section->name, nearest ? "; did you mean " : "", nearest ? nearest : "",
                nearest ? "?" : "");
    }
    free(names);
}
