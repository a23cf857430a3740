#include "train/rig.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "classify/accuracy.h"
#include "detect/evaluate.h"
#include "train/loader.h"

enum { TRIAL_PICTURES = 32 };

// A size that the layers cannot take would otherwise end the run when it is first drawn.
static bool check_sizes(const Rig *rig, Error *error) {
    enum { TRIED_ITERATIONS = 2000 };
    Network *network = rig->network;
    for (int i = min_int(network->settings.max_batches, TRIED_ITERATIONS); i > 0; i--) {
        Shape size = size_for_iteration(network, rig->cfg_size, rig->seed, i);
        if (!same_plane(size, network->input) &&
            !network_resize(network, size.width, size.height, error)) {
            error_prepend(error,
                          "random= trains at %d x %d too; make resize_step in [net] a multiple of "
                          "the network's stride. ",
                          size.width, size.height);
            return false;
        }
    }
    return true;
}

static void report_failures(Ranks *ranks, int count, const Error *first) {
    size_t told = count > 0;
    Error *firsts = ranks_concatenate(ranks, first, sizeof *first, &told);
    count = (int)ranks_total(ranks, count);
    if (count > 0)
        warning("validation failed on %d pictures: %s", count, firsts->message);
    free(firsts);
}

static bool score_detector(const Rig *rig, const Dataset *dataset, ProgramOptions program,
                           bool is_trial, float *result, Error *error) {
    EvaluationOptions options = evaluation_defaults(rig->network, program);
    if (is_trial) // untrained weights see objects everywhere
        options.detector.threshold = 1;
    else
        options.ranks = rig->ranks;
    Evaluation evaluation;
    if (!evaluate(rig->network, rig->device, dataset, &options, &evaluation, error))
        return false;
    if (!is_trial)
        report_failures(rig->ranks, evaluation.failures, &evaluation.first_failure);
    *result = (float)evaluation.scores.overall.ap50;
    scores_free(&evaluation.scores);
    return true;
}

static bool score_classifier(const Rig *rig, const Dataset *dataset, ProgramOptions program,
                             bool is_trial, float *result, Error *error) {
    AccuracyOptions options = {program, .top = 1};
    Accuracy accuracy;
    if (!measure_accuracy(rig->network, rig->device, dataset, &options, &accuracy, error))
        return false;
    if (!is_trial) {
        report_failures(rig->ranks, accuracy.failures, &accuracy.first_failure);
        int hits = (int)ranks_total(rig->ranks, accuracy.overall.first);
        *result = (float)hit_rate(hits, rig->scored->count);
    }
    free(accuracy.classes);
    return true;
}

static bool score(const Rig *rig, const Dataset *dataset, bool is_trial, float *result,
                  Error *error) {
    ProgramOptions program = rig->program;
    program.batch = 0;
    program.tuning = TUNING_NONE;
    return network_resize(rig->network, rig->cfg_size.width, rig->cfg_size.height, error) &&
           (network_last_head(rig->network) ? score_detector : score_classifier)(
               rig, dataset, program, is_trial, result, error);
}

const char *rig_score_name(const Rig *rig) {
    return network_last_head(rig->network) ? "ap50" : "top1";
}

bool rig_validate(const Rig *rig, float *result, Error *error) {
    Share share = rank_share(rig->ranks, rig->scored->count);
    Dataset own = {rig->scored->list, rig->scored->samples + share.first, share.count};
    return score(rig, &own, false, result, error);
}

static bool try_validation(const Rig *rig, Error *error) {
    Dataset few = *rig->scored;
    few.count = min_int(few.count, rig->device->target.is_gpu ? TRIAL_PICTURES : 1);
    float unused;
    if (score(rig, &few, true, &unused, error))
        return true;
    error_prepend(error, "the trial evaluation failed: ");
    return false;
}

static bool try_subdivisions(Rig *rig, Error *error) {
    TrainerOptions options = {rig->program, rig->subdivisions, rig->seed, rig->ranks};
    options.program.batch = rig->mini_batch;
    if (!network_resize(rig->network, rig->largest.width, rig->largest.height, error))
        return false;
    rig->trainer = trainer_create(rig->network, rig->device, &options, error);
    bool ok = rig->trainer && (!rig->scored || try_validation(rig, error));
    bool any_is_short = (ok || error->kind == ERROR_MEMORY) && ranks_any(rig->ranks, !ok);
    if (ok && !any_is_short)
        return true;
    if (ok)
        error_set(error, ERROR_MEMORY, "another rank is short of memory");
    trainer_free(rig->trainer);
    rig->trainer = NULL;
    return false;
}

static bool fit_into_memory(Rig *rig, Error *error) {
    const Network *network = rig->network;
    int pictures = pictures_per_iteration(network) / rank_count(rig->ranks);
    int asked = network->settings.subdivisions;
    for (rig->subdivisions = asked; rig->subdivisions <= pictures; rig->subdivisions++) {
        if (pictures % rig->subdivisions != 0)
            continue;
        rig->mini_batch = pictures / rig->subdivisions;
        bool ok = try_subdivisions(rig, error);
        if (ok && rig->subdivisions > asked)
            note("memory is short, so subdivisions is %d instead of %d; the batch stays %d",
                 rig->subdivisions, asked, pictures_per_iteration(network));
        if (ok || error->kind != ERROR_MEMORY)
            return ok;
    }
    error_append(error, "; not even one picture of %d x %d fits: lower width and height, or random",
                 rig->largest.width, rig->largest.height);
    return false;
}

// With train_only_bn the rolling statistics are all that is meant to change.
static bool check_something_learns(const Rig *rig, Error *error) {
    const Network *network = rig->network;
    const Layer *barrier = NULL;
    bool learns = trainer_state_count(rig->trainer) > 0;
    for (int i = 0; i < network->layer_count; i++) {
        const CommonSettings *keys = &network->layers[i].common;
        learns |= keys->train_only_bn;
        if (keys->stopbackward == 1 || keys->onlyforward)
            barrier = &network->layers[i];
    }
    if (learns)
        return true;
    if (!barrier)
        return FAIL(error,
                    "%s: the loss depends on no layer with weights, so nothing would be trained",
                    network->cfg->path);
    const char *key = barrier->common.onlyforward ? "onlyforward" : "stopbackward";
    return LAYER_FAIL(error, barrier, key,
                      "%s here keeps the loss from every layer that has weights, so nothing would "
                      "be trained; move it to an earlier layer",
                      key);
}

bool rig_build(Rig *rig, Error *error) {
    rig->cfg_size = rig->network->input;
    rig->largest = size_for_iteration(rig->network, rig->cfg_size, rig->seed, 1);
    if (!check_sizes(rig, error) || !fit_into_memory(rig, error))
        return false;
    warn_of_lone_values(rig->network, rig->mini_batch);
    return check_something_learns(rig, error);
}
