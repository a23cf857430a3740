// augmentation=affine: one picture, or four that meet at a point, zoomed and shifted as a whole.
// Lengths are fractions of the input.
#include "train/augmentation.h"

// A box is dropped if a side is shorter than this many pixels, or if less than this share shows.
#define LEAST_SIDE 2.F
#define LEAST_VISIBLE 0.1F

typedef struct {
    const Planner *planner;
    Random random;
    PicturePlan *plan;
    Truth *truths;
    int offered;
} Scene;

// Where a picture lies on the input. It may reach beyond it.
typedef struct {
    float left, top, width, height;
    bool flipped;
} Place;

static Place zoomed_place(Scene *scene, const Patch *patch, float zoom) {
    const Planner *planner = scene->planner;
    const Sample *sample = &planner->dataset->samples[patch->sample];
    float wider = (float)sample->width / (float)sample->height /
                  ((float)planner->input.width / (float)planner->input.height);
    if (!planner->settings->letter_box)
        wider = 1;
    return (Place){.width = zoom * fminf(wider, 1),
                   .height = zoom / fmaxf(wider, 1),
                   .flipped = planner->settings->flip && random_below(&scene->random, 2)};
}

static void add_boxes(Scene *scene, Truths truths, Place place) {
    Shape input = scene->planner->input;
    for (int i = 0; i < truths.count; i++) {
        Box own = truths.items[i].box;
        Box whole = {place.left + (place.flipped ? 1 - own.x : own.x) * place.width,
                     place.top + own.y * place.height, own.width * place.width,
                     own.height * place.height};
        Box box = box_clipped(whole);
        if (box.width * (float)input.width >= LEAST_SIDE &&
            box.height * (float)input.height >= LEAST_SIDE &&
            box.width * box.height >= LEAST_VISIBLE * whole.width * whole.height)
            offer_truth(scene->planner, &scene->random, scene->plan, scene->truths, &scene->offered,
                        (Truth){box, truths.items[i].class_id});
    }
}

static void add_picture(Scene *scene, Patch patch, Place place) {
    if (patch.area.width == 0 || patch.area.height == 0)
        return;
    patch.map[0][0] = (place.flipped ? -1.F : 1.F) / place.width;
    patch.map[0][2] = place.flipped ? 1 + place.left / place.width : -place.left / place.width;
    patch.map[1][1] = 1 / place.height;
    patch.map[1][2] = -place.top / place.height;
    add_boxes(scene, scene->planner->dataset->samples[patch.sample].truths, place);
    scene->plan->patches[scene->plan->patch_count++] = patch;
}

static void add_mosaic(Scene *scene, float x, float y, float zoom) {
    Shape input = scene->planner->input;
    int column = (int)lroundf(x * (float)input.width), row = (int)lroundf(y * (float)input.height);
    x = (float)column / (float)input.width;
    y = (float)row / (float)input.height;
    column = clamp_int(column, 0, input.width);
    row = clamp_int(row, 0, input.height);
    // The epoch's sample takes the largest quadrant, so that it always shows.
    int largest = (x < 0.5F) + 2 * (y < 0.5F);
    for (int quadrant = 0; quadrant < 4; quadrant++) {
        bool is_left = quadrant % 2 == 0, is_upper = quadrant < 2;
        Patch patch = draw_patch(scene->planner, &scene->random, quadrant == largest);
        patch.area =
            (Area){is_left ? 0 : column, is_upper ? 0 : row,
                   is_left ? column : input.width - column, is_upper ? row : input.height - row};
        Place place = zoomed_place(scene, &patch, zoom);
        place.left = is_left ? x - place.width : x;
        place.top = is_upper ? y - place.height : y;
        add_picture(scene, patch, place);
    }
}

void plan_affine(const Planner *planner, Random random, PicturePlan *plan, Truth *truths) {
    const NetSettings *settings = planner->settings;
    *plan = (PicturePlan){0};
    Scene scene = {planner, random, plan, truths, 0};
    float zoom = 1 + random_uniform(&scene.random, -settings->zoom, settings->zoom);
    float x = 0.5F + random_uniform(&scene.random, -settings->translate, settings->translate);
    float y = 0.5F + random_uniform(&scene.random, -settings->translate, settings->translate);
    if (settings->mosaic && !planner->mosaic_is_closed) {
        x += zoom * random_uniform(&scene.random, -0.5F, 0.5F);
        y += zoom * random_uniform(&scene.random, -0.5F, 0.5F);
        add_mosaic(&scene, x, y, zoom);
        return;
    }
    Patch patch = draw_patch(planner, &scene.random, true);
    Place place = zoomed_place(&scene, &patch, zoom);
    place.left = x - place.width / 2;
    place.top = y - place.height / 2;
    add_picture(&scene, patch, place);
}
