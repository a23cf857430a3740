#include "train/job.h"

#include "base/alloc.h"
#include "base/path.h"
#include "model/network.h"
#include "train/rank_checks.h"
#include "train/settings.h"

#define DEFAULT_FOLDER "run"

static bool uses_recipe(ModelSource model) {
    return !model.path || path_is_folder(model.path) || path_has_extension(model.path, "onnx");
}

static bool choose_folder(TrainingJob *job, Error *error) {
    StartOptions *start = &job->options.start;
    if (!start->folder)
        start->folder = job->data->backup;
    if (!start->folder && (start->is_recipe || job->data->is_export))
        start->folder = DEFAULT_FOLDER;
    return start->folder ||
           FAIL_AS(error, ERROR_USAGE,
                   "%s has no backup=, so give a folder for the checkpoints with --out",
                   job->data->path);
}

static unsigned split_parts(const TrainingJob *job) {
    unsigned parts = SPLITS_ALL;
    if (!job->options.validates)
        parts &= ~SPLITS_SCORED;
    else if (job->options.start.is_recipe)
        parts |= SPLITS_HOLD_OUT;
    return parts;
}

static bool apply_size(Network *network, int size, Error *error) {
    if (!network_resize(network, size, size, error))
        return false;
    network->settings.width = network->settings.height = size;
    cfg_set_number(&network->cfg->sections[0], "width", size);
    cfg_set_number(&network->cfg->sections[0], "height", size);
    return true;
}

static void apply_batch(Network *network, int batch) {
    NetSettings *settings = &network->settings;
    settings->batch = batch;
    while (settings->batch % settings->subdivisions != 0)
        settings->subdivisions--;
    cfg_set_number(&network->cfg->sections[0], "batch", batch);
    cfg_set_number(&network->cfg->sections[0], "subdivisions", settings->subdivisions);
}

static void apply_epochs(Network *network, int epochs, int pictures) {
    int batch = max_int(pictures_per_iteration(network), 1);
    network->settings.max_batches = iterations_for_epochs(epochs, pictures, batch);
    cfg_set_number(&network->cfg->sections[0], "max_batches", network->settings.max_batches);
}

// Several ranks check the pictures together, once they have a session.
static bool open_cfg(TrainingJob *job, const JobRequest *request, ModelSource source,
                     Error *error) {
    ModelRequest opening = {.source.path = source.path,
                            .overrides = request->overrides,
                            .devices = request->device,
                            .skips_random_weights = true};
    if (!model_open(&job->model, &opening, error))
        return false;
    Network *network = job->model.network;
    job->options.start.weights = source.weights;
    if (request->asked.size && !apply_size(network, request->asked.size, error))
        return false;
    if (request->asked.batch)
        apply_batch(network, request->asked.batch);
    job->splits = splits_read(job->data, network,
                              split_parts(job) & ~(job->options.ranks ? SPLITS_PICTURES : 0));
    if (request->asked.epochs && job->splits.train.count > 0)
        apply_epochs(network, request->asked.epochs, job->splits.train.count);
    return true;
}

static bool open_recipe(TrainingJob *job, const JobRequest *request, Error *error) {
    ModelRequest opening = {
        .source = request->model, .devices = request->device, .needs_names = true};
    if (!model_open(&job->model, &opening, error))
        return false;
    job->splits = splits_read(job->data, NULL, split_parts(job));
    if (job->splits.faults.errors > 0)
        return faults_allow_use(&job->splits.faults, error);
    RecipeOptions options = {request->asked,
                             request->overrides,
                             job->recipe_cfg,
                             job->options.start.seed,
                             rank_count(job->options.ranks),
                             job->model.devices[0]->target.is_gpu};
    Network *network = recipe_create(&job->model, &job->splits, &options, error);
    network_free(job->model.network);
    job->model.network = network;
    if (network) // measured statistics may differ in their last bits between processors
        share_first_ranks_weights(job->options.ranks, network);
    return network != NULL;
}

bool job_open(TrainingJob *job, const JobRequest *request, Error *error) {
    *job = (TrainingJob){.data = data_file_read(request->data, error), .options = request->options};
    StartOptions *start = &job->options.start;
    start->is_recipe = uses_recipe(request->model);
    if (!job->data || !choose_folder(job, error))
        return false;
    if (!start->is_recipe)
        return open_cfg(job, request, request->model, error);
    job->recipe_cfg = path_join(start->folder, RECIPE_STEM ".cfg");
    job->recipe_weights = path_join(start->folder, RECIPE_STEM "_initial.weights");
    if (start->resume && path_exists(job->recipe_cfg) && path_exists(job->recipe_weights))
        return open_cfg(job, request, (ModelSource){job->recipe_cfg, job->recipe_weights}, error);
    return open_recipe(job, request, error);
}

void job_close(TrainingJob *job) {
    splits_free(&job->splits);
    model_free(&job->model);
    data_file_free(job->data);
    free(job->recipe_cfg);
    free(job->recipe_weights);
}
