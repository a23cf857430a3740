#include "data/data_file.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file_guard.h"
#include "base/text.h"
#include "cfg/keys.h"
#include "input/list.h"

static const Key data_keys[] = {
    TEXT_KEY(DataFile, train),
    TEXT_KEY(DataFile, valid),
    TEXT_KEY(DataFile, difficult),
    TEXT_KEY(DataFile, names),
    TEXT_KEY(DataFile, labels),
    TEXT_KEY(DataFile, map),
    TEXT_KEY(DataFile, backup),
    TEXT_KEY(DataFile, results),
    TEXT_KEY(DataFile, eval),
    INT_KEY(DataFile, classes, NULL, 1, MAX_CHANNELS),
    INT_KEY(DataFile, top, NULL, 1, MAX_CHANNELS),
    INT_KEY(DataFile, saveweights, NULL, 1, INT_MAX),
    INT_KEY(DataFile, savelast, NULL, 1, INT_MAX),
    IGNORED_KEY("leaves"),
    IGNORED_KEY("test"),
    {0},
};

static bool names_an_input(const char *key) {
    static const char *const inputs[] = {"train", "valid", "difficult", "names", "labels", "map"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        if (strcmp(key, inputs[i]) == 0)
            return true;
    return false;
}

// Unlike a cfg's values, these are paths: they keep their inner blanks, and a # within a word.
static char *without_comment(char *line) {
    char *end = line;
    while (*end && !(strchr("#;", *end) && (end == line || strchr(" \t", end[-1]))))
        end++;
    *end = '\0';
    return trim_blanks(line);
}

static bool parse_line(Cfg *cfg, char *line, int number, Error *error) {
    if (line[0] == '\0')
        return true;
    char *equals = strchr(line, '=');
    if (!equals)
        return FAIL(error,
                    "%s:%d: \"%.40s\" is not key=value; a .data file has lines such as "
                    "train=train.txt. Check the order of the arguments, or put # before the line",
                    cfg->path, number, line);
    *equals = '\0';
    const char *key = trim_blanks(line), *written = trim_blanks(equals + 1);
    char *value = names_an_input(key) ? find_written_path(written, cfg->path) : tidy_path(written);
    if (names_an_input(key))
        note_input(value);
    bool ok = value[0] == '\0' || cfg_add_entry(cfg, key, value, number, error);
    free(value);
    return ok;
}

DataFile *data_file_read(const char *path, Error *error) {
    TextFile text;
    if (!text_open(&text, path, MAX_CFG_BYTES, error))
        return NULL;
    DataFile *data = NEW(DataFile);
    data->text = cfg_create(path);
    bool ok = cfg_add_section(data->text, "data", 1, error);
    data->path = data->text->path;
    data->section = data->text->sections;
    for (char *line; ok && (line = text_next_line(&text));)
        ok = parse_line(data->text, without_comment(line), text.line_number, error);
    text_close(&text);
    if (!ok || !keys_read(data_keys, data->section, data, error)) {
        data_file_free(data);
        return NULL;
    }
    keys_warn_unknown(data->section, data_keys, NULL);
    return data;
}

void data_file_free(DataFile *data) {
    if (data)
        cfg_free(data->text);
    free(data);
}

const char *data_file_names(const DataFile *data) {
    return data->names ? data->names : data->labels;
}
