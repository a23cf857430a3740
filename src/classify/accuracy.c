#include "classify/accuracy.h"

#include "base/alloc.h"
#include "classify/classifier.h"
#include "image/decode.h"

enum { GPU_BATCH = 64, CPU_BATCH = 8 };

typedef struct {
    Image image;
    Decoding decoding;
    Error error;
} Decoded;

typedef struct {
    Classifier *classifier;
    int channels, top;
    Accuracy *accuracy;
    Decoded *pictures; // of one batch
    Image *images;     // those that could be read
} Evaluator;

static void add_hit(Hits *hits, int rank, int top) {
    hits->pictures++;
    hits->first += rank == 0;
    hits->among_top += rank < top;
}

// `scores` is NULL for a picture that failed, and `problem` then says why.
static void count_result(Evaluator *evaluator, const Sample *sample, const ClassScore *scores,
                         const Error *problem) {
    Accuracy *accuracy = evaluator->accuracy;
    int rank = scores ? 0 : evaluator->top;
    while (rank < evaluator->top && scores[rank].class_id != sample_class(sample))
        rank++;
    add_hit(&accuracy->overall, rank, evaluator->top);
    add_hit(&accuracy->classes[sample_class(sample)], rank, evaluator->top);
    if (!scores && accuracy->failures++ == 0)
        accuracy->first_failure = *problem;
}

static bool evaluate_batch(Evaluator *evaluator, const Sample *samples, int count, Error *error) {
    Decoded *pictures = evaluator->pictures;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < count; i++)
        pictures[i].decoding = image_decode(samples[i].path, evaluator->channels,
                                            &pictures[i].image, &pictures[i].error);
    int readable = 0;
    for (int i = 0; i < count; i++) {
        // A sample with a known size was checked earlier, and has had its warning.
        if (pictures[i].decoding != DECODE_CLEAN && samples[i].width == 0)
            warning("%s", pictures[i].error.message);
        if (pictures[i].decoding != DECODE_FAILED)
            evaluator->images[readable++] = pictures[i].image;
    }
    bool ok =
        readable == 0 || classifier_run(evaluator->classifier, evaluator->images, readable, error);
    for (int i = 0, place = 0; ok && i < count; i++) {
        Error *problem = &pictures[i].error;
        bool ran = pictures[i].decoding != DECODE_FAILED;
        count_result(evaluator, &samples[i],
                     ran ? classifier_scores(evaluator->classifier, place++, problem) : NULL,
                     problem);
    }
    for (int i = 0; i < readable; i++)
        image_free(&evaluator->images[i]);
    return ok;
}

bool measure_accuracy(const Network *network, Device *device, const Dataset *dataset,
                      const AccuracyOptions *options, Accuracy *accuracy, Error *error) {
    *accuracy = (Accuracy){0};
    ProgramOptions program = options->program;
    program.expected_pictures = dataset->count;
    if (program.batch == 0)
        program.batch = clamp_int(dataset->count, 1, device->target.is_gpu ? GPU_BATCH : CPU_BATCH);
    Classifier *classifier =
        classifier_create(network, device, &program, options->program.batch == 0, error);
    if (!classifier)
        return false;
    int batch = classifier_batch(classifier);
    Evaluator evaluator = {classifier, network->input.channels,   options->top,
                           accuracy,   NEW_ARRAY(Decoded, batch), NEW_ARRAY(Image, batch)};
    accuracy->classes = NEW_ARRAY(Hits, network_output_classes(network));
    bool ok = true;
    for (int done = 0; ok && done < dataset->count; done += batch) {
        ok = evaluate_batch(&evaluator, &dataset->samples[done],
                            min_int(batch, dataset->count - done), error);
        if (options->progress)
            options->progress(accuracy->overall.pictures);
    }
    free(evaluator.pictures);
    free(evaluator.images);
    classifier_free(classifier);
    if (!ok)
        free(accuracy->classes);
    return ok;
}
