// An entry is the format's name and a checksum, the key, and the value, with a newline between.
#include "runtime/plan_cache.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "base/hash.h"

enum { MAX_ENTRY_BYTES = 16 << 20 };

// FNV-1a.
static char *cache_folder(void) {
    static const char *const places[][2] = {
        {"NN_CACHE", ""}, {"XDG_CACHE_HOME", "/nn"}, {"HOME", "/.cache/nn"}};
    for (int i = 0; i < COUNT_OF(places); i++) {
        const char *root = getenv(places[i][0]);
        if (root && *root)
            return must_format("%s%s", root, places[i][1]);
    }
    return NULL;
}

static char *entry_path(const char *folder, const char *key) {
    return must_format("%s/%016" PRIx64 ".plan", folder, hash_text(HASH_START, key));
}

static char *entry_text(const char *key, const char *value) {
    return must_format("nn plan 1 %016" PRIx64 "\n%s\n%s", hash_text(HASH_START, value), key,
                       value);
}

static char *checked_value(const char *text, const char *key) {
    const char *key_line = strchr(text, '\n'),
               *value_line = key_line ? strchr(key_line + 1, '\n') : NULL;
    if (!value_line)
        return NULL;
    char *expected = entry_text(key, value_line + 1);
    bool is_intact = strcmp(text, expected) == 0;
    free(expected);
    return is_intact ? must_strdup(value_line + 1) : NULL;
}

char *plan_cache_read(const char *key) {
    char *folder = cache_folder();
    if (!folder)
        return NULL;
    Error ignored;
    size_t size;
    struct stat status;
    char *path = entry_path(folder, key);
    char *text = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                     ? file_read(path, MAX_ENTRY_BYTES, &size, &ignored)
                     : NULL;
    char *value = text ? checked_value(text, key) : NULL;
    free(text);
    free(path);
    free(folder);
    return value;
}

void plan_cache_write(const char *key, const char *value) {
    char *folder = cache_folder();
    Error ignored;
    if (folder && make_folders(folder, &ignored)) {
        char *path = entry_path(folder, key), *text = entry_text(key, value);
        forget_input(path);
        file_write(path, text, strlen(text), &ignored);
        free(text);
        free(path);
    }
    free(folder);
}
