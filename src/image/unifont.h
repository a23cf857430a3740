// GNU Unifont, which has bitmaps for every script. It is read from the system on first use.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { UNIFONT_HEIGHT = 16 };

typedef struct {
    int width;
    uint16_t rows[UNIFONT_HEIGHT]; // the lowest bit is the rightmost pixel
} Glyph;

// Warns once if it is not. Both are safe from any thread.
bool unifont_is_installed(void);
// A question mark for a character that the font lacks. The font must be installed.
Glyph unifont_glyph(unsigned code);
