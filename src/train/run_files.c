#include "train/run_files.h"

#include "base/alloc.h"
#include "base/path.h"
#include "output/html_report.h"

// The copy of a user's cfg has another name than the original, which may lie in the same folder.
static char *model_path(const RunFiles *files, const char *extension) {
    const char *folder = files->start->folder, *name = path_name(files->network->cfg->path);
    return must_format("%s/%.*s%s.%s", folder, (int)strcspn(name, "."), name,
                       files->start->is_recipe ? "" : "_run", extension);
}

static bool write_manifest(const RunFiles *files, RunManifest manifest, Error *error) {
    const char *const suffixes[] = {"best.weights", "final.weights", "last.weights"};
    char *paths[COUNT_OF(suffixes)], *cfg = model_path(files, "cfg");
    char *names = model_path(files, "names");
    const char *weights[COUNT_OF(suffixes)];
    for (int i = 0; i < COUNT_OF(suffixes); i++) {
        paths[i] = checkpoint_path(files->start->folder, files->network, suffixes[i]);
        weights[i] = path_name(paths[i]);
    }
    int skipped = !files->scored; // the folder's best weights would be an earlier run's
    manifest.cfg = path_name(cfg);
    manifest.names = path_name(names);
    manifest.weights = weights + skipped;
    manifest.weights_count = COUNT_OF(weights) - skipped;
    bool ok = run_manifest_write(&manifest, files->start->folder, error);
    for (int i = 0; i < COUNT_OF(paths); i++)
        free(paths[i]);
    free(names);
    free(cfg);
    return ok;
}

bool run_files_write(const RunFiles *files, Error *error) {
    char *cfg = model_path(files, "cfg"), *names = model_path(files, "names");
    bool is_new_recipe = files->start->is_recipe && !files->start->weights;
    bool ok = cfg_write(files->network->cfg, cfg, error) &&
              names_write(files->names, names, error) &&
              (!is_new_recipe ||
               checkpoint_save_weights(files->start->folder, files->network, "initial", error)) &&
              write_manifest(files, (RunManifest){0}, error);
    free(names);
    free(cfg);
    return ok;
}

bool run_files_add_result(const RunFiles *files, const RunResult *result, Error *error) {
    return write_manifest(files, (RunManifest){.result = *result}, error);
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
