// Text for people, in which the control characters of a user's names cannot act on a terminal. Each
// is shown as an escape such as \x1b.
#pragma once

#include <stdio.h>

// For one name, whose line breaks and tabs are escaped too.
void print_escaped_name(FILE *stream, const char *name);
// The same, but the line breaks at these rising offsets stay.
void print_escaped_lines(FILE *stream, const char *text, const int *breaks, int break_count);

// All line breaks and tabs stay.
void print_escaped_text(FILE *stream, const char *text);

// As one word of a command that a message advises. To be freed.
char *quoted_for_shell(const char *word);

// Passes what is written to it on to `target`, as print_escaped_text does. Close it with fclose,
// which leaves the target open.
FILE *open_escaping_stream(FILE *target);
