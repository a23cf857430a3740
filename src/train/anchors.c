#include "train/anchors.h"

#include "base/alloc.h"
#include "base/random.h"
#include "image/fit.h"

// A sample of this many boxes fixes the means to well under a pixel.
enum { MOST_BOXES = 50000, STARTS = 8, MOST_ROUNDS = 300 };

BoxSizes labelled_sizes(const Dataset *dataset, Shape input, bool letterbox) {
    BoxSizes sizes = {0};
    for (const Sample *sample = dataset->samples; sample < dataset->samples + dataset->count;
         sample++) {
        Placement placement = place_picture(sample->width, sample->height, input,
                                            letterbox ? FIT_LETTERBOX : FIT_STRETCH);
        for (int i = 0; i < sample->truths.count; i++) {
            Box box = sample->truths.items[i].box;
            APPEND(sizes.items, sizes.count,
                   (BoxSize){box.width * (float)placement.fitted_width,
                             box.height * (float)placement.fitted_height});
        }
    }
    return sizes;
}

static float concentric_iou(BoxSize a, BoxSize b) {
    float shared =
        (a.width < b.width ? a.width : b.width) * (a.height < b.height ? a.height : b.height);
    return shared / (a.width * a.height + b.width * b.height - shared);
}

static int nearest_anchor(BoxSize box, BoxSizes anchors, float *best_iou) {
    int nearest = 0;
    *best_iou = 0;
    for (int i = 0; i < anchors.count; i++) {
        float iou = concentric_iou(box, anchors.items[i]);
        if (iou > *best_iou) {
            *best_iou = iou;
            nearest = i;
        }
    }
    return nearest;
}

double anchors_mean_iou(BoxSizes boxes, BoxSizes anchors) {
    double sum = 0;
    for (int i = 0; i < boxes.count; i++) {
        float iou;
        nearest_anchor(boxes.items[i], anchors, &iou);
        sum += iou;
    }
    return sum / boxes.count;
}

// Moves each anchor to the mean of its boxes, and says whether any moved.
static bool refine(BoxSizes boxes, BoxSizes anchors) {
    typedef struct {
        double width, height, count;
    } Sum;
    Sum *sums = NEW_ARRAY(Sum, anchors.count);
    for (int i = 0; i < boxes.count; i++) {
        float iou;
        Sum *sum = &sums[nearest_anchor(boxes.items[i], anchors, &iou)];
        *sum = (Sum){sum->width + boxes.items[i].width, sum->height + boxes.items[i].height,
                     sum->count + 1};
    }
    bool moved = false;
    for (int i = 0; i < anchors.count; i++) {
        if (sums[i].count == 0)
            continue;
        BoxSize mean = {(float)(sums[i].width / sums[i].count),
                        (float)(sums[i].height / sums[i].count)};
        moved |= mean.width != anchors.items[i].width || mean.height != anchors.items[i].height;
        anchors.items[i] = mean;
    }
    free(sums);
    return moved;
}

static BoxSizes draw_boxes(BoxSizes boxes, int count, Random random) {
    BoxSizes drawn = {NEW_ARRAY(BoxSize, count), count};
    for (int i = 0, taken = 0; taken < count; i++)
        if (random_below(&random, boxes.count - i) < count - taken)
            drawn.items[taken++] = boxes.items[i];
    return drawn;
}

static int compare_areas(const void *first, const void *second) {
    const BoxSize *a = first, *b = second;
    float difference = a->width * a->height - b->width * b->height;
    return (difference > 0) - (difference < 0);
}

bool anchors_fit(BoxSizes boxes, int count, uint64_t seed, BoxSizes *anchors, Error *error) {
    if (boxes.count < count)
        return FAIL(error, "%d anchors need at least as many labelled boxes, and there are %d",
                    count, boxes.count);
    Random random = random_seeded(seed);
    BoxSizes sample = draw_boxes(boxes, min_int(boxes.count, max_int(count, MOST_BOXES)), random);
    BoxSizes fits[STARTS];
    double ious[STARTS];
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < STARTS; i++) {
        fits[i] = draw_boxes(sample, count, random_branch(random, (uint64_t)i));
        for (int round = 0; round < MOST_ROUNDS && refine(sample, fits[i]);)
            round++;
        ious[i] = anchors_mean_iou(sample, fits[i]);
    }
    int best = 0;
    for (int i = 1; i < STARTS; i++)
        best = ious[i] > ious[best] ? i : best;
    for (int i = 0; i < STARTS; i++)
        if (i != best)
            free(fits[i].items);
    free(sample.items);
    *anchors = fits[best];
    qsort(anchors->items, (size_t)count, sizeof *anchors->items, compare_areas);
    return true;
}
