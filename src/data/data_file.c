#include "data/data_file.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "base/text.h"
#include "cfg/keys.h"
#include "cfg/letter_case.h"
#include "data/moved_paths.h"
#include "data/split_names.h"
#include "input/list.h"

static const Key data_keys[] = {
    TEXT_KEY(DataFile, train),
    TEXT_KEY(DataFile, valid),
    TEXT_KEY(DataFile, test),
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
    {0},
};

static bool names_an_input(const char *key) {
    static const char *const inputs[] = {"train", "valid",  "test", "difficult",
                                         "names", "labels", "map"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        if (strcasecmp(key, inputs[i]) == 0)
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
    // CVAT names the keys after its subsets.
    if (isupper((unsigned char)key[0]) && split_of_word(key, strlen(key)) != SPLIT_UNNAMED)
        key = split_names[split_of_word(key, strlen(key))];
    char *value = names_an_input(key)
                      ? follow_move(find_written_path(written, cfg->path), cfg->path)
                      : tidy_path(written);
    if (names_an_input(key))
        note_input(value);
    bool ok = value[0] == '\0' || cfg_add_entry(cfg, key, value, number, error);
    free(value);
    return ok;
}

static DataFile *data_file_create(const char *path) {
    DataFile *data = NEW(DataFile);
    Error never;
    data->text = cfg_create(path);
    cfg_add_section(data->text, "data", 1, &never);
    data->path = data->text->path;
    data->section = data->text->sections;
    return data;
}

static DataFile *read_keys(const char *path, Error *error) {
    TextFile text;
    if (!text_open(&text, path, MAX_CFG_BYTES, error))
        return NULL;
    DataFile *data = data_file_create(path);
    bool ok = true;
    for (char *line; ok && (line = text_next_line(&text));)
        ok = parse_line(data->text, without_comment(line), text.line_number, error);
    text_close(&text);
    cfg_normalize_case(data->text);
    if (!ok || !keys_read(data_keys, data->section, data, error)) {
        data_file_free(data);
        return NULL;
    }
    keys_warn_unknown(data->section, data_keys, NULL);
    return data;
}

// The folder's one .data file, unless a data.yaml describes the set. To be freed.
static char *find_data_file(const char *path) {
    DIR *folder = opendir(path);
    char *found = NULL;
    int descriptions = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        bool is_data = entry->d_name[0] != '.' && path_has_extension(entry->d_name, "data");
        descriptions += is_data || strcmp(entry->d_name, "data.yaml") == 0;
        if (is_data && !found)
            found = path_join(path, entry->d_name);
    }
    if (folder)
        closedir(folder);
    if (found && descriptions == 1 && path_is_file(found))
        return found;
    free(found);
    return NULL;
}

DataFile *data_file_read(const char *path, Error *error) {
    if (path_has_extension(path, "zip tar gz tgz") && path_is_file(path)) {
        error_set(error, ERROR_GENERAL, "%s: unpack the archive, and give its folder", path);
        return NULL;
    }
    if (!path_is_folder(path) &&
        !(path_has_extension(path, "yaml yml json xml") && path_is_file(path)))
        return read_keys(path, error);
    char *inner = find_data_file(path);
    DataFile *data = inner ? read_keys(inner, error) : data_file_create(path);
    if (data) {
        data->is_export = !inner;
        data->in_folder = inner != NULL;
        data->backup = NULL; // a labelling tool's placeholder
    }
    free(inner);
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
