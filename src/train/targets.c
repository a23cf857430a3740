#include "train/targets.h"

#include "base/alloc.h"

enum { MOST_RANDOM_BOXES = 12 };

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

static Truth random_truth(Random *random, int classes) {
    Truth truth = {.class_id = random_below(random, classes)};
    truth.box.width = expf(random_uniform(random, -3, 0));
    truth.box.height = expf(random_uniform(random, -3, 0));
    truth.box.x = 0.5F + random_uniform(random, -0.5F, 0.5F) * (1 - truth.box.width);
    truth.box.y = 0.5F + random_uniform(random, -0.5F, 0.5F) * (1 - truth.box.height);
    return truth;
}

Labels labels_at_random(const Network *network, int batch, Random random) {
    int limit = network_box_limit(network);
    if (limit == 0) {
        size_t classes = shape_size(network_shape(network, network->layer_count - 1));
        float *targets = NEW_ARRAY(float, batch *classes);
        for (int picture = 0; picture < batch; picture++)
            targets[picture * classes + random_below(&random, (int)classes)] = 1;
        return (Labels){.targets = targets};
    }
    Truth *boxes = NEW_ARRAY(Truth, (size_t)batch * limit);
    int *counts = NEW_ARRAY(int, batch);
    for (int picture = 0; picture < batch; picture++) {
        counts[picture] = 1 + random_below(&random, min_int(limit, MOST_RANDOM_BOXES));
        for (int i = 0; i < counts[picture]; i++)
            boxes[(size_t)picture * limit + i] =
                random_truth(&random, network_class_count(network));
    }
    return (Labels){boxes, counts, NULL};
}

void labels_free(Labels *labels) {
    free((void *)labels->boxes);
    free((void *)labels->box_counts);
    free((void *)labels->targets);
}
