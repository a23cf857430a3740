#include "base/json.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

// Leaves JSON's own punctuation alone unless it is among `quoted`.
static void print_escaped(FILE *stream, const char *text, const char *quoted) {
    flockfile(stream);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = character_length((const char *)at);
        if (length == 0 || *at < ' ') {
            fprintf(stream, "\\u%04x", length ? *at : 0xdc00U + *at);
            at++;
            continue;
        }
        if (strchr(quoted, *at))
            putc_unlocked('\\', stream);
        while (length--)
            putc_unlocked(*at++, stream);
    }
    funlockfile(stream);
}

void json_print_string(FILE *stream, const char *text) {
    fputc('"', stream);
    print_escaped(stream, text, "\"\\");
    fputc('"', stream);
}

void json_add_rounded(cJSON *object, const char *key, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    cJSON_AddNumberToObject(object, key, strtod(text, NULL));
}

cJSON *json_parse_record(char *line) {
    char *to = line;
    for (const char *from = line; *from;) {
        if (strncmp(from, "\\udc", 4) == 0 && strspn(from + 4, "89abcdef") >= 1 &&
            isxdigit((unsigned char)from[5])) {
            *to++ = (char)strtol((char[]){from[4], from[5], '\0'}, NULL, 16);
            from += strlen("\\udc80");
            continue;
        }
        // A surrogate pair stays whole.
        bool starts_pair = strncmp(from, "\\ud", 3) == 0 && strspn(from + 3, "89ab") >= 1;
        size_t length = strnlen(from, starts_pair ? 12 : *from == '\\' ? 2 : 1);
        memmove(to, from, length);
        to += length;
        from += length;
    }
    *to = '\0';
    return cJSON_ParseWithOpts(line, NULL, true);
}

static char *document_text(const cJSON *document) {
    char *text = cJSON_PrintUnformatted(document);
    if (!text)
        fatal("out of memory");
    return text;
}

void json_print_members(FILE *stream, const cJSON *object) {
    char *text = document_text(object);
    text[strlen(text) - 1] = '\0';
    print_escaped(stream, text + 1, "");
    cJSON_free(text);
}

void json_print_document(FILE *stream, cJSON *document) {
    char *text = document_text(document);
    print_escaped(stream, text, "");
    fputc('\n', stream);
    cJSON_free(text);
    cJSON_Delete(document);
}
