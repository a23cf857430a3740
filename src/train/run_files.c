#include "train/run_files.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file_guard.h"
#include "base/path.h"
#include "output/html_report.h"

// The copy of a user's cfg has another name than the original, which may lie in the same folder.
static char *model_path(const RunFiles *files, const char *extension) {
    const char *folder = files->start->folder, *name = path_name(files->network->cfg->path);
    return must_format("%s/%.*s%s.%s", folder, (int)strcspn(name, "."), name,
                       files->start->is_recipe ? "" : "_run", extension);
}

bool run_files_write_manifest(const RunFiles *files, const char *weights_suffix,
                              const RunResult *result, Error *error) {
    const char *folder = files->start->folder;
    char *cfg = model_path(files, "cfg"), *names = model_path(files, "names");
    char *weights = weights_suffix ? checkpoint_path(folder, files->network, weights_suffix) : NULL;
    RunManifest manifest = {path_name(cfg), path_name(names), weights ? path_name(weights) : NULL,
                            *result};
    bool ok = run_manifest_write(&manifest, folder, error);
    free(weights);
    free(names);
    free(cfg);
    return ok;
}

static bool sections_are_equal(const CfgSection *a, const CfgSection *b) {
    bool equal = strcmp(a->name, b->name) == 0 && a->entry_count == b->entry_count;
    for (int i = 0; equal && i < a->entry_count; i++) {
        const CfgEntry *other = cfg_find(b, a->entries[i].key);
        equal = other && strcmp(other->value, a->entries[i].value) == 0;
    }
    return equal;
}

// A resumed recipe was read from this file, whose comments stay unless an option has changed a key.
static bool is_saved_already(const RunFiles *files, const char *path) {
    const Cfg *cfg = files->network->cfg;
    Error unreadable;
    Cfg *saved =
        files->start->is_recipe && files->start->weights ? cfg_read(path, &unreadable) : NULL;
    bool equal = saved && saved->section_count == cfg->section_count;
    for (int i = 0; equal && i < cfg->section_count; i++)
        equal = sections_are_equal(&cfg->sections[i], &saved->sections[i]);
    if (saved)
        forget_input(path);
    cfg_free(saved);
    return equal;
}

// Read past the write guard, which would take the file for an input.
static bool holds_other_text(const char *path, const char *text, size_t length) {
    if (!path_is_file(path))
        return false;
    FILE *stream = fopen(path, "rbe");
    char *held = NEW_ARRAY(char, length + 1);
    bool is_equal =
        stream && fread(held, 1, length + 1, stream) == length && memcmp(held, text, length) == 0;
    if (stream)
        fclose(stream);
    free(held);
    return !is_equal;
}

bool run_files_replace_other_model(const RunFiles *files) {
    char *cfg = model_path(files, "cfg"), *names = model_path(files, "names"), *text;
    size_t length;
    FILE *stream = must_open_memory(&text, &length);
    cfg_print(files->network->cfg, stream);
    size_t cfg_length = (size_t)ftell(stream);
    names_print(files->names, stream);
    must_close_memory(stream);
    bool differs = (!is_saved_already(files, cfg) && holds_other_text(cfg, text, cfg_length)) ||
                   holds_other_text(names, text + cfg_length, length - cfg_length);
    free(text);
    free(names);
    free(cfg);
    return differs;
}

bool run_files_write_model(const RunFiles *files, Error *error) {
    char *cfg = model_path(files, "cfg"), *names = model_path(files, "names");
    bool is_new_recipe = files->start->is_recipe && !files->start->weights;
    bool ok = (is_saved_already(files, cfg) || cfg_write(files->network->cfg, cfg, error)) &&
              names_write(files->names, names, error) &&
              (!is_new_recipe ||
               checkpoint_save_weights(files->start->folder, files->network, "initial", error));
    free(names);
    free(cfg);
    return ok;
}

bool run_files_write_report(const RunFiles *files, int best_iteration, const Scores *scores,
                            const RunLog *log, Error *error) {
    RunCurves curves;
    run_log_curves(log, &curves);
    char *subtitle = must_format("The best weights, of iteration %d", best_iteration);
    char *path = path_join(files->start->folder, HTML_REPORT_NAME);
    HtmlReport report = {path_name(files->network->cfg->path),
                         subtitle,
                         files->names,
                         files->scored,
                         scores,
                         curves.plots,
                         COUNT_OF(curves.plots)};
    bool ok = html_report_write(&report, path, error);
    free(path);
    free(subtitle);
    return ok;
}
