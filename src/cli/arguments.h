// The options that several commands take, and what a command line comes to.
#pragma once

#include "cli/options.h"
#include "input/frame.h"
#include "load/model.h"

typedef enum {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_JSONL,
    FORMAT_COCO,
    FORMAT_YOLO,
    FORMAT_CSV,
    FORMAT_MOT,
    FORMAT_COUNT
} Format;

extern const char *const format_names[FORMAT_COUNT];

typedef struct {
    float value;
    bool is_given;
} OptionalFloat;

typedef struct {
    TextList operands; // without those that name the model
    ModelSource model;
    const void *own; // the struct that the command's own options fill
    FILE *stream;    // takes what the command prints: standard output, or the report of --out

    Format format;
    const char *names, *out, *device, *keep_dir, *calibrate; // NULL if not given
    float thresh;
    OptionalFloat nms;
    Precision precision;
    Tuning tuning;
    KernelSet kernels;
    int batch;   // 0 if not given
    int threads; // as given, or else as many as the machine has
    int streams;
    DecoderChoice decoder;
    int every; // 0 if not given
    TextList overrides;
    IntList keep;
    Shard shard;
    bool debug_sync, overwrite;
} Arguments;

// Bit i stands for shared_options[i].
enum {
    TAKES_NAMES = 1 << 0,
    TAKES_THRESH = 1 << 1,
    TAKES_NMS = 1 << 2,
    TAKES_OUT = 1 << 3,
    TAKES_SHARD = 1 << 4,
    TAKES_KEEP = 1 << 5 | 1 << 6,
    TAKES_SET = 1 << 7,
    TAKES_DEVICE = 1 << 8,
    TAKES_PRECISION = 1 << 9,
    TAKES_BATCH = 1 << 10,
    TAKES_THREADS = 1 << 11,
    TAKES_STREAMS = 1 << 12,
    TAKES_DEBUG_SYNC = 1 << 13,
    TAKES_OVERWRITE = 1 << 14,
    TAKES_MODEL = 1 << 15,
    TAKES_KERNELS = 1 << 16 | 1 << 17,
    TAKES_DECODER = 1 << 18,
    TAKES_EVERY = 1 << 19,
    TAKES_CALIBRATE = 1 << 20,
    // All that shapes how a network runs.
    TAKES_RUNTIME = TAKES_SET | TAKES_DEVICE | TAKES_PRECISION | TAKES_BATCH | TAKES_THREADS |
                    TAKES_STREAMS | TAKES_DEBUG_SYNC | TAKES_KERNELS,
};

extern const Option shared_options[];

// `automatic_batch` stands in for a --batch that was not given, and `tuning` for --tune auto.
ProgramOptions program_options_from(const Arguments *arguments, int automatic_batch, Tuning tuning);
// The same, with the batch and the tuning that suit so many inputs.
ProgramOptions program_options_for(const Arguments *arguments, const Model *model,
                                   InputCount inputs);
// --nms, or else the model's own threshold.
float nms_threshold_for(const Arguments *arguments, const Network *network);
// For the progress bar: 0 if it is not known.
long frame_total(InputCount inputs);
