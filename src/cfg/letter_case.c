#include "cfg/letter_case.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

static char *usual_spelling(const char *word) {
    static const char *const with_capitals[] = {"B1", "B2", "Gaussian_yolo",
                                                "workspace_size_limit_MB"};
    for (int i = 0; i < COUNT_OF(with_capitals); i++)
        if (strcasecmp(word, with_capitals[i]) == 0)
            return must_strdup(with_capitals[i]);
    char *lower = must_strdup(word);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return lower;
}

static void respell(char **word, bool is_key, const CfgSection *section, int line, int *count) {
    char *usual = usual_spelling(*word);
    if (strcmp(usual, *word) == 0 || (is_key && cfg_find(section, usual))) {
        free(usual);
        return;
    }
    if (++*count == 1)
        warning("%s:%d: %.40s is read as %.40s, and so on for any others; Darknet itself knows "
                "only that spelling",
                section->path, line, *word, usual);
    free(*word);
    *word = usual;
}

void cfg_normalize_case(Cfg *cfg) {
    int count = 0;
    for (int i = 0; i < cfg->section_count; i++) {
        CfgSection *section = &cfg->sections[i];
        respell(&section->name, false, section, section->line, &count);
        for (int j = 0; j < section->entry_count; j++)
            respell(&section->entries[j].key, true, section, section->entries[j].line, &count);
    }
}
