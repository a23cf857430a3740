#include "train/settings.h"

#include "base/alloc.h"
#include "graph/training.h"
#include "model/network.h"
#include "ops/convolutional.h"
#include "ops/layers.h"

int pictures_per_iteration(const Network *network) {
    const NetSettings *settings = &network->settings;
    return settings->batch / settings->subdivisions * settings->subdivisions;
}

static bool check_net(const Network *network, Error *error) {
    const NetSettings *settings = &network->settings;
    const CfgSection *net = &network->cfg->sections[0];
    if (settings->max_batches == 0)
        return CFG_FAIL(error, net, "max_batches",
                        "training needs max_batches, the last iteration; try 2000 for each class");
    if (settings->batch < settings->subdivisions)
        return CFG_FAIL(error, net, "subdivisions",
                        "subdivisions=%d cannot divide batch=%d; to train, try batch=64",
                        settings->subdivisions, settings->batch);
    if (network->input.channels != 1 && network->input.channels != 3)
        return CFG_FAIL(error, net, "channels", "pictures have 1 or 3 channels, not %d",
                        network->input.channels);
    return true;
}

static void warn_of_batch(const Network *network) {
    const NetSettings *settings = &network->settings;
    CfgPlace place = cfg_place(&network->cfg->sections[0], "batch");
    if (settings->batch == 1)
        warning("%s: batch=1 is Darknet's setting for testing, and trains poorly; try batch=64",
                place.text);
    if (pictures_per_iteration(network) < settings->batch)
        warning("%s: subdivisions=%d does not divide batch=%d, so an iteration has %d pictures",
                place.text, settings->subdivisions, settings->batch,
                pictures_per_iteration(network));
}

// People shorten max_batches and leave the rest of the schedule as it was.
static void warn_of_schedule(const NetSettings *settings, const CfgSection *net) {
    const IntList *steps = &settings->steps;
    if (settings->burn_in > settings->max_batches)
        warning("%s: burn_in=%d is past max_batches=%d, so the rate never reaches learning_rate; "
                "lower burn_in",
                cfg_place(net, "burn_in").text, settings->burn_in, settings->max_batches);
    else if (settings->policy == POLICY_STEPS && steps->count &&
             steps->items[steps->count - 1] > settings->max_batches)
        warning("%s: step %d is past max_batches=%d, and is never taken; steps are usually at 80 "
                "and 90 %% of max_batches",
                cfg_place(net, "steps").text, steps->items[steps->count - 1],
                settings->max_batches);
}

static void warn_of_idle_keys(const NetSettings *settings, const CfgSection *net, bool detects) {
    const char *other_kind = detects ? "it is for classifiers" : "it is for detectors";
    const char *not_affine = "it needs augmentation=darknet";
    bool is_affine = settings->augmentation == AUGMENTATION_AFFINE;
    const struct {
        const char *key;
        bool is_idle;
        const char *reason;
    } keys[] = {
        {"cutmix", detects && settings->cutmix, other_kind},
        {"angle", detects && settings->angle != 0, other_kind},
        {"aspect", detects && settings->aspect != 1, other_kind},
        {"min_crop", detects && settings->min_crop, other_kind},
        {"max_crop", detects && settings->max_crop, other_kind},
        {"label_smooth_eps", detects && settings->label_smooth_eps != 0, "move it to each [yolo]"},
        {"blur", !detects && settings->blur, other_kind},
        {"gaussian_noise", !detects && settings->gaussian_noise, other_kind},
        {"letter_box", !detects && settings->letter_box, other_kind},
        {"mixup", !detects && settings->mixup && (settings->mosaic || settings->cutmix),
         "mosaic or cutmix takes its place"},
        {"shuffle", !detects && settings->shuffle, other_kind},
        {"augmentation", !detects && is_affine, other_kind},
        {"close_mosaic", !detects && settings->close_mosaic > 0, other_kind},
        {"zoom", !is_affine && settings->zoom > 0, "it needs augmentation=affine"},
        {"translate", !is_affine && settings->translate > 0, "it needs augmentation=affine"},
        {"mixup", detects && is_affine && settings->mixup, not_affine},
        {"blur", detects && is_affine && settings->blur, not_affine},
        {"gaussian_noise", detects && is_affine && settings->gaussian_noise, not_affine},
        {"ema_alpha", settings->ema_alpha > 0 && settings->ema_decay > 0,
         "ema_decay takes its place"},
        {"steps", settings->steps.count && settings->policy != POLICY_STEPS,
         "it needs policy=steps"},
    };
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].is_idle)
            warning("%s: %s has no effect here; %s", cfg_place(net, keys[i].key).text, keys[i].key,
                    keys[i].reason);
}

static const ConvolutionalSettings *as_convolution(const Layer *layer) {
    return layer->kind == &convolutional_layer ? layer->settings : NULL;
}

static void warn_of_cbn(const Network *network) {
    for (int i = 0; network->settings.subdivisions > 1 && i < network->layer_count; i++) {
        const ConvolutionalSettings *convolution = as_convolution(&network->layers[i]);
        if (convolution && convolution->cbn) {
            warning("%s: nn trains cbn as plain batch norm, on each mini-batch alone",
                    cfg_place(network->layers[i].section, "cbn").text);
            return;
        }
    }
}

static bool has_batch_norm(const Layer *layer) {
    for (int i = 0; i < layer->parameter_count; i++)
        if (layer->parameters[i].role == PARAMETER_VARIANCE)
            return true;
    return false;
}

void warn_of_lone_values(const Network *network, int mini_batch) {
    for (int i = network_frozen_layers(network); mini_batch == 1 && i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        if (layer->shape.width * layer->shape.height == 1 && has_batch_norm(layer)) {
            warning("%s: batch norm sees one value at a time here, so this layer passes nothing "
                    "on; it needs two or more pictures in a mini-batch (batch / subdivisions)",
                    cfg_place(layer->section, "batch_normalize").text);
            return;
        }
    }
}

// Such a network trains to the end, and finds nothing.
static void warn_of_head_activations(const Network *network) {
    for (int i = 1; i < network->layer_count; i++) {
        const Head *head = network->layers[i].head;
        const ConvolutionalSettings *before = as_convolution(&network->layers[i - 1]);
        if (head && before && (before->activation == ACTIVATION_LOGISTIC) != !!head->new_coords)
            warning("%s: the head that follows %s new_coords=1, so it needs activation=%s here",
                    cfg_place(network->layers[i - 1].section, "activation").text,
                    head->new_coords ? "has" : "does not have",
                    head->new_coords ? "logistic" : "linear");
    }
}

bool check_training_settings(const Network *network, Error *error) {
    if (!network_check_training_keys(network, error) || !check_net(network, error))
        return false;
    const CfgSection *net = &network->cfg->sections[0];
    warn_of_batch(network);
    warn_of_schedule(&network->settings, net);
    warn_of_idle_keys(&network->settings, net, network_last_head(network) != NULL);
    warn_of_cbn(network);
    warn_of_head_activations(network);
    return true;
}
