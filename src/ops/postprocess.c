#include "ops/postprocess.h"

#include "ops/extras.h"
#include "ops/head_kinds.h"

static void write_extras(const Candidates *kept) {
    const Postprocessing *job = kept->job;
    const Head *head = job->heads[0].head;
    DetectViews views = detect_views(job->heads);
    for (Detection *at = kept->items; at < kept->items + kept->counts->kept; at++) {
        Extras extras = extras_of(head, &views, &job->placements[kept->picture], kept->picture, at);
        at->first_extra = (int)kept->counts->extras;
        kept->counts->extras += (size_t)extras.count;
        if (kept->counts->extras > (size_t)job->extra_capacity)
            continue;
        float *values = job->extras + (size_t)kept->picture * job->extra_capacity + at->first_extra;
        for (int i = 0; i < extras.count; i++) {
            values[i] = extra_value(&extras, i);
            kept->counts->not_finite |= !isfinite(values[i]);
        }
    }
}

static void postprocess_picture(const Postprocessing *job, int picture) {
    DetectionCounts *counts = &job->counts[picture];
    *counts = (DetectionCounts){0};
    Candidates candidates = {job, picture, counts,
                             job->detections + (size_t)picture * job->capacity};
    for (int i = 0, slots = 0; i < job->head_count; i += head_input_count(job->heads[i].head))
        slots += head_kinds[job->heads[i].head->kind].decode(&candidates, &job->heads[i], slots);
    if (counts->candidates > job->capacity)
        return;
    counts->kept = suppress_overlaps(candidates.items, counts->candidates, &job->nms);
    if (job->max_objects && counts->kept > job->max_objects) {
        sort_by_confidence(candidates.items, counts->kept);
        counts->kept = job->max_objects;
    }
    if (job->extra_capacity)
        write_extras(&candidates);
}

void postprocess(const Postprocessing *job) {
#pragma omp parallel for if (job->picture_count > 1)
    for (int picture = 0; picture < job->picture_count; picture++)
        postprocess_picture(job, picture);
}
