// Darknet's command line: its flags, the lines that scripts parse and the files that they expect,
// on top of the code that nn's own commands run.
#pragma once

#include "cli/command.h"

// Whether `word` starts one of Darknet's commands. Under the name darknet, so do some of nn's.
bool is_darknet_command(const char *program, const char *word);
// `words` start with the command, and end with NULL.
bool darknet_run(char *const *words, Error *error);
// Rows for nn's list of commands.
void darknet_print_commands(FILE *stream);
