// The syntax of a cfg file: sections of keys and values, as text. ops/network.h gives it meaning.
#pragma once

#include <stdio.h>

#include "base/text.h"

enum {
    MAX_CFG_BYTES = 16 << 20,
    MAX_LAYERS = 16384,
    MAX_SECTION_KEYS = 256,
    MAX_IGNORED_LINES = 1000, // each gets a warning
};

typedef struct {
    char *key, *value;
    int line; // 0 for a value that --set gave
} CfgEntry;

typedef struct {
    const char *path;
    char *name; // without the brackets
    int line;
    CfgEntry *entries; // each key once
    int entry_count;
    char *comment; // for cfg_print; may be NULL
} CfgSection;

typedef struct {
    char *path;
    CfgSection *sections;
    int section_count;
    int ignored_lines;
} Cfg;

Cfg *cfg_read(const char *path, Error *error);
// Closes the text.
Cfg *cfg_parse(TextFile *text, const char *path, Error *error);
// A comment before each layer gives its index, and its section's comment.
void cfg_print(const Cfg *cfg, FILE *stream);
bool cfg_write(const Cfg *cfg, const char *path, Error *error);
void cfg_free(Cfg *cfg);

// For cfgs that come from elsewhere than a cfg file.
Cfg *cfg_create(const char *path);
bool cfg_add_section(Cfg *cfg, const char *name, int line, Error *error);
// Adds to the last section. The first duplicate wins, with a warning if the values differ.
bool cfg_add_entry(Cfg *cfg, const char *key, const char *value, int line, Error *error);
// Takes a line as a cfg file has it, and edits it in place.
bool cfg_add_line(Cfg *cfg, char *line, int number, Error *error);

const CfgEntry *cfg_find(const CfgSection *section, const char *key);
// Replaces or adds a value on behalf of the command line.
void cfg_set(CfgSection *section, const char *key, const char *value);
// A number that is not whole keeps four significant digits.
void cfg_set_number(CfgSection *section, const char *key, double value);
// Does nothing if the key is absent.
void cfg_remove(CfgSection *section, const char *key);
Cfg *cfg_copy(const Cfg *cfg, const char *path);

// "file:line" of a key, or of the section if the key is NULL or absent.
typedef struct {
    char text[1024];
} CfgPlace;
CfgPlace cfg_place(const CfgSection *section, const char *key);

#define CFG_FAIL_AS(error, kind, section, key, ...)                                                \
    (error_set(error, kind, __VA_ARGS__),                                                          \
     error_prepend(error, "%s: ", cfg_place(section, key).text), false)
#define CFG_FAIL(error, section, key, ...)                                                         \
    CFG_FAIL_AS(error, ERROR_GENERAL, section, key, __VA_ARGS__)
