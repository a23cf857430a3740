#include "ops/nms.h"

#include <stdint.h>

#include "base/alloc.h"

// Up to this many kept boxes, comparing with each is quicker than building an index.
enum { FEW_BOXES = 32 };

static int by_class(const void *a, const void *b) {
    return detection_precedes(b, a, false) - detection_precedes(a, b, false);
}

static int by_confidence(const void *a, const void *b) {
    return detection_precedes(b, a, true) - detection_precedes(a, b, true);
}

void sort_by_confidence(Detection *detections, int count) {
    if (count > 1)
        qsort(detections, (size_t)count, sizeof *detections, by_confidence);
}

typedef struct {
    float left, top, right, bottom;
} Bounds;

static Bounds bounds_of(Box box) {
    return (Bounds){box.x - box.width / 2, box.y - box.height / 2, box.x + box.width / 2,
                    box.y + box.height / 2};
}

static bool touch(Bounds a, Bounds b) {
    return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

static bool suppresses(Box kept, Box box, const Nms *nms) {
    return touch(bounds_of(kept), bounds_of(box)) &&
           box_overlap(kept, box, nms->kind, nms->beta) > nms->threshold;
}

// A bounding volume hierarchy over the candidates in Z order, so that a box is compared only with
// kept ones that it touches. Node n has children 2n and 2n + 1, and bounds what is kept below it.
typedef struct {
    int count;   // of leaves, which are nodes `count` to 2 `count` - 1
    int *leaves; // of each candidate
    Box *boxes;  // by leaf
    Bounds *nodes;
} BoxTree;

static uint64_t spread_bits(float fraction) {
    uint64_t bits = (uint64_t)(fminf(fmaxf(fraction, 0), 1) * 0xffff), spread = 0;
    for (int i = 0; i < 16; i++)
        spread |= (bits >> i & 1) << 2 * i;
    return spread;
}

static int by_value(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static BoxTree tree_create(const Detection *candidates, int count) {
    BoxTree tree = {count, NEW_ARRAY(int, count), NEW_ARRAY(Box, count),
                    NEW_ARRAY(Bounds, 2 * count)};
    uint64_t *order = NEW_ARRAY(uint64_t, count);
    for (int i = 0; i < count; i++) {
        Box box = candidates[i].box;
        order[i] = (spread_bits(box.x) | spread_bits(box.y) << 1) << 32 | (uint64_t)i;
    }
    qsort(order, (size_t)count, sizeof *order, by_value);
    for (int i = 0; i < count; i++)
        tree.leaves[(uint32_t)order[i]] = i;
    for (int i = 0; i < 2 * count; i++)
        tree.nodes[i] = (Bounds){INFINITY, INFINITY, -INFINITY, -INFINITY};
    free(order);
    return tree;
}

static void tree_keep(BoxTree *tree, int candidate, Box box) {
    Bounds own = bounds_of(box);
    tree->boxes[tree->leaves[candidate]] = box;
    for (int node = tree->count + tree->leaves[candidate]; node > 0; node /= 2) {
        Bounds *at = &tree->nodes[node];
        at->left = own.left < at->left ? own.left : at->left;
        at->top = own.top < at->top ? own.top : at->top;
        at->right = own.right > at->right ? own.right : at->right;
        at->bottom = own.bottom > at->bottom ? own.bottom : at->bottom;
    }
}

static bool tree_suppresses(const BoxTree *tree, int node, Box box, const Nms *nms) {
    if (!touch(tree->nodes[node], bounds_of(box)))
        return false;
    if (node >= tree->count)
        return suppresses(tree->boxes[node - tree->count], box, nms);
    return tree_suppresses(tree, 2 * node, box, nms) ||
           tree_suppresses(tree, 2 * node + 1, box, nms);
}

static bool any_suppresses(const Detection *kept, int count, Box box, const Nms *nms) {
    for (int i = count - 1; i >= 0; i--)
        if (suppresses(kept[i].box, box, nms))
            return true;
    return false;
}

// The first FEW_BOXES that are kept stay in a list, and the others go into the tree. `kept` may
// overlap `group` if it does not start after it.
static int suppress_group(const Detection *group, int count, const Nms *nms, Detection *kept) {
    int found = 0, next = 0;
    for (; next < count && found < FEW_BOXES; next++)
        if (!any_suppresses(kept, found, group[next].box, nms))
            kept[found++] = group[next];
    if (next == count)
        return found;
    BoxTree tree = tree_create(group + next, count - next);
    for (int i = next; i < count; i++) {
        Box box = group[i].box;
        if (tree_suppresses(&tree, 1, box, nms) || any_suppresses(kept, FEW_BOXES, box, nms))
            continue;
        tree_keep(&tree, i - next, box);
        kept[found++] = group[i];
    }
    free(tree.leaves);
    free(tree.boxes);
    free(tree.nodes);
    return found;
}

int suppress_overlaps(Detection *detections, int count, const Nms *nms) {
    if (nms->threshold <= 0 || count < 2)
        return count;
    qsort(detections, (size_t)count, sizeof *detections,
          nms->is_agnostic ? by_confidence : by_class);
    int kept = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               (nms->is_agnostic || detections[end].class_id == detections[first].class_id))
            end++;
        kept += suppress_group(detections + first, end - first, nms, detections + kept);
    }
    return kept;
}
