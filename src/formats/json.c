#include "formats/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

// The bytes of the well-formed UTF-8 character that starts `text`, or 0.
static int character_length(const unsigned char *text) {
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return 1;
    int length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
    unsigned code = *text & 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0
                                                                                        : length;
}

// Leaves JSON's own punctuation alone unless it is among `quoted`.
static void print_escaped(FILE *stream, const char *text, const char *quoted) {
    flockfile(stream);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = character_length(at);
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
