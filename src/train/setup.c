#include "train/setup.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "classify/accuracy.h"
#include "detect/evaluate.h"
#include "model/network.h"
#include "train/loader.h"

enum { TRIAL_PICTURES = 32 };

// A size that the layers cannot take would otherwise end the run when it is first drawn.
static bool check_sizes(const TrainingSetup *setup, Error *error) {
    enum { TRIED_ITERATIONS = 2000 };
    Network *network = setup->network;
    for (int i = min_int(network->settings.max_batches, TRIED_ITERATIONS); i > 0; i--) {
        Shape size = size_for_iteration(network, setup->cfg_size, setup->seed, i);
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

static bool score_detector(const TrainingSetup *setup, const Dataset *dataset,
                           ProgramOptions program, bool is_trial, Validation *result,
                           Error *error) {
    EvaluationOptions options = evaluation_defaults(setup->network, program);
    if (is_trial) // untrained weights see objects everywhere
        options.detector.threshold = 1;
    options.ranks = is_trial ? NULL : setup->ranks;
    options.store = is_trial ? NULL : setup->validation_pictures;
    Evaluation evaluation;
    if (!evaluate(setup->network, setup->device, dataset, &options, &evaluation, error))
        return false;
    if (!is_trial)
        report_failures(setup->ranks, evaluation.failures, &evaluation.first_failure);
    float ap50 = (float)evaluation.scores.overall.ap50, ap = (float)evaluation.scores.overall.ap;
    const float fitnesses[] = {
        [BEST_BY_AP50] = ap50, [BEST_BY_AP] = ap, [BEST_BY_MEAN] = (ap50 + ap) / 2};
    *result =
        (Validation){ap50, ap, fitnesses[setup->network->settings.best_by], evaluation.scores};
    return true;
}

static bool score_classifier(const TrainingSetup *setup, const Dataset *dataset,
                             ProgramOptions program, bool is_trial, Validation *result,
                             Error *error) {
    AccuracyOptions options = {program, .top = 1};
    Accuracy accuracy;
    if (!measure_accuracy(setup->network, setup->device, dataset, &options, &accuracy, error))
        return false;
    if (!is_trial) {
        report_failures(setup->ranks, accuracy.failures, &accuracy.first_failure);
        int hits = (int)ranks_total(setup->ranks, accuracy.overall.first);
        float top1 = (float)hit_rate(hits, setup->scored->count);
        *result = (Validation){.score = top1, .ap = NAN, .fitness = top1};
    }
    free(accuracy.classes);
    return true;
}

static bool score(const TrainingSetup *setup, const Dataset *dataset, bool is_trial,
                  Validation *result, Error *error) {
    ProgramOptions program = setup->program;
    program.batch = 0;
    program.tuning = TUNING_NONE;
    return network_resize(setup->network, setup->cfg_size.width, setup->cfg_size.height, error) &&
           (network_last_head(setup->network) ? score_detector : score_classifier)(
               setup, dataset, program, is_trial, result, error);
}

const char *setup_score_name(const TrainingSetup *setup) {
    return network_last_head(setup->network) ? "ap50" : "top1";
}

bool setup_validate(const TrainingSetup *setup, Validation *result, Error *error) {
    Share share = rank_share(setup->ranks, setup->scored->count);
    Dataset own = {setup->scored->list, setup->scored->samples + share.first, share.count};
    return score(setup, &own, false, result, error);
}

static bool try_validation(const TrainingSetup *setup, Error *error) {
    Dataset few = *setup->scored;
    few.count = min_int(few.count, setup->device->target.is_gpu ? TRIAL_PICTURES : 1);
    Validation trial = {0};
    bool ok = score(setup, &few, true, &trial, error);
    scores_free(&trial.details);
    if (!ok)
        error_prepend(error, "the trial evaluation failed: ");
    return ok;
}

static bool try_subdivisions(TrainingSetup *setup, Error *error) {
    TrainerOptions options = {setup->program, setup->subdivisions, setup->seed, setup->ranks,
                              setup->rollbacks};
    options.program.batch = setup->mini_batch;
    if (!network_resize(setup->network, setup->largest.width, setup->largest.height, error))
        return false;
    setup->trainer = trainer_create(setup->network, setup->device, &options, error);
    bool ok = setup->trainer && (!setup->scored || try_validation(setup, error));
    bool any_is_short = (ok || error->kind == ERROR_MEMORY) && ranks_any(setup->ranks, !ok);
    if (ok && !any_is_short)
        return true;
    if (ok)
        error_set(error, ERROR_MEMORY, "another rank is short of memory");
    trainer_free(setup->trainer);
    setup->trainer = NULL;
    return false;
}

static bool fit_into_memory(TrainingSetup *setup, Error *error) {
    const Network *network = setup->network;
    int pictures = pictures_per_iteration(network) / rank_count(setup->ranks);
    int asked = network->settings.subdivisions;
    for (setup->subdivisions = asked; setup->subdivisions <= pictures; setup->subdivisions++) {
        if (pictures % setup->subdivisions != 0)
            continue;
        setup->mini_batch = pictures / setup->subdivisions;
        bool ok = try_subdivisions(setup, error);
        if (ok && setup->subdivisions > asked)
            note("memory is short, so subdivisions is %d instead of %d; the batch stays %d",
                 setup->subdivisions, asked, pictures_per_iteration(network));
        if (ok || error->kind != ERROR_MEMORY)
            return ok;
    }
    error_append(error, "; not even one picture of %d x %d fits: lower width and height, or random",
                 setup->largest.width, setup->largest.height);
    return false;
}

// With train_only_bn the rolling statistics are all that is meant to change.
static bool check_something_learns(const TrainingSetup *setup, Error *error) {
    const Network *network = setup->network;
    const Layer *barrier = NULL;
    bool learns = trainer_state_count(setup->trainer) > 0;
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

void setup_free(TrainingSetup *setup) {
    trainer_free(setup->trainer);
    if (setup->validation_pictures)
        picture_store_free(setup->validation_pictures);
}

bool setup_build(TrainingSetup *setup, Error *error) {
    if (setup->scored && !setup->validation_pictures)
        setup->validation_pictures = picture_store_create(setup->scored->count);
    setup->cfg_size = setup->network->input;
    setup->largest = size_for_iteration(setup->network, setup->cfg_size, setup->seed, 1);
    if (!check_sizes(setup, error) || !fit_into_memory(setup, error))
        return false;
    warn_of_lone_values(setup->network, setup->mini_batch);
    return check_something_learns(setup, error);
}
