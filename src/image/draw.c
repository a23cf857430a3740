#include "image/draw.h"

#include <stb/stb_easy_font.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum { MAX_GLYPH_STROKES = 32 };

// As stb_easy_font writes them.
typedef struct {
    float x, y, z;
    uint8_t colour[4];
} Vertex;

void draw_filled(Image *image, Area area, Colour colour) {
    int right = min_int(area.left + area.width, image->width);
    int bottom = min_int(area.top + area.height, image->height);
    for (int y = max_int(area.top, 0); y < bottom; y++) {
        for (int x = max_int(area.left, 0); x < right; x++) {
            uint8_t *pixel = image_at(image, x, y);
            pixel[0] = colour.red;
            pixel[1] = colour.green;
            pixel[2] = colour.blue;
        }
    }
}

void draw_outline(Image *image, Area area, int thickness, Colour colour) {
    int across = min_int(thickness, area.width), down = min_int(thickness, area.height);
    const Area sides[] = {{area.left, area.top, area.width, down},
                          {area.left, area.top + area.height - down, area.width, down},
                          {area.left, area.top, across, area.height},
                          {area.left + area.width - across, area.top, across, area.height}};
    for (int i = 0; i < COUNT_OF(sides); i++)
        draw_filled(image, sides[i], colour);
}

// Gives the next UTF-8 character as a string that the font can draw.
static bool next_glyph(const char **text, char glyph[2]) {
    unsigned char first = (unsigned char)**text;
    if (!first)
        return false;
    do
        ++*text;
    while ((**text & 0xc0) == 0x80);
    glyph[0] = (char)(first >= ' ' && first <= '~' ? first : '?');
    glyph[1] = '\0';
    return true;
}

void draw_text(Image *image, int left, int top, const char *text, int scale, Colour colour) {
    for (char glyph[2]; left < image->width && next_glyph(&text, glyph);) {
        Vertex strokes[MAX_GLYPH_STROKES][4];
        int count = stb_easy_font_print(0, 1, glyph, NULL, strokes, sizeof strokes);
        for (int i = 0; i < count; i++) {
            Vertex from = strokes[i][0], to = strokes[i][2];
            draw_filled(image,
                        (Area){left + (int)from.x * scale, top + (int)from.y * scale,
                               (int)(to.x - from.x) * scale, (int)(to.y - from.y) * scale},
                        colour);
        }
        left += stb_easy_font_width(glyph) * scale;
    }
}

int text_width(const char *text, int scale) {
    int width = 0;
    for (char glyph[2]; width < MAX_PICTURE_PIXELS && next_glyph(&text, glyph);)
        width += stb_easy_font_width(glyph) * scale;
    return width;
}
