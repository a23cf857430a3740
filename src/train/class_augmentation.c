// The plans and targets of a classifier's training pictures.
#include <stdlib.h>

#include "train/augmentation.h"

// The sides of cutmix's rectangle and of a mosaic's first quadrant, as fractions of the input's.
#define LEAST_CUTMIX 0.3F
#define LEAST_QUADRANT 0.2F
#define MOST_PIECE 0.8F

// The picture is stretched, scaled, turned, cropped to a square and perhaps flipped. The map takes
// those steps backwards.
static Patch draw_crop(const Planner *planner, Random *random) {
    const NetSettings *settings = planner->settings;
    Patch patch = draw_patch(planner, random, false);
    const Sample *sample = &planner->dataset->samples[patch.sample];
    float width = (float)sample->width, height = (float)sample->height;
    float aspect = draw_factor(random, settings->aspect);
    int least = settings->min_crop ? settings->min_crop : planner->input.width;
    int most = settings->max_crop ? settings->max_crop : 2 * planner->input.width;
    int shorter = min_int(least, most) + random_below(random, abs(most - least) + 1);
    float scale = (float)shorter / fminf(width * aspect, height);
    float turn = random_uniform(random, -settings->angle, settings->angle) * (float)M_PI / 180;
    float side = (float)max_int(planner->input.width, planner->input.height);
    float slack_x = fmaxf(width * aspect * scale - side, 0);
    float slack_y = fmaxf(height * scale - side, 0);
    float centre_x = slack_x * random_uniform(random, -0.5F, 0.5F);
    float centre_y = slack_y * random_uniform(random, -0.5F, 0.5F);
    float across = settings->flip && random_below(random, 2) ? -side : side;
    float left = centre_x - across / 2, top = centre_y - side / 2;
    // What one pixel of the crop, along its x and its y, is in fractions of the picture.
    float steps[2][2] = {{cosf(turn) / (scale * aspect * width), -sinf(turn) / (scale * width)},
                         {sinf(turn) / (scale * aspect * height), cosf(turn) / (scale * height)}};
    for (int axis = 0; axis < 2; axis++) {
        patch.map[axis][0] = steps[axis][0] * across;
        patch.map[axis][1] = steps[axis][1] * side;
        patch.map[axis][2] = steps[axis][0] * left + steps[axis][1] * top + 0.5F;
    }
    return patch;
}

static int draw_extent(Random *random, int whole, float least) {
    return (int)((float)whole * random_uniform(random, least, MOST_PIECE));
}

static void overlay(const Planner *planner, Random *random, PicturePlan *plan, Area area,
                    float opacity) {
    Patch patch = draw_crop(planner, random);
    patch.area = area;
    patch.opacity = opacity;
    plan->patches[plan->patch_count++] = patch;
}

// Each way of mixing lays pictures that do not overlap each other on the first.
static void mix(const Planner *planner, Random *random, PicturePlan *plan) {
    const NetSettings *settings = planner->settings;
    int width = planner->input.width, height = planner->input.height;
    if (settings->mosaic && (!settings->cutmix || random_below(random, 2))) {
        int x = draw_extent(random, width, LEAST_QUADRANT);
        int y = draw_extent(random, height, LEAST_QUADRANT);
        overlay(planner, random, plan, (Area){x, 0, width - x, y}, 1);
        overlay(planner, random, plan, (Area){0, y, x, height - y}, 1);
        overlay(planner, random, plan, (Area){x, y, width - x, height - y}, 1);
    } else if (settings->cutmix) {
        Area area = {.width = draw_extent(random, width, LEAST_CUTMIX)};
        area.height = draw_extent(random, height, LEAST_CUTMIX);
        area.left = random_below(random, width - area.width + 1);
        area.top = random_below(random, height - area.height + 1);
        overlay(planner, random, plan, area, 1);
    } else if (settings->mixup) {
        overlay(planner, random, plan, (Area){0, 0, width, height}, 0.5F);
    }
}

static void write_targets(const Planner *planner, const PicturePlan *plan, float *targets,
                          int classes) {
    float smoothing = classes > 1 ? planner->settings->label_smooth_eps : 0;
    float floor = smoothing / (float)max_int(classes - 1, 1), uncovered = 1;
    float pixels = (float)planner->input.width * (float)planner->input.height;
    for (int i = 0; i < classes; i++)
        targets[i] = floor;
    for (int i = plan->patch_count - 1; i >= 0; i--) {
        const Patch *patch = &plan->patches[i];
        float area = (float)patch->area.width * (float)patch->area.height;
        float share = i == 0 ? uncovered : patch->opacity * area / pixels;
        uncovered -= share;
        targets[sample_class(&planner->dataset->samples[patch->sample])] +=
            share * (1 - smoothing - floor);
    }
}

void plan_classification(const Planner *planner, Random random, PicturePlan *plan, float *targets,
                         int classes) {
    *plan = (PicturePlan){.patches = {draw_crop(planner, &random)}, .patch_count = 1};
    if (random_below(&random, 2))
        mix(planner, &random, plan);
    write_targets(planner, plan, targets, classes);
}
