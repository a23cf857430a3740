// Darknet's two kinds of NMS, which zero the probabilities of what they suppress.
#include <stdlib.h>

#include "api/darknet/darknet.h"
#include "core/box.h"

enum { OBJECTNESS = -1 };

static float score_of(const detection *det) {
    return det->sort_class == OBJECTNESS ? det->objectness : det->prob[det->sort_class];
}

static int best_first(const void *a, const void *b) {
    return (score_of(a) < score_of(b)) - (score_of(a) > score_of(b));
}

static float overlap(box a, box b) {
    return box_iou((Box){a.x, a.y, a.w, a.h}, (Box){b.x, b.y, b.w, b.h});
}

// Moves the boxes that have a score to the front, best first, and counts them.
static int sort_scored(detection *dets, int total, int class_id) {
    int count = 0;
    for (int i = 0; i < total; i++) {
        dets[i].sort_class = class_id;
        if (dets[i].objectness != 0 && score_of(&dets[i]) != 0) {
            detection scored = dets[i];
            dets[i] = dets[count];
            dets[count++] = scored;
        }
    }
    qsort(dets, (size_t)count, sizeof *dets, best_first);
    return count;
}

static void suppress(detection *dets, int total, int classes, int class_id, float thresh) {
    int count = sort_scored(dets, total, class_id);
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count && score_of(&dets[i]) != 0; j++) {
            if (overlap(dets[i].bbox, dets[j].bbox) <= thresh)
                continue;
            if (class_id != OBJECTNESS) {
                dets[j].prob[class_id] = 0;
                continue;
            }
            dets[j].objectness = 0;
            for (int k = 0; k < classes; k++)
                dets[j].prob[k] = 0;
        }
    }
}

void do_nms_sort(detection *dets, int total, int classes, float thresh) {
    for (int class_id = 0; dets && total > 0 && class_id < classes; class_id++)
        suppress(dets, total, classes, class_id, thresh);
}

void do_nms_obj(detection *dets, int total, int classes, float thresh) {
    if (dets && total > 0)
        suppress(dets, total, classes, OBJECTNESS, thresh);
}
