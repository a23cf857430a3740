// Drawing on RGB pictures. Whatever lies outside the picture is clipped.
#pragma once

#include "image/image.h"

typedef struct {
    uint8_t red, green, blue;
} Colour;

void draw_filled(Image *image, Area area, Colour colour);
// The line lies inside the area.
void draw_outline(Image *image, Area area, int thickness, Colour colour);
void draw_line(Image *image, float x1, float y1, float x2, float y2, int thickness, Colour colour);

// The built-in font has ASCII, and other text is drawn in Unifont. Both give what the text covers.
Area draw_text(Image *image, int left, int top, const char *text, int scale, Colour colour);
Area text_area(const char *text, int scale);
