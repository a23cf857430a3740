// detector train and classifier train.
#include "cli/train.h"

#include <inttypes.h>

#include "cli/darknet/commands.h"

#define TRAINING_FLAGS                                                                             \
    FLAG_OPTION("-clear", Flags, clear, "Count the iterations of WEIGHTS from 0 again"),           \
        FLAG_OPTION("--clear", Flags, clear, "The same"),                                          \
        FLAG_OPTION("--resume", Flags, resume, "Go on from the checkpoint in backup=, if any"),    \
        OPTION("--out", "DIR", parse_text, Flags, out, .path = PATH_WRITE_FOLDER,                  \
               .help = "For checkpoints, in place of backup="),                                    \
        OPTION("--timeout", "SECONDS", parse_int, Flags, timeout, .least = 1, .most = INT_MAX,     \
               .help = "End the job if a rank waits this long for the others"),                    \
        OPTION("-gpus", "N,...", parse_text, Flags, gpus, .help = "Train on these GPUs"),          \
        DEVICE_FLAGS

static const Option detector_flags[] = {
    FLAG_OPTION("-map", Flags, validate, "Score along the way, and keep the best weights"),
    OPTION("-mAP_epochs", "N", parse_int, Flags, map_epochs, .fallback = "4", .least = 1,
           .most = 1000000, .help = "Epochs between scores"),
    TRAINING_FLAGS,
    {0},
};

static const Option classifier_flags[] = {
    FLAG_OPTION("-topk", Flags, validate, "Score along the way, and keep the best weights"),
    TRAINING_FLAGS,
    {0},
};

static void report_detector(const LogEntry *entry, Pace pace) {
    printf("\n %d: %f, %f avg loss, %f rate, %f seconds, %" PRIu64 " images, %f hours left\n",
           entry->iteration, entry->loss, entry->average_loss, entry->rate, pace.seconds,
           entry->seen, pace.hours_left);
    if (entry->score_name)
        printf("\n mean_average_precision (mAP@0.50) = %f \n", entry->score);
    fflush(stdout);
}

static void report_classifier(const LogEntry *entry, Pace pace) {
    if (entry->score_name)
        printf("\n accuracy %s = %f \n", entry->score_name, entry->score);
    printf("%d, %.3f: %f, %f avg, %f rate, %f seconds, %" PRIu64 " images, %f hours left\n",
           entry->iteration, pace.epochs, entry->loss, entry->average_loss, entry->rate,
           pace.seconds, entry->seen, pace.hours_left);
    fflush(stdout);
}

static bool train(const Arguments *arguments, TrainRequest request, Error *error) {
    const Flags *flags = arguments->own;
    const TextList *operands = &arguments->operands;
    request.timeout = flags->timeout;
    request.job.data = operands->items[0];
    request.job.model =
        (ModelSource){operands->items[1], operands->count > 2 ? operands->items[2] : NULL};
    request.job.options =
        (SessionOptions){.start = {.folder = flags->out,
                                   .seed = DEFAULT_SEED,
                                   .resume = flags->resume,
                                   .clear = flags->clear},
                         .program = program_options_from(arguments, 0, TUNING_FULL),
                         .validates = flags->validate,
                         .validation_epochs = flags->map_epochs,
                         .cache_mib = -1};
    DeviceName device;
    Arguments placed = with_flagged_device(arguments, &device);
    return train_network(&placed, request, error);
}

static bool run_detector(const Arguments *arguments, Error *error) {
    return train(arguments, (TrainRequest){.report = report_detector}, error);
}

static bool run_classifier(const Arguments *arguments, Error *error) {
    return train(arguments, (TrainRequest){.report = report_classifier}, error);
}

const Command detector_train_command = {
    .name = "detector train",
    .operands = "DATA CFG [WEIGHTS]",
    .summary = "Train a detector",
    .details = "Checkpoints go to the DATA file's backup=. Give the _last.weights to go on.\n",
    .examples = "  nn detector train obj.data obj.cfg yolov4-tiny.conv.29 -map\n",
    .least_operands = 2,
    .most_operands = 3,
    DARKNET_COMMAND(detector_flags, run_detector),
};

const Command classifier_train_command = {
    .name = "classifier train",
    .operands = "DATA CFG [WEIGHTS]",
    .summary = "Train a classifier",
    .examples = "  nn classifier train cifar.data cifar.cfg -topk\n",
    .least_operands = 2,
    .most_operands = 3,
    DARKNET_COMMAND(classifier_flags, run_classifier),
};
