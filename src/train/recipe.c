#include "train/recipe.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "model/network.h"
#include "train/transfer.h"

enum { DEFAULT_EPOCHS = 100, GPU_SIZE = 640, CPU_SIZE = 320, SIZE_STEP = 32, LARGEST_STRIDE = 128 };
// The batch halves while the run has too few iterations to converge, and doubles while it has many.
enum { LEAST_BATCH = 4, USUAL_BATCH = 16, MOST_BATCH = 64 };
enum { FEW_ITERATIONS = 1000, MANY_ITERATIONS = 20000 };
enum { WARM_UP_EPOCHS = 3, VALIDATIONS = 20, PATIENCE = 10, ROLLBACKS = 3 };
// Moving averages reach back over this part of the run, within these numbers of iterations.
enum { AVERAGED_PART = 14, LEAST_AVERAGED = 5, MOST_AVERAGED = 1000 };
enum { UNHURRIED_ITERATIONS = 1800, MOST_HASTE = 4 };
#define USUAL_RATE 0.001
// Weight decay times the rate times the iterations. Alone, it would halve the weights over the run.
#define TOTAL_DECAY 1.4
#define MOST_DECAY 0.5

int iterations_for_epochs(int epochs, int pictures, int batch) {
    return (int)fmin(ceil((double)epochs * pictures / batch), INT_MAX / 2.0);
}

// Enlarging pictures helps with small objects, but not beyond twice their size.
static int choose_size(const Dataset *dataset, bool on_gpu) {
    double *sides = NEW_ARRAY(double, dataset->count);
    for (int i = 0; i < dataset->count; i++)
        sides[i] = max_int(dataset->samples[i].width, dataset->samples[i].height);
    int doubled = round_up((int)(2 * median_of(sides, dataset->count)), SIZE_STEP);
    free(sides);
    return min_int(doubled, on_gpu ? GPU_SIZE : CPU_SIZE);
}

static int choose_batch(int epochs, int pictures, int ranks) {
    int batch = USUAL_BATCH;
    while (batch > LEAST_BATCH && iterations_for_epochs(epochs, pictures, batch) < FEW_ITERATIONS)
        batch /= 2;
    while (batch < MOST_BATCH && iterations_for_epochs(epochs, pictures, batch) > MANY_ITERATIONS)
        batch *= 2;
    return round_up(batch, ranks);
}

// The scales of a network meet only at multiples of its largest stride.
static int next_size_that_fits(Network *network, int size) {
    Error misfit;
    for (int side = size; side < size + LARGEST_STRIDE; side = round_up(side + 1, SIZE_STEP))
        if (network_resize(network, side, side, &misfit))
            return side;
    return size;
}

static RunLength choose_length(Network *pretrained, const Dataset *dataset,
                               const RecipeOptions *options) {
    RunLength length = options->asked;
    if (!length.epochs)
        length.epochs = DEFAULT_EPOCHS;
    if (!length.size)
        length.size = choose_size(dataset, options->on_gpu);
    length.size = next_size_that_fits(pretrained, length.size);
    if (options->asked.size && length.size != options->asked.size)
        note("--size %d does not fit the network's stride, so nn takes %d", options->asked.size,
             length.size);
    if (!length.batch)
        length.batch = choose_batch(length.epochs, dataset->count, options->ranks);
    return length;
}

// A short run has to move the weights as far in fewer steps.
static double choose_rate(int batch, int iterations) {
    double haste = fmin(fmax((double)UNHURRIED_ITERATIONS / iterations, 1), MOST_HASTE);
    return USUAL_RATE * sqrt((double)batch / USUAL_BATCH) * haste;
}

static void set_optimiser(CfgSection *net, RunLength length, int pictures) {
    int iterations = iterations_for_epochs(length.epochs, pictures, length.batch);
    int warm_up = max_int(iterations_for_epochs(WARM_UP_EPOCHS, pictures, length.batch), 100);
    int averaged = clamp_int(iterations / AVERAGED_PART, LEAST_AVERAGED, MOST_AVERAGED);
    double rate = choose_rate(length.batch, iterations);
    cfg_set_number(net, "batch", length.batch);
    cfg_set_number(net, "subdivisions", 1);
    cfg_set_number(net, "max_batches", iterations);
    cfg_set_number(net, "adamw", 1);
    cfg_set_number(net, "learning_rate", rate);
    cfg_set_number(net, "decay", fmin(TOTAL_DECAY / (rate * iterations), MOST_DECAY));
    cfg_set_number(net, "burn_in", min_int(warm_up, iterations / 10));
    cfg_set(net, "policy", "poly");
    cfg_set_number(net, "power", 1);
    // With one horizon, the rolling statistics are those of the averaged weights.
    cfg_set_number(net, "ema_decay", 1 - 1.0 / averaged);
    cfg_set_number(net, "batch_norm_momentum", 1.0 / averaged);
}

static void set_validation(CfgSection *net, RunLength length) {
    cfg_set_number(net, "validation_epochs", divide_up(length.epochs, VALIDATIONS));
    cfg_set(net, "best_by", "mean");
    cfg_set_number(net, "patience", PATIENCE);
    cfg_set_number(net, "rollbacks", ROLLBACKS);
}

static void set_augmentation(CfgSection *net) {
    cfg_set_number(net, "shuffle", 1);
    cfg_set(net, "augmentation", "affine");
    cfg_set_number(net, "mosaic", 1);
    cfg_set_number(net, "close_mosaic", 0.1);
    cfg_set_number(net, "zoom", 0.5);
    cfg_set_number(net, "translate", 0.1);
    cfg_set_number(net, "flip", 1);
    cfg_set_number(net, "hue", 0.015);
    cfg_set_number(net, "saturation", 1.7);
    cfg_set_number(net, "exposure", 1.4);
}

// The pretrained network's own training keys are left behind.
static Cfg *copy_for_inference(const Cfg *cfg, const char *path) {
    Cfg *copy = cfg_copy(cfg, path);
    const Key *key = net_keys;
    while (key->type != KEY_DIVIDER)
        key++;
    for (; key->name; key++)
        cfg_remove(&copy->sections[0], key->name);
    return copy;
}

static bool has_objects(const Dataset *dataset) {
    for (int i = 0; i < dataset->count; i++)
        if (dataset->samples[i].truths.count > 0)
            return true;
    return false;
}

Network *recipe_create(const Model *pretrained, const Splits *splits, const RecipeOptions *options,
                       Error *error) {
    if (!has_objects(&splits->train)) {
        error_set(
            error, ERROR_GENERAL,
            "%s: no training picture has a labelled object; nn check shows what nn finds there",
            splits->train.list);
        return NULL;
    }
    RunLength length = choose_length(pretrained->network, &splits->train, options);
    Cfg *cfg = copy_for_inference(pretrained->network->cfg, options->cfg_path);
    CfgSection *net = &cfg->sections[0];
    cfg_set_number(net, "width", length.size);
    cfg_set_number(net, "height", length.size);
    set_optimiser(net, length, splits->train.count);
    set_validation(net, length);
    set_augmentation(net);
    Transfer transfer = {pretrained, splits, length.size, options->seed};
    if (!transfer_fit_cfg(&transfer, cfg, error)) {
        cfg_free(cfg);
        return NULL;
    }
    Network *network =
        network_create(cfg, options->overrides.items, options->overrides.count, error);
    if (!network || transfer_weights(&transfer, network, error))
        return network;
    network_free(network);
    return NULL;
}
