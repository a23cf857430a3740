#include "cfg/cfg.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

Cfg *cfg_create(const char *path) {
    Cfg *cfg = NEW(Cfg);
    cfg->path = must_strdup(path);
    return cfg;
}

void cfg_free(Cfg *cfg) {
    if (!cfg)
        return;
    for (int i = 0; i < cfg->section_count; i++) {
        CfgSection *section = &cfg->sections[i];
        for (int j = 0; j < section->entry_count; j++) {
            free(section->entries[j].key);
            free(section->entries[j].value);
        }
        free(section->entries);
        free(section->name);
        free(section->comment);
    }
    free(cfg->sections);
    free(cfg->path);
    free(cfg);
}

bool cfg_add_section(Cfg *cfg, const char *name, int line, Error *error) {
    if (cfg->section_count > MAX_LAYERS)
        return FAIL(error, "%s:%d: the network is over the limit of %d layers", cfg->path, line,
                    MAX_LAYERS);
    APPEND(cfg->sections, cfg->section_count,
           (CfgSection){.path = cfg->path, .name = must_strdup(name), .line = line});
    return true;
}

static CfgEntry *find_entry(const CfgSection *section, const char *key) {
    for (int i = 0; i < section->entry_count; i++)
        if (strcmp(section->entries[i].key, key) == 0)
            return &section->entries[i];
    return NULL;
}

const CfgEntry *cfg_find(const CfgSection *section, const char *key) {
    return find_entry(section, key);
}

static bool count_ignored_line(Cfg *cfg, int line, Error *error) {
    return ++cfg->ignored_lines <= MAX_IGNORED_LINES ||
           FAIL(error,
                "%s:%d: the file is over the limit of %d lines that are ignored; check the path",
                cfg->path, line, MAX_IGNORED_LINES);
}

bool cfg_add_entry(Cfg *cfg, const char *key, const char *value, int line, Error *error) {
    if (cfg->section_count == 0)
        return FAIL(error, "%s:%d: %.40s is set before any section; a cfg starts with [net]",
                    cfg->path, line, key);
    CfgSection *section = &cfg->sections[cfg->section_count - 1];
    const CfgEntry *first = cfg_find(section, key);
    if (first && strcmp(first->value, value) == 0)
        return true;
    if (first) {
        warning("%s:%d: duplicate %.40s=%.200s is ignored; as in Darknet, %.40s=%.200s on line %d "
                "counts",
                cfg->path, line, key, value, key, first->value, first->line);
        return count_ignored_line(cfg, line, error);
    }
    if (section->entry_count >= MAX_SECTION_KEYS)
        return FAIL(error, "%s:%d: the section is over the limit of %d keys", cfg->path, line,
                    MAX_SECTION_KEYS);
    APPEND(section->entries, section->entry_count,
           (CfgEntry){must_strdup(key), must_strdup(value), line});
    return true;
}

// Darknet deletes blanks everywhere, inside values too.
static void strip_blanks_and_comment(char *line) {
    char *to = line;
    for (const char *from = line; *from && *from != '#' && *from != ';';) {
        size_t blank = blank_length(from);
        if (blank)
            from += blank;
        else
            *to++ = *from++;
    }
    *to = '\0';
}

void cfg_set(CfgSection *section, const char *key, const char *value) {
    CfgEntry replacement = {must_strdup(key), must_strdup(value), 0};
    strip_blanks_and_comment(replacement.value);
    CfgEntry *entry = find_entry(section, key);
    if (!entry) {
        APPEND(section->entries, section->entry_count, replacement);
        return;
    }
    free(entry->key);
    free(entry->value);
    *entry = replacement;
}

void cfg_set_number(CfgSection *section, const char *key, double value) {
    char *text = must_format(value == floor(value) ? "%.0f" : "%.4g", value);
    cfg_set(section, key, text);
    free(text);
}

void cfg_remove(CfgSection *section, const char *key) {
    CfgEntry *entry = find_entry(section, key);
    if (!entry)
        return;
    free(entry->key);
    free(entry->value);
    CfgEntry *end = section->entries + --section->entry_count;
    memmove(entry, entry + 1, (size_t)(end - entry) * sizeof *entry);
}

Cfg *cfg_copy(const Cfg *cfg, const char *path) {
    Cfg *copy = cfg_create(path);
    for (const CfgSection *from = cfg->sections; from < cfg->sections + cfg->section_count;
         from++) {
        CfgSection section = {.path = copy->path,
                              .name = must_strdup(from->name),
                              .line = from->line,
                              .comment = from->comment ? must_strdup(from->comment) : NULL};
        for (const CfgEntry *entry = from->entries; entry < from->entries + from->entry_count;
             entry++)
            APPEND(section.entries, section.entry_count,
                   (CfgEntry){must_strdup(entry->key), must_strdup(entry->value), entry->line});
        APPEND(copy->sections, copy->section_count, section);
    }
    return copy;
}

CfgPlace cfg_place(const CfgSection *section, const char *key) {
    CfgPlace place;
    const CfgEntry *entry = key ? cfg_find(section, key) : NULL;
    if (entry && entry->line == 0)
        snprintf(place.text, sizeof place.text, "%s:%d (with --set)", section->path, section->line);
    else
        snprintf(place.text, sizeof place.text, "%s:%d", section->path,
                 entry ? entry->line : section->line);
    return place;
}

bool cfg_add_line(Cfg *cfg, char *line, int number, Error *error) {
    strip_blanks_and_comment(line);
    size_t length = strlen(line);
    if (length == 0)
        return true;
    if (line[0] == '[') {
        if (line[length - 1] != ']')
            return FAIL(error, "%s:%d: \"%.40s\" must be a name in brackets, alone on its line",
                        cfg->path, number, line);
        line[length - 1] = '\0';
        return cfg_add_section(cfg, line + 1, number, error);
    }
    char *equals = strchr(line, '=');
    if (!equals && cfg->section_count == 0)
        return FAIL(error,
                    "%s:%d: a cfg starts with [net]; check the path, or put # before this line",
                    cfg->path, number);
    if (!equals || equals == line || equals[1] == '\0') {
        warning("%s:%d: \"%.40s\" sets nothing and is ignored; write key=value", cfg->path, number,
                line);
        return count_ignored_line(cfg, number, error);
    }
    *equals = '\0';
    return cfg_add_entry(cfg, line, equals + 1, number, error);
}

Cfg *cfg_parse(TextFile *text, const char *path, Error *error) {
    Cfg *cfg = cfg_create(path);
    bool ok = true;
    for (char *line; ok && (line = text_next_line(text));)
        ok = cfg_add_line(cfg, line, text->line_number, error);
    text_close(text);
    if (ok)
        return cfg;
    cfg_free(cfg);
    return NULL;
}

Cfg *cfg_read(const char *path, Error *error) {
    TextFile text;
    return text_open(&text, path, MAX_CFG_BYTES, error) ? cfg_parse(&text, path, error) : NULL;
}

void cfg_print(const Cfg *cfg, FILE *stream) {
    for (int i = 0; i < cfg->section_count; i++) {
        const CfgSection *section = &cfg->sections[i];
        if (i > 0)
            fprintf(stream, "\n# %d%s%s\n", i - 1, section->comment ? " " : "",
                    section->comment ? section->comment : "");
        fprintf(stream, "[%s]\n", section->name);
        for (int j = 0; j < section->entry_count; j++)
            fprintf(stream, "%s=%s\n", section->entries[j].key, section->entries[j].value);
    }
}

bool cfg_write(const Cfg *cfg, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    cfg_print(cfg, file.stream);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}
