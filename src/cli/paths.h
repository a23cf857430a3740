// Tells the write guard which files a command line reads and writes.
#pragma once

#include "cli/command.h"

// Whether the command's --out is a file that takes what it prints.
bool out_takes_report(const Command *command, const Arguments *arguments);

// Runs `run` under the write guard, unless that refuses an output. `options` have been parsed.
bool run_guarded(const Command *command, const BoundOption *options, int option_count,
                 Arguments *arguments, bool (*run)(const Command *, Arguments *, Error *),
                 Error *error);
