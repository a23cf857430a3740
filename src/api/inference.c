// nn_detect and nn_classify.
#include "api/model.h"
#include "api/pictures.h"
#include "api/results.h"
#include "base/alloc.h"

typedef struct {
    nn_model *model;
    const nn_picture *pictures;
    int count, top;
    nn_results *results;
} InferenceCall;

static int batch_from(const InferenceCall *call, int first) {
    return min_int(call->model->options.program.batch, call->count - first);
}

static bool submit(const InferenceCall *call, int first, Error *error) {
    const nn_model *model = call->model;
    int count = batch_from(call, first), channels = model->loaded.network->input.channels;
    Image *images = NEW_ARRAY(Image, count);
    bool ok = borrow_images(call->pictures + first, count, channels, images, error) &&
              (model->detector ? detector_submit(model->detector, images, count, error)
                               : classifier_run(model->classifier, images, count, error));
    release_images(call->pictures + first, count, images);
    free(images);
    return ok;
}

static bool collect_detections(const InferenceCall *call, int first, Error *error) {
    Detector *detector = call->model->detector;
    const Detections *found = detector_collect(detector, error);
    for (int i = 0; found && i < batch_from(call, first); i++) {
        if (found[i].not_finite) {
            program_explain_overflow(detector_program(detector), error);
            return false;
        }
        results_set_detections(call->results, first + i, &call->pictures[first + i], &found[i],
                               &call->model->loaded.names);
    }
    return found != NULL;
}

// The next batch is uploaded while the device works on this one.
static bool detect_all(const InferenceCall *call, Error *error) {
    Detector *detector = call->model->detector;
    int batch = detector_batch(detector);
    bool ok = call->count == 0 || submit(call, 0, error);
    for (int first = 0; ok && first < call->count; first += batch)
        ok = (first + batch >= call->count || submit(call, first + batch, error)) &&
             collect_detections(call, first, error);
    for (Error ignored; detector_pending(detector) > 0;)
        detector_collect(detector, &ignored);
    return ok;
}

static bool classify_all(const InferenceCall *call, Error *error) {
    Classifier *classifier = call->model->classifier;
    const Names *names = &call->model->loaded.names;
    for (int first = 0; first < call->count; first += classifier_batch(classifier)) {
        if (!submit(call, first, error))
            return false;
        for (int i = 0; i < batch_from(call, first); i++) {
            const ClassScore *scores = classifier_scores(classifier, i, error);
            if (!scores)
                return false;
            results_set_classes(call->results, first + i, scores, min_int(call->top, names->count),
                                names);
        }
    }
    return true;
}

static bool infer(void *context, Error *error) {
    InferenceCall *call = context;
    if (!check_pictures(call->pictures, call->count, error))
        return false;
    call->results = results_create(call->count);
    return call->model->detector ? detect_all(call, error) : classify_all(call, error);
}

static nn_results *results_of(InferenceCall call) {
    if (library_call(&call.model->scope, infer, &call))
        return call.results;
    nn_free_results(call.results);
    return NULL;
}

nn_results *nn_detect(nn_model *model, const nn_picture *pictures, int count) {
    if (!REQUIRE(model, "the model is NULL") ||
        !REQUIRE(model->detector, "the model is a classifier; use nn_classify"))
        return NULL;
    return results_of((InferenceCall){model, pictures, .count = count});
}

nn_results *nn_classify(nn_model *model, const nn_picture *pictures, int count, int top) {
    if (!REQUIRE(model, "the model is NULL") ||
        !REQUIRE(model->classifier, "the model is a detector; use nn_detect") ||
        !REQUIRE(top >= 1, "top must be 1 or more"))
        return NULL;
    return results_of((InferenceCall){model, pictures, count, .top = top});
}
