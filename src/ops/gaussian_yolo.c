// [Gaussian_yolo], for inference: a [yolo] head that also predicts how uncertain each box is.
#include "ops/layers.h"
#include "ops/region.h"

typedef struct {
    YoloSettings shared;
    int yolo_point;
} GaussianSettings;

static const char *const points[] = {"center", "left_top", "right_bottom", NULL};
static const float centre_shifts[] = {0, 0.5F, -0.5F};

static const Key keys[] = {
    HEAD_KEYS,
    YOLO_DECODING_KEYS,
    CHOICE_KEY(GaussianSettings, yolo_point, "center", points),
    TRAINING_KEYS_FOLLOW,
    HEAD_AUGMENTATION_KEYS,
    IGNORED_KEY("ignore_thresh"),
    IGNORED_KEY("truth_thresh"),
    IGNORED_KEY("iou_thresh"),
    IGNORED_KEY("iou_thresh_kind"),
    IGNORED_KEY("iou_loss"),
    IGNORED_KEY("iou_normalizer"),
    IGNORED_KEY("obj_normalizer"),
    IGNORED_KEY("cls_normalizer"),
    IGNORED_KEY("delta_normalizer"),
    IGNORED_KEY("uc_normalizer"),
    IGNORED_KEY("max_delta"),
    IGNORED_KEY("label_smooth_eps"),
    IGNORED_KEY("objectness_smooth"),
    IGNORED_KEY("counters_per_class"),
    IGNORED_KEY("beta1"),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    GaussianSettings *settings = layer->settings;
    if (!configure_yolo_head(layer, network, HEAD_GAUSSIAN, error))
        return false;
    settings->shared.head.centre_shift = centre_shifts[settings->yolo_point];
    return true;
}

const LayerKind gaussian_yolo_layer = {.name = "Gaussian_yolo",
                                       .keys = keys,
                                       .settings_size = sizeof(GaussianSettings),
                                       .configure = configure,
                                       .lower = lower_head_output};
