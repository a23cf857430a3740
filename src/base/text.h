// The one way that text files are read: line by line, whatever system saved them.
#pragma once

#include <stddef.h>

#include "base/error.h"

enum { MAX_LINE_BYTES = 1 << 20 };

typedef struct {
    char *bytes, *next;
    int line_number; // of the line last returned, from 1
} TextFile;

// Takes UTF-8, or UTF-16 that a byte order mark declares. Refuses binary files and overlong lines.
bool text_open(TextFile *text, const char *path, size_t limit, Error *error);
// The next line without its LF, CRLF or CR, or NULL at the end. It may be edited in place, and
// lives until text_close.
char *text_next_line(TextFile *text);
void text_close(TextFile *text);
// The whole file for a parser, in UTF-8 with no byte order mark or Ctrl-Z. Lines may be of any
// length. To be freed.
char *text_read(const char *path, size_t limit, size_t *size, Error *error);

// The bytes of the well-formed UTF-8 character that starts `text`, or 0.
int character_length(const char *text);
// Moves past the character and gives its code point; a byte that is not UTF-8 gives '?'.
unsigned take_character(const char **text);
bool is_utf8(const char *text);
// The bytes of the blank that starts `text`, or 0. No-break and zero-width spaces count.
size_t blank_length(const char *text);
char *trim_blanks(char *text);
// Leaves numbers with decimal points, between spaces. A comma is a decimal one within quotes, or
// between digits in a line with no points whose fields blanks or semicolons separate.
void normalize_numbers(char *line);

// The candidate that `word` is most likely a typo of, or NULL. The list ends with NULL.
const char *nearest_word(const char *word, const char *const *candidates);
