#include "ops/net_settings.h"

static const char *const policy_names[] = {"constant", "steps",  "step", "exp", "poly",
                                           "sigmoid",  "random", "sgdr", NULL};
static const char *const letterbox_styles[] = {"darknet", "ultralytics", "yolox", NULL};
static const char *const interpolations[] = {"darknet", "opencv", "pillow", NULL};
static const char *const channel_orders[] = {"rgb", "bgr", NULL};
static const char *const augmentation_names[] = {"darknet", "affine", NULL};
static const char *const best_by_names[] = {"ap50", "ap", "mean", NULL};

const Key net_keys[] = {
    INT_KEY(NetSettings, width, "0", 0, MAX_EXTENT),
    INT_KEY(NetSettings, height, "0", 0, MAX_EXTENT),
    INT_KEY(NetSettings, channels, "0", 0, MAX_EXTENT),
    FLAG_KEY(NetSettings, letter_box, "0"),
    CHOICE_KEY(NetSettings, letter_box_style, "darknet", letterbox_styles),
    FLOAT_KEY(NetSettings, pad_value, "127.5", 0, 255),
    CHOICE_KEY(NetSettings, interpolation, "darknet", interpolations),
    FLOAT_KEY(NetSettings, crop_fraction, "1", 0.01, 1),
    CHOICE_KEY(NetSettings, channel_order, "rgb", channel_orders),
    FLOAT_KEY(NetSettings, input_range, "1", 1e-6, 1e6),
    FLOATS_KEY(NetSettings, mean, -1e6, 1e6),
    FLOATS_KEY(NetSettings, std, 1e-6, 1e6),
    INT_KEY(NetSettings, batch, "1", 1, 1 << 20),
    INT_KEY(NetSettings, subdivisions, "1", 1, 1 << 20),

    TRAINING_KEYS_FOLLOW,
    INT_KEY(NetSettings, max_batches, "0", 0, INT_MAX),
    FLOAT_KEY(NetSettings, learning_rate, ".001", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, momentum, ".9", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, decay, ".0001", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, ema_alpha, "0", 0, 1),
    FLAG_KEY(NetSettings, adam, "0"),
    FLAG_KEY(NetSettings, adamw, "0"),
    FLOAT_KEY(NetSettings, B1, ".9", 0, 1),
    FLOAT_KEY(NetSettings, B2, ".999", 0, 1),
    FLOAT_KEY(NetSettings, eps, ".000001", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, ema_decay, "0", 0, 1),
    FLOAT_KEY(NetSettings, batch_norm_momentum, ".01", 0, 1),

    INT_KEY(NetSettings, validation_epochs, NULL, 1, INT_MAX),
    CHOICE_KEY(NetSettings, best_by, "ap50", best_by_names),
    INT_KEY(NetSettings, patience, "0", 0, INT_MAX),
    INT_KEY(NetSettings, rollbacks, "0", 0, 100),

    CHOICE_KEY(NetSettings, policy, "constant", policy_names),
    INT_KEY(NetSettings, burn_in, "0", 0, INT_MAX),
    INT_KEY(NetSettings, step, "1", 1, INT_MAX),
    INT_KEY(NetSettings, sgdr_cycle, NULL, 1, INT_MAX),
    INT_KEY(NetSettings, sgdr_mult, "2", 1, INT_MAX),
    FLOAT_KEY(NetSettings, power, "4", -NO_LIMIT, NO_LIMIT),
    FLOAT_KEY(NetSettings, scale, "1", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, gamma, "1", -NO_LIMIT, NO_LIMIT),
    FLOAT_KEY(NetSettings, learning_rate_min, ".00001", 0, NO_LIMIT),
    INTS_KEY(NetSettings, steps),
    FLOATS_KEY(NetSettings, scales, 0, NO_LIMIT),

    FLAG_KEY(NetSettings, flip, "1"),
    INT_KEY(NetSettings, blur, "0", 0, MAX_EXTENT),
    INT_KEY(NetSettings, gaussian_noise, "0", 0, MAX_EXTENT),
    FLAG_KEY(NetSettings, mosaic, "0"),
    FLAG_KEY(NetSettings, mosaic_bound, "0"),
    FLAG_KEY(NetSettings, mixup, "0"),
    FLAG_KEY(NetSettings, cutmix, "0"),
    INT_KEY(NetSettings, resize_step, "32", 1, MAX_EXTENT),
    FLOAT_KEY(NetSettings, hue, "0", -NO_LIMIT, NO_LIMIT),
    FLOAT_KEY(NetSettings, saturation, "1", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, exposure, "1", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, angle, "0", -NO_LIMIT, NO_LIMIT),
    FLOAT_KEY(NetSettings, aspect, "1", 0, NO_LIMIT),
    FLOAT_KEY(NetSettings, label_smooth_eps, "0", 0, 1),
    INT_KEY(NetSettings, min_crop, NULL, 1, MAX_EXTENT),
    INT_KEY(NetSettings, max_crop, NULL, 1, MAX_EXTENT),
    FLAG_KEY(NetSettings, shuffle, "0"),
    CHOICE_KEY(NetSettings, augmentation, "darknet", augmentation_names),
    FLOAT_KEY(NetSettings, zoom, "0", 0, .95),
    FLOAT_KEY(NetSettings, translate, "0", 0, 1),
    FLOAT_KEY(NetSettings, close_mosaic, "0", 0, 1),

    OMITTED_KEY("adversarial_lr"),
    OMITTED_KEY("attention"),
    OMITTED_KEY("badlabels_rejection_percentage"),
    OMITTED_KEY("center"),
    OMITTED_KEY("contrastive"),
    OMITTED_KEY("dynamic_minibatch"),
    OMITTED_KEY("equidistant_point"),
    OMITTED_KEY("max_ratio"),
    OMITTED_KEY("min_ratio"),
    OMITTED_KEY("num_sigmas_reject_badlabels"),
    OMITTED_KEY("random"),
    OMITTED_FACTOR_KEY("time_steps"),
    OMITTED_KEY("track"),
    OMITTED_KEY("try_fix_nan"),
    OMITTED_KEY("unsupervised"),
    OMITTED_KEY("weights_reject_freq"),

    IGNORED_KEY("augment_speed"),
    IGNORED_KEY("contrastive_color"),
    IGNORED_KEY("contrastive_jit_flip"),
    IGNORED_KEY("inputs"),
    IGNORED_KEY("loss_scale"),
    IGNORED_KEY("max_chart_loss"),
    IGNORED_KEY("max_epochs"),
    IGNORED_KEY("optimized_memory"),
    IGNORED_KEY("seen"),
    IGNORED_KEY("seq_scales"),
    IGNORED_KEY("sequential_subdivisions"),
    IGNORED_KEY("show_receptive_field"),
    IGNORED_KEY("use_cuda_graph"),
    IGNORED_KEY("workspace_size_limit_MB"),
    {0},
};

static bool check_per_channel(const FloatList *list, const char *key, int channels,
                              const CfgSection *section, Error *error) {
    return list->count <= 1 || list->count == channels ||
           CFG_FAIL(error, section, key,
                    "%s has %d numbers; give one, or one for each of the %d channels", key,
                    list->count, channels);
}

static float channel_item(const FloatList *list, int channel, float fallback) {
    return list->count ? list->items[min_int(channel, list->count - 1)] : fallback;
}

bool net_preprocessing(const NetSettings *settings, const CfgSection *section,
                       Preprocessing *preprocessing, Error *error) {
    if (!check_per_channel(&settings->mean, "mean", settings->channels, section, error) ||
        !check_per_channel(&settings->std, "std", settings->channels, section, error))
        return false;
    *preprocessing = (Preprocessing){.letterbox_style = settings->letter_box_style,
                                     .interpolation = settings->interpolation,
                                     .crop_fraction = settings->crop_fraction,
                                     .pad_value = settings->pad_value,
                                     .is_bgr = settings->channel_order};
    for (int c = 0; c < MAX_PICTURE_CHANNELS; c++) {
        float deviation = channel_item(&settings->std, c, 1);
        preprocessing->scale[c] = settings->input_range / 255 / deviation;
        preprocessing->shift[c] = -channel_item(&settings->mean, c, 0) / deviation;
    }
    return true;
}
