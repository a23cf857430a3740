// Drawing on RGB pictures. Whatever lies outside the picture is clipped.
#pragma once

#include "image/image.h"

typedef struct {
    uint8_t red, green, blue;
} Colour;

// A line of text is this many pixels high at scale 1.
enum { TEXT_HEIGHT = 11 };

void draw_filled(Image *image, Area area, Colour colour);
// The line lies inside the area.
void draw_outline(Image *image, Area area, int thickness, Colour colour);

// The built-in font has ASCII only. Any other character is drawn as a question mark.
void draw_text(Image *image, int left, int top, const char *text, int scale, Colour colour);
int text_width(const char *text, int scale);
