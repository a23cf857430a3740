#include "data/truths.h"

#include <string.h>

#include "base/alloc.h"

// Tools that round put a box on the edge a little past it.
#define EDGE_TOLERANCE 0.01F

void bounds_add(Bounds *bounds, double x, double y) {
    if (!isfinite(x + y))
        *bounds = (Bounds){-INFINITY, -INFINITY, INFINITY, INFINITY};
    *bounds = (Bounds){fmin(bounds->left, x), fmin(bounds->top, y), fmax(bounds->right, x),
                       fmax(bounds->bottom, y)};
}

Bounds bounds_rotated(Bounds bounds, double radians) {
    double x = (bounds.left + bounds.right) / 2, y = (bounds.top + bounds.bottom) / 2;
    double half_width = bounds.right - x, half_height = bounds.bottom - y;
    double cosine = fabs(cos(radians)), sine = fabs(sin(radians));
    double reach_x = half_width * cosine + half_height * sine;
    double reach_y = half_width * sine + half_height * cosine;
    return radians == 0 ? bounds : (Bounds){x - reach_x, y - reach_y, x + reach_x, y + reach_y};
}

Bounds ellipse_bounds(double x, double y, double radius_x, double radius_y, double radians) {
    double reach_x = hypot(radius_x * cos(radians), radius_y * sin(radians));
    double reach_y = hypot(radius_x * sin(radians), radius_y * cos(radians));
    return (Bounds){x - reach_x, y - reach_y, x + reach_x, y + reach_y};
}

// Far outside a picture, and still safe to compute with as a float.
static float fraction(double value) {
    return (float)fmin(fmax(value, -1e6), 1e6);
}

Box bounds_box(Bounds bounds, double width, double height) {
    return (Box){fraction((bounds.left + bounds.right) / 2 / width),
                 fraction((bounds.top + bounds.bottom) / 2 / height),
                 fraction((bounds.right - bounds.left) / width),
                 fraction((bounds.bottom - bounds.top) / height)};
}

// How far the box reaches outside the picture, as the rule measures that.
static float excess(Box box, LabelSource source) {
    if (source == FROM_TEXT_LINES && box.x >= 0 && box.y >= 0) {
        float over = fmaxf(fmaxf(box.x, box.y), fmaxf(box.width, box.height)) - 1;
        return over > EDGE_TOLERANCE ? over : 0;
    }
    return fmaxf(fabsf(box.x - 0.5F) + box.width / 2, fabsf(box.y - 0.5F) + box.height / 2) - 0.5F;
}

static int compare_labels(const void *first, const void *second) {
    const Label *a = *(const Label *const *)first, *b = *(const Label *const *)second;
    int order = memcmp((const char *)&a->truth, (const char *)&b->truth, sizeof(Truth));
    return order ? order : (a > b) - (a < b);
}

// For each label, whether an earlier one is the same. To be freed.
static bool *find_repeats(const Label *labels, int count) {
    const Label **sorted = NEW_ARRAY(const Label *, count);
    bool *repeats = NEW_ARRAY(bool, count);
    for (int i = 0; i < count; i++)
        sorted[i] = &labels[i];
    qsort(sorted, (size_t)count, sizeof(const Label *), compare_labels);
    for (int i = 1; i < count; i++)
        repeats[sorted[i] - labels] =
            memcmp((const char *)&sorted[i]->truth, (const char *)&sorted[i - 1]->truth,
                   sizeof(Truth)) == 0;
    free(sorted);
    return repeats;
}

Truths truths_from_labels(const Label *labels, int count, LabelSource source, const char *file,
                          const char *picture, Faults *faults) {
    Truths truths = {0};
    bool *repeats = find_repeats(labels, count);
    for (int i = 0; i < count; i++) {
        Truth truth = labels[i].truth;
        bool has_size = truth.box.width > 0 && truth.box.height > 0;
        float outside = excess(truth.box, source);
        if (outside > 0)
            truth.box = box_clipped(truth.box);
        bool is_dropped_repeat = repeats[i] && source == FROM_TEXT_LINES;
        bool is_kept = !is_dropped_repeat && truth.box.width > 0 && truth.box.height > 0;
        const char *problem =
            !has_size           ? "has no size, and is left out; give it a size, or remove it"
            : is_dropped_repeat ? "repeats an earlier one, and counts once; remove it"
            : repeats[i]        ? "repeats an earlier one, so its object counts twice; remove it"
            : !is_kept          ? "lies outside the picture, and is left out; move it, or remove it"
            : outside > EDGE_TOLERANCE ? "reaches outside the picture, and is clipped"
                                       : NULL;
        if (problem)
            faults_add(faults, FAULT_WARNING, file, labels[i].line, "%s%s %s",
                       picture ? "a box of " : "the box", picture ? picture : "", problem);
        if (is_kept)
            APPEND(truths.items, truths.count, truth);
    }
    free(repeats);
    return truths;
}
