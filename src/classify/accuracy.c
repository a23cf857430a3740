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
} Exam;

static void add_hit(Hits *hits, int rank, int top) {
    hits->pictures++;
    hits->first += rank == 0;
    hits->among_top += rank < top;
}

// Without guesses, `problem` says why.
static void mark(Exam *exam, const Sample *sample, const Guess *guesses, const Error *problem) {
    Accuracy *accuracy = exam->accuracy;
    int rank = guesses ? 0 : exam->top;
    while (rank < exam->top && guesses[rank].class_id != sample_class(sample))
        rank++;
    add_hit(&accuracy->overall, rank, exam->top);
    add_hit(&accuracy->classes[sample_class(sample)], rank, exam->top);
    if (!guesses && accuracy->failures++ == 0)
        accuracy->first_failure = *problem;
}

static bool mark_batch(Exam *exam, const Sample *samples, int count, Error *error) {
    Decoded *pictures = exam->pictures;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < count; i++)
        pictures[i].decoding =
            image_decode(samples[i].path, exam->channels, &pictures[i].image, &pictures[i].error);
    int readable = 0;
    for (int i = 0; i < count; i++) {
        // A sample that has its size was checked, and its damage is known.
        if (pictures[i].decoding != DECODE_CLEAN && samples[i].width == 0)
            warning("%s", pictures[i].error.message);
        if (pictures[i].decoding != DECODE_FAILED)
            exam->images[readable++] = pictures[i].image;
    }
    bool ok = readable == 0 || classifier_run(exam->classifier, exam->images, readable, error);
    for (int i = 0, place = 0; ok && i < count; i++) {
        Error *problem = &pictures[i].error;
        bool ran = pictures[i].decoding != DECODE_FAILED;
        mark(exam, &samples[i], ran ? classifier_guesses(exam->classifier, place++, problem) : NULL,
             problem);
    }
    for (int i = 0; i < readable; i++)
        image_free(&exam->images[i]);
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
    Exam exam = {classifier, network->input.channels,   options->top,
                 accuracy,   NEW_ARRAY(Decoded, batch), NEW_ARRAY(Image, batch)};
    accuracy->classes = NEW_ARRAY(Hits, network_output_classes(network));
    bool ok = true;
    for (int done = 0; ok && done < dataset->count; done += batch) {
        ok = mark_batch(&exam, &dataset->samples[done], min_int(batch, dataset->count - done),
                        error);
        if (options->progress)
            options->progress(accuracy->overall.pictures);
    }
    free(exam.pictures);
    free(exam.images);
    classifier_free(classifier);
    if (!ok)
        free(accuracy->classes);
    return ok;
}
