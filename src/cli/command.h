// A command is one file that defines a Command, a line here, and a row in main.c.
#pragma once

#include "cli/model.h"

#define FORMAT_BIT(format) (1U << (format))

// What --out names.
typedef enum {
    OUT_REPORT,  // a file that takes what the command prints
    OUT_FOLDER,  // the command's own folder, or such a file if its name ends in .json or .txt
    OUT_RESULTS, // whatever the command makes of it
} OutKind;

typedef struct {
    const char *name;
    const char *operands;              // as the usage line shows them
    const char *summary;               // one line
    const char *details;               // lines for the command's help, or NULL
    const char *examples;              // lines, each indented by two spaces
    int least_operands, most_operands; // without those that name the model
    unsigned shared;                   // TAKES_ bits
    ModelSyntax model;                 // with TAKES_MODEL
    int written_operand;               // the one, from 1, that names weights to write; else 0
    OutKind out;
    unsigned formats; // FORMAT_BITs besides the default; with none there is no --format
    Format default_format;
    const Option *options; // its own, which fill `own_size` zeroed bytes; may be NULL
    size_t own_size;
    // A failure is printed, and gives status 1, or 2 for ERROR_USAGE.
    bool (*run)(const Arguments *arguments, Error *error);
} Command;

// `words` are those after the command's name, and end with NULL.
bool command_run(const Command *command, char *const *words, Error *error);

extern const Command detect_command, track_command, classify_command, train_command, check_command,
    eval_command, anchors_command, bench_command, info_command, export_command, devices_command;
