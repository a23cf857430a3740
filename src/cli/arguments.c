#include "cli/arguments.h"

#include "cfg/cfg.h"

#include <string.h>

#include "base/alloc.h"
#include "load/workload.h"

enum { FRAMES_IN_A_VIDEO = 1000 };

const char *const format_names[FORMAT_COUNT] = {"text", "json", "jsonl", "coco",
                                                "yolo", "csv",  "mot"};

static bool parse_streams(const Option *option, const char *text, void *field, Error *error) {
    *(int *)field = strcmp(text, "cfg") == 0 ? STREAMS_CFG : STREAMS_AUTO;
    if (strcmp(text, "cfg") == 0 || strcmp(text, "auto") == 0 ||
        parse_int(option, text, field, error))
        return true;
    error_append(error, ", auto or cfg");
    return false;
}

static bool parse_shard(const Option *option, const char *text, void *field, Error *error) {
    Shard *shard = field;
    char *index = must_strdup(text), *count = index;
    strsep(&count, "/");
    bool ok = count && parse_int(option, index, &shard->index, error) &&
              parse_int(option, count, &shard->count, error) && shard->index < shard->count;
    free(index);
    return ok || FAIL_AS(error, ERROR_USAGE, "write I/N with I from 0 to N-1, such as 0/4");
}

static const char *const decoder_names[] = {"auto", "cpu", "gpu", NULL};

static bool parse_optional_float(const Option *option, const char *text, void *field,
                                 Error *error) {
    OptionalFloat *number = field;
    number->is_given = true;
    return parse_float(option, text, &number->value, error);
}

const Option shared_options[] = {
    OPTION("--names", "FILE", parse_text, Arguments, names, .path = PATH_READ,
           .help = "Class names, one a line (default: the .names beside the cfg)"),
    OPTION("--thresh", "SCORE", parse_float, Arguments, thresh, .fallback = "0.25", .most = 1,
           .help = "Report objects above this confidence"),
    OPTION("--nms", "OVERLAP", parse_optional_float, Arguments, nms, .most = 1,
           .help = "Suppress boxes that overlap a better one by more; 0 keeps all (default: the "
                   "model's, or 0.45)"),
    OPTION("--out", "PATH", parse_text, Arguments, out, .path = PATH_WRITE_REPORT,
           .help = "Write the results here instead of to standard output"),
    OPTION("--shard", "I/N", parse_shard, Arguments, shard, .most = INT_MAX,
           .help = "Take inputs I, I+N, ... counting from 0"),
    OPTION("--keep", "LAYER,...", parse_ints, Arguments, keep, .most = MAX_LAYERS,
           .help = "Save these layers' outputs as .npy files"),
    OPTION("--keep-dir", "DIR", parse_text, Arguments, keep_dir, .path = PATH_WRITE_FOLDER,
           .help = "The folder for --keep"),
    OPTION("--set", "SECTION.KEY=VALUE", parse_texts, Arguments, overrides,
           .help = "Override the cfg; SECTION is net, a layer index or a type"),
    OPTION("--device", "DEVICE", parse_text, Arguments, device, .fallback = "auto",
           .help = "auto, cpu, cpu:plain, gpu or gpu:N"),
    OPTION("--precision", "KIND", parse_choice, Arguments, precision, .fallback = "auto",
           .choices = precision_names, .help = "Number format"),
    OPTION("--batch", "N", parse_int, Arguments, batch, .least = 1, .most = MAX_BATCH,
           .help = "Pictures that the network takes at once"),
    OPTION("--threads", "N", parse_int, Arguments, threads, .least = 1, .most = MAX_THREADS,
           .help = "CPU threads (default: one for each core)"),
    OPTION("--streams", "N", parse_streams, Arguments, streams, .fallback = "auto", .least = 1,
           .most = MAX_STREAMS, .help = "GPU streams: auto, cfg, or the most to use"),
    FLAG_OPTION("--debug-sync", Arguments, debug_sync,
                "Wait for the GPU after each step, to find the one that fails"),
    FLAG_OPTION("--overwrite", Arguments, overwrite,
                "Replace inputs, and files that nn did not make"),
    OPTION("--model", "PATH", parse_text, Arguments, model.path, .path = PATH_READ,
           .help = "A run folder or an ONNX file, for CFG WEIGHTS; FILE.onnx alone does too"),
    OPTION("--tune", "EFFORT", parse_choice, Arguments, tuning, .fallback = "auto",
           .choices = tuning_names, .help = "How much timing goes into choosing GPU kernels"),
    OPTION("--kernels", "SET", parse_choice, Arguments, kernels, .fallback = "best",
           .choices = kernel_set_names, .help = "The GPU kernels that may be chosen"),
    OPTION("--decoder", "WHERE", parse_choice, Arguments, decoder, .fallback = "auto",
           .choices = decoder_names, .help = "Where JPEG and video are decoded"),
    OPTION("--every", "N", parse_int, Arguments, every, .least = 1, .most = INT_MAX,
           .help = "Take only every Nth frame of a video"),
    OPTION("--calibrate", "INPUT", parse_text, Arguments, calibrate, .path = PATH_READ,
           .help = "Measure the ranges for int8 on these pictures"),
    {0},
};

ProgramOptions program_options_from(const Arguments *arguments, int automatic_batch,
                                    Tuning tuning) {
    return (ProgramOptions){
        .compile = {.precision = arguments->precision, .streams = arguments->streams},
        .batch = arguments->batch ? arguments->batch : automatic_batch,
        .tuning = arguments->tuning == TUNING_AUTO ? tuning : arguments->tuning,
        .kernels = arguments->kernels,
        .debug_sync = arguments->debug_sync,
        .kept_layers = arguments->keep.items,
        .kept_count = arguments->keep.count};
}

ProgramOptions program_options_for(const Arguments *arguments, const Model *model,
                                   InputCount inputs) {
    Workload workload = {inputs.pictures + (double)inputs.videos * FRAMES_IN_A_VIDEO,
                         inputs.open_ended};
    return program_options_for_workload(program_options_from(arguments, 0, TUNING_AUTO), model,
                                        workload);
}

long frame_total(InputCount inputs) {
    return inputs.videos || inputs.open_ended ? 0 : inputs.pictures;
}

float nms_threshold_for(const Arguments *arguments, const Network *network) {
    return arguments->nms.is_given ? arguments->nms.value : network_nms_threshold(network);
}
