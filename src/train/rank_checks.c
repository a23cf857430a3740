#include "train/rank_checks.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/path.h"

static bool agree(Ranks *ranks, uint64_t hash, const char *subject, const char *fix, Error *error) {
    uint64_t *hashes = ranks_gather(ranks, &hash, sizeof hash);
    int other = 1;
    while (other < ranks->count && hashes[other] == hashes[0])
        other++;
    free(hashes);
    return other == ranks->count ||
           FAIL(error, "ranks 0 and %d disagree on %s; %s", other, subject, fix);
}

static uint64_t hash_cfg(const Cfg *cfg) {
    uint64_t hash = HASH_START;
    for (int i = 0; i < cfg->section_count; i++) {
        const CfgSection *section = &cfg->sections[i];
        uint64_t entries = 0; // in any order
        for (int j = 0; j < section->entry_count; j++)
            entries += hash_text(hash_text(HASH_START, section->entries[j].key),
                                 section->entries[j].value);
        hash = hash_bytes(hash_text(hash, section->name), &entries, sizeof entries);
    }
    return hash;
}

static uint64_t hash_options(const NetSettings *net, const Device *device, const DataFile *data,
                             const SessionOptions *options) {
    int values[] = {net->batch,
                    net->subdivisions,
                    device->target.is_gpu,
                    (int)options->program.compile.precision,
                    options->validates,
                    options->validation_epochs,
                    options->stop_at,
                    options->patience,
                    data->saveweights};
    return hash_bytes(HASH_START, values, sizeof values);
}

// Each machine may keep its copy in another folder.
static uint64_t hash_dataset(const Dataset *dataset) {
    uint64_t hash = HASH_START;
    for (int i = 0; i < dataset->count; i++) {
        const Sample *sample = &dataset->samples[i];
        struct stat status;
        off_t size = stat(sample->path, &status) == 0 ? status.st_size : 0;
        hash = hash_bytes(hash_text(hash, path_name(sample->path)), &size, sizeof size);
        hash = hash_bytes(hash, sample->truths.items, sizeof(Truth) * sample->truths.count);
    }
    return hash;
}

static bool check_batch_divides(const Network *network, int count, Error *error) {
    const NetSettings *net = &network->settings;
    long parts = (long)count * net->subdivisions, below = net->batch / parts * parts;
    if (below == net->batch)
        return true;
    error_set(error, ERROR_GENERAL,
              "%s: batch=%d does not divide among %d ranks with subdivisions=%d each; use ",
              cfg_place(&network->cfg->sections[0], "batch").text, net->batch, count,
              net->subdivisions);
    if (below > 0)
        error_append(error, "batch=%ld or ", below);
    error_append(error, "batch=%ld", below + parts);
    if (net->batch % count == 0) {
        int subdivisions = net->subdivisions;
        while (net->batch / count % subdivisions != 0)
            subdivisions--;
        error_append(error, ", or subdivisions=%d", subdivisions);
    }
    return false;
}

bool check_ranks_share_job(const Network *network, const Device *device, const DataFile *data,
                           const Splits *splits, const SessionOptions *options, Error *error) {
    Ranks *ranks = options->ranks;
    const char *data_fix = "give each the same list, pictures and labels";
    return agree(ranks, hash_cfg(network->cfg), "the cfg", "give each the same file and --set",
                 error) &&
           agree(ranks, hash_options(&network->settings, device, data, options), "the options",
                 "give each the same command line and DATA file, and a GPU to all or to none",
                 error) &&
           agree(ranks, hash_dataset(&splits->train), "the training data", data_fix, error) &&
           agree(ranks, hash_dataset(&splits->valid), "the validation data", data_fix, error) &&
           check_batch_divides(network, ranks->count, error);
}

bool check_ranks_share_start(Ranks *ranks, const Network *network, const TrainingState *state,
                             Error *error) {
    if (!ranks)
        return true;
    uint64_t hash = hash_bytes(HASH_START, &network->seen, sizeof network->seen);
    hash = hash_bytes(hash, &state->run_state, sizeof state->run_state);
    hash = hash_bytes(hash, network->parameter_values,
                      sizeof(float) * network_parameter_size(network));
    hash = hash_bytes(hash, state->optimiser, sizeof(float) * state->optimiser_count);
    return agree(ranks, hash, "the weights to start from",
                 "give each the same WEIGHTS and --seed, and to resume, a folder that all can read",
                 error);
}

typedef struct {
    int width, height; // 0 for a picture that has a fault
} Extent;

static Extent *measure_share(Dataset *dataset, Share share) {
    Extent *extents = NEW_ARRAY(Extent, share.count);
#pragma omp parallel for schedule(dynamic, 4)
    for (int i = 0; i < share.count; i++) {
        Sample *sample = &dataset->samples[share.first + i];
        Faults faults = {0};
        dataset_check_pictures(&(Dataset){dataset->list, sample, 1}, &faults);
        if (faults.count == 0)
            extents[i] = (Extent){sample->width, sample->height};
        faults_free(&faults);
    }
    return extents;
}

// All ranks look again at a picture that has a fault, and so all can tell of it.
void check_pictures_together(Ranks *ranks, Dataset *dataset, Faults *faults) {
    if (dataset->count == 0 || dataset->samples[0].width > 0) // checked already, by every rank
        return;
    Share share = rank_share(ranks, dataset->count);
    size_t count = (size_t)share.count;
    Extent *own = measure_share(dataset, share);
    Extent *all = ranks_concatenate(ranks, own, sizeof *own, &count);
    for (int i = 0; i < dataset->count; i++) {
        dataset->samples[i].width = all[i].width;
        dataset->samples[i].height = all[i].height;
        if (all[i].width == 0)
            dataset_check_pictures(&(Dataset){dataset->list, &dataset->samples[i], 1}, faults);
    }
    free(own);
    free(all);
}

void share_first_ranks_weights(Ranks *ranks, Network *network) {
    if (!ranks)
        return;
    size_t own = network_parameter_size(network), count = ranks->index == 0 ? own : 0;
    float *first = ranks_concatenate(ranks, network->parameter_values, sizeof(float), &count);
    if (count == own) // check_ranks_share_job reports cfgs that differ
        memcpy(network->parameter_values, first, count * sizeof(float));
    free(first);
}
