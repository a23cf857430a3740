#include "train/augmentation.h"

enum { BACKGROUND_BLUR = 17 };

// A window that jitter and resize would close altogether keeps this much of the picture.
#define LEAST_WINDOW 0.02F

// One axis of the window onto a picture: how far each side has moved inward, in fractions of it.
typedef struct {
    float before, after;
    float shift; // of the window on the input, in fractions of the input
} Span;

typedef struct {
    Span across, down;
    bool flipped;
} Frame;

typedef struct {
    const Planner *planner;
    Random random;
    PicturePlan *plan;
    Truth *truths;
    int boxes_seen;
} Draft;

static bool toss(Random *random) {
    return random_below(random, 2);
}

float draw_factor(Random *random, float most) {
    float factor = most > 0 ? random_uniform(random, 1, most) : 1;
    return toss(random) ? factor : 1 / factor;
}

Patch draw_patch(const Planner *planner, Random *random, bool is_first) {
    const NetSettings *settings = planner->settings;
    Patch patch = {.area = {0, 0, planner->input.width, planner->input.height}, .opacity = 1};
    patch.sample = random_below(random, planner->dataset->count);
    if (is_first && planner->first_sample)
        patch.sample = *planner->first_sample;
    patch.hue = random_uniform(random, -settings->hue, settings->hue);
    patch.saturation = draw_factor(random, settings->saturation);
    patch.exposure = draw_factor(random, settings->exposure);
    return patch;
}

static float span_extent(Span span) {
    return fmaxf(1 - span.before - span.after, LEAST_WINDOW);
}

static float draw_resize(Random *random, float resize) {
    if (resize <= 0)
        return 0;
    float growth = fmaxf(resize, 1 / resize);
    return random_uniform(random, (1 - growth) / 2, resize > 1 ? (1 - 1 / resize) / 2 : 0);
}

static Span draw_span(Random *random, float jitter, float before, float after) {
    Span span = {.before = before + random_uniform(random, -jitter, jitter)};
    span.after = after + random_uniform(random, -jitter, jitter);
    return span;
}

static void widen(Span *span, float factor) {
    span->before -= (factor - 1) / 2;
    span->after -= (factor - 1) / 2;
}

static Frame draw_frame(const Planner *planner, const Sample *sample, Random *random) {
    float before = draw_resize(random, planner->head->resize);
    float after = draw_resize(random, planner->head->resize);
    Frame frame = {.across = draw_span(random, planner->head->jitter, before, after)};
    frame.down = draw_span(random, planner->head->jitter, before, after);
    frame.flipped = planner->settings->flip && toss(random);
    if (planner->settings->letter_box) {
        float wider = (float)sample->width / (float)sample->height /
                      ((float)planner->input.width / (float)planner->input.height);
        widen(wider > 1 ? &frame.down : &frame.across, fmaxf(wider, 1 / wider));
    }
    return frame;
}

// Brings the picture's end, if it lies before the cut, or else its start, up to the cut.
static void meet_cut(Span *span, float cut, bool before_cut, bool gather) {
    float *facing = before_cut ? &span->after : &span->before;
    float *away = before_cut ? &span->before : &span->after;
    if (gather) {
        *facing += *away;
        *away = 0;
    }
    float padding = fmaxf(-*facing, 0) / span_extent(*span);
    span->shift = before_cut ? fminf(cut - 1 + padding, 0) : fmaxf(cut - padding, 0);
}

// Moves one axis of a box onto the input, and clips it to `first` to `last`.
static void place_extent(float *centre, float *size, Span span, float first, float last) {
    float start = (*centre - *size / 2 - span.before) / span_extent(span) + span.shift;
    float end = fminf(start + *size / span_extent(span), last);
    start = fmaxf(start, first);
    *centre = (start + end) / 2;
    *size = end - start;
}

void offer_truth(const Planner *planner, Random *random, PicturePlan *plan, Truth *truths,
                 int *offered, Truth truth) {
    int limit = planner->box_limit, count = (*offered)++;
    int place = random_below(random, count + 1);
    if (count < limit)
        truths[plan->truth_count++] = place < count ? truths[place] : truth;
    if (place < limit)
        truths[place] = truth;
}

// Gives the shortest side among them, in pixels. No picture reaches past its area, so there is
// nothing left for mosaic_bound to clip.
static float add_truths(Draft *draft, const Patch *patch, const Frame *frame) {
    float width = (float)draft->planner->input.width, height = (float)draft->planner->input.height;
    float shortest = INFINITY;
    Truths truths = draft->planner->dataset->samples[patch->sample].truths;
    for (int i = 0; i < truths.count; i++) {
        Box box = truths.items[i].box;
        box.x = frame->flipped ? 1 - box.x : box.x;
        place_extent(&box.x, &box.width, frame->across, (float)patch->area.left / width,
                     (float)(patch->area.left + patch->area.width) / width);
        place_extent(&box.y, &box.height, frame->down, (float)patch->area.top / height,
                     (float)(patch->area.top + patch->area.height) / height);
        float side = fminf(box.width * width, box.height * height);
        if (side < 1)
            continue;
        offer_truth(draft->planner, &draft->random, draft->plan, draft->truths, &draft->boxes_seen,
                    (Truth){box, truths.items[i].class_id});
        shortest = fminf(shortest, side);
    }
    return shortest;
}

static void draw_blur_and_noise(Draft *draft, Patch *patch, float shortest_side) {
    const NetSettings *settings = draft->planner->settings;
    int choice = settings->blur ? random_below(&draft->random, 3) : 0;
    patch->blur_spares_boxes = choice == 1 || (choice == 2 && settings->blur == 1);
    if (patch->blur_spares_boxes)
        patch->blur = BACKGROUND_BLUR;
    else if (choice == 2)
        patch->blur = (int)fminf((float)settings->blur, shortest_side / 8) / 2 * 2 + 1;
    if (settings->gaussian_noise && toss(&draft->random))
        patch->noise = (float)settings->gaussian_noise / 255;
}

static void add_patch(Draft *draft, Patch patch, const Frame *frame) {
    float width = span_extent(frame->across), height = span_extent(frame->down);
    float left = frame->across.before - frame->across.shift * width;
    patch.map[0][0] = frame->flipped ? -width : width;
    patch.map[0][2] = frame->flipped ? 1 - left : left;
    patch.map[1][1] = height;
    patch.map[1][2] = frame->down.before - frame->down.shift * height;
    draw_blur_and_noise(draft, &patch, add_truths(draft, &patch, frame));
    draft->plan->patches[draft->plan->patch_count++] = patch;
}

static void add_whole_picture(Draft *draft, float opacity) {
    const Planner *planner = draft->planner;
    Patch patch = draw_patch(planner, &draft->random, draft->plan->patch_count == 0);
    Frame frame = draw_frame(planner, &planner->dataset->samples[patch.sample], &draft->random);
    patch.opacity = opacity;
    add_patch(draft, patch, &frame);
}

static void add_mosaic(Draft *draft) {
    const Planner *planner = draft->planner;
    Random *random = &draft->random;
    float width = (float)planner->input.width, height = (float)planner->input.height;
    int cut_x = (int)(width * random_uniform(random, 0.2F, 0.8F));
    int cut_y = (int)(height * random_uniform(random, 0.2F, 0.8F));
    for (int quadrant = 0; quadrant < 4; quadrant++) {
        bool is_left = quadrant % 2 == 0, is_upper = quadrant < 2;
        Patch patch = draw_patch(planner, random, quadrant == 0);
        patch.area = (Area){is_left ? 0 : cut_x, is_upper ? 0 : cut_y,
                            is_left ? cut_x : patch.area.width - cut_x,
                            is_upper ? cut_y : patch.area.height - cut_y};
        Frame frame = draw_frame(planner, &planner->dataset->samples[patch.sample], random);
        bool gather = toss(random);
        meet_cut(&frame.across, (float)cut_x / width, is_left, gather);
        meet_cut(&frame.down, (float)cut_y / height, is_upper, gather);
        add_patch(draft, patch, &frame);
    }
}

void plan_detection(const Planner *planner, Random random, PicturePlan *plan, Truth *truths) {
    *plan = (PicturePlan){.noise = random_branch(random, 0)};
    Draft draft = {planner, random_branch(random, 1), plan, truths, 0};
    if (planner->settings->mosaic && !planner->mosaic_is_closed && toss(&draft.random)) {
        add_mosaic(&draft);
        return;
    }
    add_whole_picture(&draft, 1);
    if (planner->settings->mixup && !planner->mosaic_is_closed && toss(&draft.random))
        add_whole_picture(&draft, 0.5F);
}
