#include "base/json.h"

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

void json_print_document(FILE *stream, cJSON *document) {
    char *text = cJSON_PrintUnformatted(document);
    if (!text)
        fatal("out of memory");
    print_escaped(stream, text, "");
    fputc('\n', stream);
    cJSON_free(text);
    cJSON_Delete(document);
}
