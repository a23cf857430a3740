#include "image/unifont.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define UNIFONT_PATH "/usr/share/unifont/unifont.hex"

enum { CODE_COUNT = 1 << 16, MAX_FONT_BYTES = 64 << 20, DIGIT_BITS = 4 };

static Glyph *glyphs; // by code point

// A line is the code point, a colon and the rows, all in hexadecimal.
static void add_glyph(const char *line) {
    char *colon;
    unsigned long code = strtoul(line, &colon, 16);
    int digits = *colon == ':' ? (int)strlen(colon + 1) / UNIFONT_HEIGHT : 0;
    if (code >= CODE_COUNT || (digits != 2 && digits != 4))
        return;
    glyphs[code].width = digits * DIGIT_BITS;
    for (int y = 0; y < UNIFONT_HEIGHT; y++) {
        char row[5] = "";
        memcpy(row, colon + 1 + y * digits, (size_t)digits);
        glyphs[code].rows[y] = (uint16_t)strtoul(row, NULL, 16);
    }
}

static void load_font(void) {
    TextFile text;
    Error error;
    if (!text_open(&text, UNIFONT_PATH, MAX_FONT_BYTES, &error)) {
        warning("labels show ? for characters outside ASCII; install the unifont package (%s)",
                error.message);
        return;
    }
    glyphs = NEW_ARRAY(Glyph, CODE_COUNT);
    for (const char *line; (line = text_next_line(&text));)
        add_glyph(line);
    text_close(&text);
}

bool unifont_is_installed(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_font);
    return glyphs != NULL;
}

Glyph unifont_glyph(unsigned code) {
    return glyphs[code < CODE_COUNT && glyphs[code].width ? code : '?'];
}
