#include "classify/classifier.h"

#include "base/alloc.h"
#include "model/compile.h"
#include "ops/elements.h"

struct Classifier {
    Program *program;
    Feed feed;
    View output; // on the host
    ClassScore *scores;
};

static bool allocate_results(Classifier *classifier, Error *error) {
    const Graph *graph = classifier->program->graph;
    Shape shape = tensor_shape(graph, graph->outputs[0].tensor);
    classifier->output = (View){try_alloc(sizeof(float) * shape_size(shape) * graph->batch, error),
                                VALUE_FP32,
                                graph->batch,
                                shape.height,
                                shape.width,
                                shape.channels,
                                shape.channels};
    classifier->scores = try_alloc(sizeof(ClassScore) * shape_size(shape), error);
    return classifier->output.data && classifier->scores;
}

Classifier *classifier_create(const Network *network, Device *device, const ProgramOptions *options,
                              bool batch_may_shrink, Error *error) {
    if (network_last_head(network)) {
        error_set(error, ERROR_GENERAL, "%s is a detector, as it has a [%s] layer; use nn detect",
                  network->cfg->path, network_last_head(network)->kind->name);
        return NULL;
    }
    Program *program = program_compile_to_fit(network, device, options, batch_may_shrink, error);
    if (!program)
        return NULL;
    Classifier *classifier = NEW(Classifier);
    *classifier = (Classifier){.program = program, .feed = feed_create(device)};
    if (allocate_results(classifier, error))
        return classifier;
    classifier_free(classifier);
    return NULL;
}

void classifier_free(Classifier *classifier) {
    if (!classifier)
        return;
    program_free(classifier->program);
    feed_free(&classifier->feed);
    free(classifier->output.data);
    free(classifier->scores);
    free(classifier);
}

Program *classifier_program(const Classifier *classifier) {
    return classifier->program;
}

int classifier_batch(const Classifier *classifier) {
    return classifier->output.batch;
}

bool classifier_run_pictures(Classifier *classifier, const Picture *pictures, int count,
                             Error *error) {
    Program *program = classifier->program;
    const Graph *graph = program->graph;
    Shape input = tensor_shape(graph, graph->input);
    return feed_load(&classifier->feed, pictures, count, input, FIT_CENTRE_CROP,
                     &graph->network->preprocessing, error) &&
           feed_run(&classifier->feed, program, error) &&
           mirror_end_use(&classifier->feed.placements, error) &&
           program_read(program, graph->outputs[0].tensor, classifier->output.data, error);
}

bool classifier_run(Classifier *classifier, const Image *images, int count, Error *error) {
    Picture *pictures = pictures_of(images, count);
    bool ok = classifier_run_pictures(classifier, pictures, count, error);
    free(pictures);
    return ok;
}

static int likeliest_first(const void *left, const void *right) {
    const ClassScore *a = left, *b = right;
    if (a->confidence != b->confidence)
        return a->confidence > b->confidence ? -1 : 1;
    return a->class_id - b->class_id;
}

const ClassScore *classifier_scores(Classifier *classifier, int picture, Error *error) {
    const View *output = &classifier->output;
    int classes = picture_size(output);
    for (int i = 0; i < classes; i++) {
        float confidence = element_value(output, flat_element(output, picture, i));
        if (!isfinite(confidence)) {
            program_explain_overflow(classifier->program, error);
            return NULL;
        }
        classifier->scores[i] = (ClassScore){i, confidence};
    }
    qsort(classifier->scores, (size_t)classes, sizeof(ClassScore), likeliest_first);
    return classifier->scores;
}
