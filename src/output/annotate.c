#include "output/annotate.h"

#include "base/alloc.h"
#include "output/draw_geometry.h"

// Pixels along the picture's diagonal for each step in the size of text and lines.
#define PIXELS_PER_SCALE 600.0F

enum { FIRST_LINE_COLOUR = 1 };

static int edge_at(float fraction, int least, int most, int extent) {
    return (int)fminf(fmaxf(roundf(fraction * (float)extent), (float)least), (float)most);
}

Area box_area(Box box, const Image *image) {
    int width = image->width, height = image->height;
    int left = edge_at(box.x - box.width / 2, 0, width - 1, width);
    int top = edge_at(box.y - box.height / 2, 0, height - 1, height);
    return (Area){left, top, edge_at(box.x + box.width / 2, left + 1, width, width) - left,
                  edge_at(box.y + box.height / 2, top + 1, height, height) - top};
}

// Steps of the golden ratio round the hues keep classes apart. All are light, for black text.
static Colour class_colour(int class_id) {
    float hue = 6 * fmodf(0.33F + 0.618034F * (float)class_id, 1);
    uint8_t parts[3];
    for (int i = 0; i < 3; i++) {
        float strength = fabsf(fmodf(hue + 4.0F * (float)i, 6) - 3) - 1;
        parts[i] = (uint8_t)(100 + 155 * fminf(fmaxf(strength, 0), 1));
    }
    return (Colour){parts[0], parts[1], parts[2]};
}

static Colour object_colour(const Detection *object, int track) {
    return class_colour(track == NO_TRACK ? object->class_id : track);
}

static Area label_area(const char *text, int scale) {
    Area text_size = text_area(text, scale);
    return (Area){0, 0, text_size.width + 3 * scale, text_size.height + scale};
}

// Its bottom left corner is at the point, or its top left at the picture's top.
static void draw_label(Image *image, int x, int y, const char *text, int scale, Colour colour) {
    Area label = label_area(text, scale);
    label.left = max_int(min_int(x, image->width - label.width), 0);
    label.top = y >= label.height ? y - label.height : y;
    draw_filled(image, label, colour);
    draw_text(image, label.left + 2 * scale, label.top + scale, text, scale, (Colour){0, 0, 0});
}

static void draw_object_label(Image *image, const Detection *object, const char *name, int track,
                              int scale) {
    char *text = track == NO_TRACK
                     ? must_format("%s %.0f%%", name, 100 * object->confidence)
                     : must_format("#%d %s %.0f%%", track, name, 100 * object->confidence);
    Area box = box_area(object->box, image);
    draw_label(image, box.left, box.top, text, scale, object_colour(object, track));
    free(text);
}

// The counts stand one below another at the picture's top left, each in its line's colour.
static void draw_counts(Image *image, const FrameTracks *tracks, const Names *names, int scale) {
    for (int i = 0; i < tracks->lines.count; i++) {
        const Line *line = &tracks->lines.items[i];
        draw_line(image, line->x1, line->y1, line->x2, line->y2, scale + 1,
                  class_colour(FIRST_LINE_COLOUR + i));
    }
    for (int i = 0, bottom = 0; i < tracks->count_count; i++) {
        const LineCount *count = &tracks->counts[i];
        const Line *line = &tracks->lines.items[count->line];
        char *text =
            must_format("%s: %ld %s, %ld %s", names->items[count->class_id], count->totals[0],
                        direction_name(line, 0), count->totals[1], direction_name(line, 1));
        bottom += label_area(text, scale).height;
        draw_label(image, 0, bottom, text, scale, class_colour(FIRST_LINE_COLOUR + count->line));
        free(text);
    }
}

// Labels lie over boxes, and the surest object's over the others.
void annotate_tracked(Image *image, const Detection *objects, int count, const Names *names,
                      const FrameTracks *tracks) {
    float diagonal = hypotf((float)image->width, (float)image->height);
    int scale = max_int((int)lroundf(diagonal / PIXELS_PER_SCALE), 1);
    for (int i = count - 1; i >= 0; i--)
        draw_geometry(image, objects[i].geometry, scale,
                      object_colour(&objects[i], track_number(tracks, i)));
    for (int i = count - 1; i >= 0; i--)
        draw_outline(image, box_area(objects[i].box, image), scale + 1,
                     object_colour(&objects[i], track_number(tracks, i)));
    for (int i = count - 1; i >= 0; i--)
        draw_object_label(image, &objects[i], names->items[objects[i].class_id],
                          track_number(tracks, i), scale);
    draw_counts(image, tracks, names, scale);
}

void annotate(Image *image, const Detection *objects, int count, const Names *names) {
    annotate_tracked(image, objects, count, names, &(FrameTracks){0});
}
