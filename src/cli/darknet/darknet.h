// Darknet's command line: its flags, the lines that scripts parse and the files that they expect,
// on top of the code that nn's own commands run.
#pragma once

#include "cli/command.h"

// `words` follow the program's name, and end with NULL. Flags may stand anywhere among them.

// Under the name darknet, some of nn's own commands are Darknet's too.
bool is_darknet_command(const char *program, char *const *words);
bool darknet_run(char *const *words, Error *error);
// Rows for nn's list of commands.
void darknet_print_commands(FILE *stream);
