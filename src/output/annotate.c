#include "output/annotate.h"

#include "base/alloc.h"
#include "image/draw.h"

// Pixels along the picture's diagonal for each step in the size of text and lines.
#define PIXELS_PER_SCALE 600.0F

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

// Above the box, or inside it at the picture's top.
static void draw_label(Image *image, const Detection *object, const char *name, int scale) {
    char *text = must_format("%s %.0f%%", name, 100 * object->confidence);
    Area box = box_area(object->box, image);
    Area label = text_area(text, scale);
    label.width += 3 * scale;
    label.height += scale;
    label.left = max_int(min_int(box.left, image->width - label.width), 0);
    label.top = box.top >= label.height ? box.top - label.height : box.top;
    draw_filled(image, label, class_colour(object->class_id));
    draw_text(image, label.left + 2 * scale, label.top + scale, text, scale, (Colour){0, 0, 0});
    free(text);
}

// Labels lie over boxes, and the surest object's over the others.
void annotate(Image *image, const Detection *objects, int count, const Names *names) {
    float diagonal = hypotf((float)image->width, (float)image->height);
    int scale = max_int((int)lroundf(diagonal / PIXELS_PER_SCALE), 1);
    for (int i = count - 1; i >= 0; i--)
        draw_outline(image, box_area(objects[i].box, image), scale + 1,
                     class_colour(objects[i].class_id));
    for (int i = count - 1; i >= 0; i--)
        draw_label(image, &objects[i], names->items[objects[i].class_id], scale);
}
