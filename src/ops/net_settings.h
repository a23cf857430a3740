// The [net] section. Fields have the names of their keys.
#pragma once

#include "cfg/keys.h"
#include "image/fit.h"

typedef enum {
    POLICY_CONSTANT,
    POLICY_STEPS,
    POLICY_STEP,
    POLICY_EXP,
    POLICY_POLY,
    POLICY_SIGMOID,
    POLICY_RANDOM,
    POLICY_SGDR,
} RatePolicy;

typedef enum { AUGMENTATION_DARKNET, AUGMENTATION_AFFINE } AugmentationKind;
typedef enum { BEST_BY_AP50, BEST_BY_AP, BEST_BY_MEAN } BestBy;

typedef struct {
    int width, height, channels, letter_box;
    LetterboxStyle letter_box_style;
    Interpolation interpolation;
    int channel_order; // 1 for bgr
    float pad_value, crop_fraction, input_range;
    FloatList mean, std;

    int batch, subdivisions, max_batches;
    float learning_rate, momentum, decay, ema_alpha;
    int adam, adamw;
    float B1, B2, eps;
    float ema_decay, batch_norm_momentum;
    int validation_epochs, patience, rollbacks;
    BestBy best_by;

    RatePolicy policy;
    int burn_in, step, sgdr_cycle, sgdr_mult; // sgdr_cycle is 0 when it should be max_batches
    float power, scale, gamma, learning_rate_min;
    IntList steps;
    FloatList scales;

    int flip, blur, gaussian_noise, mosaic, mosaic_bound, mixup, cutmix, resize_step;
    float hue, saturation, exposure, angle, aspect, label_smooth_eps;
    int min_crop, max_crop; // 0 when they should follow the width
    AugmentationKind augmentation;
    int shuffle;
    float zoom, translate, close_mosaic;
} NetSettings;

extern const Key net_keys[];

// Gathers the keys that say how a picture becomes the input.
bool net_preprocessing(const NetSettings *settings, const CfgSection *section,
                       Preprocessing *preprocessing, Error *error);
