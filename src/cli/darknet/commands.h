// What Darknet's commands share. Each lists the flags that it honours as its own options.
#pragma once

#include "cli/command.h"
#include "cli/model.h"
#include "data/data_file.h"

// Most fields have the names of their flags.
typedef struct {
    const char *i, *gpus, *out, *out_filename, *prefix;
    float thresh, iou_thresh, nms;
    int points, num_of_clusters, width, height, map_epochs, t, timeout;
    bool nogpu, dont_show, ext_output, save_labels, letter_box, dontdraw_bbox, validate, clear,
        resume;
} Flags;

#define DONT_SHOW_FLAG FLAG_OPTION("-dont_show", Flags, dont_show, "nn never opens a window")
#define DEVICE_FLAGS                                                                               \
    OPTION("-i", "N", parse_text, Flags, i, .help = "Run on this GPU, or on the CPU for -1"),      \
        FLAG_OPTION("-nogpu", Flags, nogpu, "Run on the CPU"), DONT_SHOW_FLAG

// The end of a Command that runs a network. It takes nn's own options for that too.
#define DARKNET_COMMAND(flags, function)                                                           \
    .shared = TAKES_RUNTIME, .options = (flags), .own_size = sizeof(Flags), .run = (function)

// How many of the words, from the first, are flags and their values.
int leading_flag_words(char *const *words);
// Respells Hank.ai's flags, and leaves out, with a warning, each flag of Darknet's that the command
// has no option for. Free the list and its words with free_words.
char **honoured_words(const Command *command, char *const *words);
void free_words(char **words);

// The arguments, with the device that -i, -gpus or -nogpu picks. On a machine with no GPU, GPU 0
// means the CPU, as in Darknet's CPU build. The name is kept in `name`.
typedef struct {
    char text[256];
} DeviceName;
Arguments with_flagged_device(const Arguments *arguments, DeviceName *name);

// A command's work on the DATA CFG WEIGHTS that its operands start with.
typedef bool (*ModelWork)(const Arguments *arguments, const DataFile *data, const Model *model,
                          Error *error);
bool run_on_model(const Arguments *arguments, ModelWork work, Error *error);

// The fourth operand or, if there is none, standard input with Darknet's prompt for each path.
typedef struct {
    const char *input, *prompt;
} InputSource;
InputSource input_source_of(const Arguments *arguments);

// A " Detection layer:" line for each head.
void print_heads(const Network *network);
void print_timing(FILE *stream, const char *path, double seconds);
// False if any input failed.
bool check_failures(long failures, Error *error);

extern const Command detector_test_command, detector_demo_command, detector_train_command,
    detector_map_command, detector_valid_command, calc_anchors_command;
extern const Command classifier_predict_command, classifier_train_command, classifier_valid_command;
extern const Command partial_command;
