#include "base/alloc.h"
#include "cli/darknet/search.h"
#include "cli/terminal.h"
#include "data/splits.h"
#include "output/submission.h"

static const Option valid_flags[] = {
    OPTION("-out", "NAME", parse_text, Flags, out, .path = PATH_WRITE_FOLDER,
           .help = "The start of the files' names"),
    DEVICE_FLAGS,
    {0},
};

static bool add_picture(const Visit *visit, void *submission, Error *error) {
    if (!visit->found.path)
        return FAIL(error, "%s is a video; list only pictures", visit->frame->input.path);
    progress_update(visit->number, NULL);
    return submission_add(submission, &visit->found, visit->number, error);
}

static bool fill(Submission *submission, const Arguments *arguments, const Model *model,
                 const Dataset *dataset, Error *error) {
    const char **paths = NEW_ARRAY(const char *, dataset->count);
    for (int i = 0; i < dataset->count; i++)
        paths[i] = dataset->samples[i].path;
    SearchRequest request = {.inputs = paths,
                             .input_count = dataset->count,
                             .threshold = 0.001F,
                             .nms_threshold = 0.6F,
                             .visit = add_picture,
                             .context = submission};
    long failures;
    print_heads(model->network);
    progress_start("pictures", dataset->count);
    bool ok = search_pictures(arguments, model, &request, &failures, error);
    progress_clear();
    free(paths);
    return ok && submission_commit(submission, error) && check_failures(failures, error);
}

static bool write_results(const Arguments *arguments, const DataFile *data, const Model *model,
                          Error *error) {
    const Flags *flags = arguments->own;
    const char *folder = data->results ? data->results : "results";
    Splits splits = splits_read(data, model->network, SPLITS_SCORED);
    Submission *submission = NULL;
    if (faults_allow_use(&splits.faults, error))
        submission = submission_open(data->eval, folder, flags->out, &model->names, error);
    bool ok = submission && fill(submission, arguments, model, splits_scored(&splits), error);
    submission_free(submission);
    splits_free(&splits);
    return ok;
}

static bool run_valid(const Arguments *arguments, Error *error) {
    return run_on_model(arguments, write_results, error);
}

const Command detector_valid_command = {
    .name = "detector valid",
    .operands = "DATA CFG WEIGHTS",
    .summary = "Write the valid list's detections for a benchmark's scorer",
    .details = "The DATA file's results= names the folder, and its eval= the format: voc, coco,\n"
               "imagenet, kitti or bdd.\n",
    .examples = "  nn detector valid coco.data yolov4.cfg yolov4.weights\n",
    .least_operands = 3,
    .most_operands = 3,
    DARKNET_COMMAND(valid_flags, run_valid),
};
