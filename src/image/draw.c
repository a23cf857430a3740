#include "image/draw.h"

#include <math.h>
#include <stb/stb_easy_font.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"
#include "image/unifont.h"

enum { MAX_GLYPH_STROKES = 32, BUILT_IN_HEIGHT = 11 };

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

void draw_line(Image *image, float x1, float y1, float x2, float y2, int thickness, Colour colour) {
    int steps = (int)fmaxf(fabsf(x2 - x1), fabsf(y2 - y1)) + 1;
    for (int i = 0; i <= steps; i++) {
        float share = (float)i / (float)steps;
        int x = (int)lroundf(x1 + share * (x2 - x1)), y = (int)lroundf(y1 + share * (y2 - y1));
        draw_filled(image, (Area){x - thickness / 2, y - thickness / 2, thickness, thickness},
                    colour);
    }
}

// Both give the character's width.
static int draw_built_in(Image *image, int left, int top, unsigned code, int scale, Colour colour) {
    char glyph[] = {(char)(code >= ' ' && code <= '~' ? code : '?'), '\0'};
    Vertex strokes[MAX_GLYPH_STROKES][4];
    int count = stb_easy_font_print(0, 1, glyph, NULL, strokes, sizeof strokes);
    for (int i = 0; i < count; i++) {
        Vertex from = strokes[i][0], to = strokes[i][2];
        draw_filled(image,
                    (Area){left + (int)from.x * scale, top + (int)from.y * scale,
                           (int)(to.x - from.x) * scale, (int)(to.y - from.y) * scale},
                    colour);
    }
    return stb_easy_font_width(glyph) * scale;
}

static int draw_unifont(Image *image, int left, int top, unsigned code, int scale, Colour colour) {
    Glyph glyph = unifont_glyph(code);
    for (int y = 0; y < UNIFONT_HEIGHT; y++)
        for (int x = 0; x < glyph.width; x++)
            if (glyph.rows[y] >> (glyph.width - 1 - x) & 1)
                draw_filled(image, (Area){left + x * scale, top + y * scale, scale, scale}, colour);
    return glyph.width * scale;
}

typedef struct {
    int (*draw)(Image *image, int left, int top, unsigned code, int scale, Colour colour);
    int scale, height;
} Font;

static Font font_for(const char *text, int scale) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    if (!*text || !unifont_is_installed())
        return (Font){draw_built_in, scale, BUILT_IN_HEIGHT * scale};
    scale = divide_up(BUILT_IN_HEIGHT * scale, UNIFONT_HEIGHT);
    return (Font){draw_unifont, scale, UNIFONT_HEIGHT * scale};
}

Area draw_text(Image *image, int left, int top, const char *text, int scale, Colour colour) {
    Font font = font_for(text, scale);
    int right = left;
    while (*text && right < image->width)
        right += font.draw(image, right, top, take_character(&text), font.scale, colour);
    return (Area){left, top, right - left, font.height};
}

// Drawing on a picture without rows changes nothing.
Area text_area(const char *text, int scale) {
    return draw_text(&(Image){.width = MAX_PICTURE_PIXELS}, 0, 0, text, scale, (Colour){0});
}
