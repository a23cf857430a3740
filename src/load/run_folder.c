#include "load/run_folder.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/file_guard.h"
#include "base/json.h"
#include "base/path.h"
#include "model/weights.h"

#define MANIFEST_NAME "run.json"
enum { VERSION = 1, MAX_MANIFEST_BYTES = 1 << 20 };

bool run_manifest_write(const RunManifest *manifest, const char *folder, Error *error) {
    char *path = path_join(folder, MANIFEST_NAME);
    forget_input(path);
    AtomicFile file;
    bool ok = atomic_file_open(&file, path, error);
    free(path);
    if (!ok)
        return false;
    cJSON *document = cJSON_CreateObject();
    cJSON_AddNumberToObject(document, "version", VERSION);
    cJSON_AddStringToObject(document, "cfg", manifest->cfg);
    cJSON_AddStringToObject(document, "names", manifest->names);
    if (manifest->weights)
        cJSON_AddStringToObject(document, "weights", manifest->weights);
    if (manifest->result.is_known) {
        json_add_rounded(document, "ap50", manifest->result.ap50);
        json_add_rounded(document, "ap", manifest->result.ap);
        json_add_rounded(document, "best_f1", manifest->result.best_f1);
        json_add_rounded(document, "best_thresh", manifest->result.best_thresh);
    }
    json_print_document(file.stream, document);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

static const cJSON *member(const cJSON *manifest, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(manifest, key);
}

static bool check_manifest(const cJSON *manifest, const char *path, Error *error) {
    double version = cJSON_GetNumberValue(member(manifest, "version"));
    if (version > VERSION)
        return FAIL(error, "%s: its format has version %g, and this nn reads version %d; update nn",
                    path, version, VERSION);
    return (version == VERSION && cJSON_IsString(member(manifest, "cfg")) &&
            cJSON_IsString(member(manifest, "names"))) ||
           FAIL(error, "%s: the file is damaged; give the run's cfg and weights instead", path);
}

static cJSON *read_manifest(const char *folder, Error *error) {
    char *path = path_join(folder, MANIFEST_NAME), *text = NULL;
    size_t size;
    if (path_exists(path))
        text = file_read(path, MAX_MANIFEST_BYTES, &size, error);
    else
        error_set(error, ERROR_GENERAL,
                  "%s has no " MANIFEST_NAME ", so it is not the folder of a run; give the folder "
                  "that nn train wrote, or a cfg and its weights",
                  folder);
    cJSON *manifest = text ? cJSON_Parse(text) : NULL;
    if (text && !check_manifest(manifest, path, error)) {
        cJSON_Delete(manifest);
        manifest = NULL;
    }
    free(text);
    free(path);
    return manifest;
}

bool run_folder_read(Model *model, const char *folder, TextList overrides, Error *error) {
    cJSON *manifest = read_manifest(folder, error);
    if (!manifest)
        return false;
    char *cfg = path_join(folder, member(manifest, "cfg")->valuestring);
    char *names = path_join(folder, member(manifest, "names")->valuestring);
    const char *weights_name = cJSON_GetStringValue(member(manifest, "weights"));
    char *weights = weights_name ? path_join(folder, weights_name) : NULL;
    model->network = weights ? load_cfg_network(cfg, overrides, error) : NULL;
    model->source_has_weights = true;
    bool ok = (weights ||
               FAIL(error, "%s holds no weights yet; let its run go on, or --resume it", folder)) &&
              model->network && weights_load(model->network, weights, error) &&
              names_read(&model->names, names, error) &&
              names_fit(&model->names, names, network_output_classes(model->network), cfg, error);
    free(weights);
    free(names);
    free(cfg);
    cJSON_Delete(manifest);
    return ok;
}
