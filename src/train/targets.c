#include "train/targets.h"

static bool pack_boxes(const Graph *graph, const Labels *labels, Truth *truths, Error *error) {
    int limit = network_box_limit(graph->network), classes = network_class_count(graph->network);
    for (int picture = 0; picture < graph->batch; picture++) {
        const Truth *boxes = labels->boxes + (size_t)picture * limit;
        Truth *truth = truths + (size_t)picture * (limit + 1);
        for (int i = 0; i < min_int(labels->box_counts[picture], limit); i++) {
            if (boxes[i].class_id < 0 || boxes[i].class_id >= classes)
                return FAIL(error, "a box has class %d, and the network has %d classes",
                            boxes[i].class_id, classes);
            *truth++ = boxes[i];
        }
        *truth = (Truth){.class_id = NO_MORE_TRUTHS};
    }
    return true;
}

bool program_write_labels(Program *program, const Labels *labels, const Progress *progress,
                          Error *error) {
    const Graph *graph = program->graph;
    Mirror *mirror = program_mirror(program, graph->training->labels.storage);
    void *host = mirror_host(mirror, ACCESS_WRITE, error);
    Progress *place = mirror_host(program_mirror(program, graph->training->progress.storage),
                                  ACCESS_WRITE, error);
    if (!host || !place)
        return false;
    *place = *progress;
    if (network_box_limit(graph->network))
        return pack_boxes(graph, labels, host, error);
    memcpy(host, labels->targets, mirror->bytes);
    return true;
}

Truth random_truth(Random *random, int classes) {
    Truth truth = {.class_id = random_below(random, classes)};
    truth.box.width = expf(random_uniform(random, -3, 0));
    truth.box.height = expf(random_uniform(random, -3, 0));
    truth.box.x = 0.5F + random_uniform(random, -0.5F, 0.5F) * (1 - truth.box.width);
    truth.box.y = 0.5F + random_uniform(random, -0.5F, 0.5F) * (1 - truth.box.height);
    return truth;
}
