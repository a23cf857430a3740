#include "train/earlier_run.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "image/maker_mark.h"
#include "output/html_report.h"
#include "train/recipe.h"

bool run_lock_take(RunLock *lock, const char *folder, const Network *network, Error *error) {
    char *visible = checkpoint_path(folder, network, "lock");
    *lock = (RunLock){.path = must_format("%s/.%s", folder, path_name(visible)),
                      .new_folder = path_exists(folder) ? NULL : folder};
    free(visible);
    if (!make_folders(folder, error))
        return false;
    lock->file = open_locked(lock->path, error);
    if (!lock->file && is_locked(lock->path))
        return FAIL(error,
                    "%s: another run is training %s in this folder; wait for it to end, or choose "
                    "another folder",
                    folder, path_name(network->cfg->path));
    return lock->file != NULL;
}

void run_lock_release(RunLock *lock) {
    if (lock->file) {
        unlink(lock->path);
        fclose(lock->file);
        if (lock->new_folder)
            rmdir(lock->new_folder);
    }
    free(lock->path);
    *lock = (RunLock){0};
}

// As earlier/STEM.N.weights with the first N that is free, unless a copy is there already.
static bool keep_copy(const char *folder, const char *path, Error *error) {
    if (!path_is_file(path))
        return true;
    const char *name = path_name(path), *extension = path_extension(path);
    char *copy = NULL;
    int number = 1;
    do {
        free(copy);
        copy = must_format("%s/earlier/%.*s.%d%s", folder, (int)(extension - name), name, number++,
                           extension);
    } while (path_exists(copy) && !files_are_equal(path, copy));
    bool is_new = !path_exists(copy);
    bool ok = !is_new || (make_folders_above(copy, error) && file_copy(path, copy, error));
    if (ok && is_new)
        note("this run may replace %s, so a copy is kept as %s", path, copy);
    free(copy);
    return ok;
}

// If the starting weights are FOLDER/STEM_SUFFIX, gives SUFFIX, to be freed.
static char *suffix_of_start(const StartOptions *start, const Network *network) {
    char *target = start->weights ? realpath(start->weights, NULL) : NULL;
    const char *underscore = target ? strrchr(path_name(target), '_') : NULL;
    char *path = underscore ? checkpoint_path(start->folder, network, underscore + 1) : NULL;
    char *suffix = path && same_file(path, target) ? must_strdup(underscore + 1) : NULL;
    free(path);
    free(target);
    return suffix;
}

static bool release_file(const StartOptions *start, const Network *network, const char *suffix,
                         bool keeps_copy, Error *error) {
    char *path = checkpoint_path(start->folder, network, suffix);
    bool ok = !keeps_copy || keep_copy(start->folder, path, error);
    forget_input(path);
    free(path);
    return ok;
}

// A recipe's cfg may have been edited, and the weights that are kept are of no use without it.
static bool release_recipe(const StartOptions *start, bool keeps_copy, Error *error) {
    const char *const names[] = {RECIPE_STEM ".cfg", RECIPE_STEM ".names"};
    bool ok = true;
    for (int i = 0; ok && i < COUNT_OF(names); i++) {
        char *path = path_join(start->folder, names[i]);
        ok = !keeps_copy || keep_copy(start->folder, path, error);
        forget_input(path);
        free(path);
    }
    return ok;
}

// In a folder that no run has used, a file with one of a run's names is the user's own.
static bool keep_foreign_files(const char *folder, Error *error) {
    const char *const names[] = {"first_batch.jpg", "chart.svg", "classes.names",
                                 "log.jsonl",       "run.json",  HTML_REPORT_NAME};
    char *preview = path_join(folder, names[0]);
    bool is_run_folder = path_exists(preview) && !lacks_maker_mark(preview), ok = true;
    free(preview);
    for (int i = 0; ok && !is_run_folder && i < COUNT_OF(names); i++) {
        char *path = path_join(folder, names[i]);
        ok = keep_copy(folder, path, error);
        forget_input(path);
        free(path);
    }
    return ok;
}

static bool has_file(const StartOptions *start, const Network *network, const char *suffix) {
    char *path = checkpoint_path(start->folder, network, suffix);
    bool exists = path_is_file(path);
    free(path);
    return exists;
}

bool keep_earlier_weights(const RunFiles *files, bool continues, Error *error) {
    const StartOptions *start = files->start;
    const Network *network = files->network;
    // A run that was killed before its first checkpoint leaves nothing worth a copy.
    bool keeps_model = !continues && (has_file(start, network, "best.weights") ||
                                      has_file(start, network, "final.weights") ||
                                      run_files_replace_other_model(files));
    char *suffix = suffix_of_start(start, network);
    bool ok = (continues || (keep_foreign_files(start->folder, error) &&
                             release_file(start, network, "run.cfg", keeps_model, error))) &&
              (!start->is_recipe || release_recipe(start, keeps_model, error)) &&
              (!suffix || strcmp(suffix, "initial.weights") == 0 ||
               release_file(start, network, suffix,
                            !continues || strcmp(suffix, "last.weights") != 0, error)) &&
              release_file(start, network, "best.weights", !continues, error) &&
              release_file(start, network, "final.weights", !continues, error) &&
              release_file(start, network, "last.weights", false, error) &&
              release_file(start, network, "last.state", false, error);
    free(suffix);
    return ok;
}
