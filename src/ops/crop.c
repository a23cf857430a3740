#include "ops/crop.h"

#include "ops/layers.h"

static void run_crop(const Step *step) {
    compute_elements(step, cropped_value);
}

const Op crop_op = {.name = "crop", .run = run_crop};

static const Key keys[] = {
    INT_KEY(CropSettings, crop_height, "1", 1, MAX_EXTENT),
    INT_KEY(CropSettings, crop_width, "1", 1, MAX_EXTENT),
    FLAG_KEY(CropSettings, flip, "0"),
    FLAG_KEY(CropSettings, noadjust, "0"),
    OMITTED_KEY("angle"),
    IGNORED_KEY("saturation"),
    IGNORED_KEY("exposure"),
    OMITTED_KEY("shift"),
    {0},
};

static bool configure(Layer *layer, const Network *network, Error *error) {
    (void)network;
    const CropSettings *settings = layer->settings;
    Shape *shape = &layer->shape;
    if (settings->crop_width > shape->width || settings->crop_height > shape->height)
        return LAYER_FAIL_SHAPE(
            error, layer, settings->crop_width > shape->width ? "crop_width" : "crop_height",
            "a crop of %dx%d does not fit in its input of %dx%d", settings->crop_width,
            settings->crop_height, shape->width, shape->height);
    shape->width = settings->crop_width;
    shape->height = settings->crop_height;
    return true;
}

const LayerKind crop_layer = {.name = "crop",
                              .keys = keys,
                              .settings_size = sizeof(CropSettings),
                              .configure = configure,
                              .op = &crop_op};
