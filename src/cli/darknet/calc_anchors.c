#include "base/alloc.h"
#include "base/file.h"
#include "cli/darknet/commands.h"
#include "data/splits.h"
#include "train/anchors.h"

enum { SEED = 1, LARGEST_GRID = 32 }; // a width up to this counts cells, as [region] does

static const Option anchor_flags[] = {
    OPTION("-num_of_clusters", "N", parse_int, Flags, num_of_clusters, .fallback = "5", .least = 1,
           .most = 1024, .help = "How many anchors to fit"),
    OPTION("-width", "N", parse_int, Flags, width, .least = 1, .most = MAX_EXTENT,
           .help = "The network's width"),
    OPTION("-height", "N", parse_int, Flags, height, .least = 1, .most = MAX_EXTENT,
           .help = "The network's height"),
    DONT_SHOW_FLAG,
    {0},
};

static void print_counters(FILE *stream, const Splits *splits) {
    long *counts = NEW_ARRAY(long, splits->names.count);
    dataset_count_objects(&splits->train, splits->names.count, counts);
    fputs("counters_per_class = ", stream);
    for (int i = 0; i < splits->names.count; i++)
        fprintf(stream, "%s%ld", i ? ", " : "", counts[i]);
    free(counts);
}

static void print_anchors(FILE *stream, BoxSizes anchors, int width) {
    for (int i = 0; i < anchors.count; i++) {
        BoxSize size = anchors.items[i];
        if (width > LARGEST_GRID) // an anchor of 0 would be refused
            fprintf(stream, "%s%3.0f,%3.0f", i ? ", " : "", fmaxf(size.width, 1),
                    fmaxf(size.height, 1));
        else
            fprintf(stream, "%s%2.4f,%2.4f", i ? ", " : "", size.width, size.height);
    }
}

static bool report(const Splits *splits, BoxSizes boxes, BoxSizes anchors, int width,
                   Error *error) {
    print_counters(stdout, splits);
    printf("\n\n avg IoU = %2.2f %% \n\nanchors = ", 100 * anchors_mean_iou(boxes, anchors));
    print_anchors(stdout, anchors, width);
    putchar('\n');

    AtomicFile file;
    if (!atomic_file_open(&file, "counters_per_class.txt", error))
        return false;
    print_counters(file.stream, splits);
    if (!atomic_file_commit(&file, FILE_ORDINARY, error) ||
        !atomic_file_open(&file, "anchors.txt", error))
        return false;
    print_anchors(file.stream, anchors, width);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

static bool run_calc_anchors(const Arguments *arguments, Error *error) {
    const Flags *flags = arguments->own;
    if (!flags->width || !flags->height)
        return FAIL_AS(error, ERROR_USAGE, "give the network's size, as in -width 416 -height 416");
    DataFile *data = data_file_read(arguments->operands.items[0], error);
    if (!data)
        return false;
    Splits splits = splits_read(data, NULL, SPLITS_TRAIN | SPLITS_LABELS);
    Shape input = {.width = flags->width, .height = flags->height};
    BoxSizes boxes = labelled_sizes(&splits.train, input, false), anchors = {0};
    bool ok = faults_allow_use(&splits.faults, error) &&
              anchors_fit(boxes, flags->num_of_clusters, SEED, &anchors, error) &&
              report(&splits, boxes, anchors, flags->width, error);
    free(anchors.items);
    free(boxes.items);
    splits_free(&splits);
    data_file_free(data);
    return ok;
}

const Command calc_anchors_command = {
    .name = "detector calc_anchors",
    .operands = "DATA",
    .summary = "Fit anchors, and write anchors.txt and counters_per_class.txt",
    .examples = "  nn detector calc_anchors obj.data -num_of_clusters 9 -width 416 -height 416\n",
    .least_operands = 1,
    .most_operands = 1,
    .options = anchor_flags,
    .own_size = sizeof(Flags),
    .run = run_calc_anchors,
};
