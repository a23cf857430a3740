// JSON. Documents go through cJSON; records that come by the thousand are printed directly.
#pragma once

#include <cjson/cJSON.h>
#include <stdio.h>

// With its quotes. A byte that is not UTF-8 becomes the lone surrogate U+DC00 + byte, from which
// Python and Rust get a file's name back.
void json_print_string(FILE *stream, const char *text);

// Reads a line that nn wrote, and turns those escapes back into bytes. It edits the line. NULL if
// the line is not JSON.
cJSON *json_parse_record(char *line);
// An object without its braces.
void json_print_members(FILE *stream, const cJSON *object);

// Rounds to six significant digits, since cJSON would print seventeen.
void json_add_rounded(cJSON *object, const char *key, double value);
// Prints the document on one line, and frees it.
void json_print_document(FILE *stream, cJSON *document);
