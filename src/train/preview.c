#include "train/preview.h"

#include "base/alloc.h"
#include "image/encode.h"
#include "output/annotate.h"

enum { COLUMNS = 4, MOST_PICTURES = 16 };

static void copy_pixels(Image *tile, const View *input, int picture) {
    for (int y = 0; y < tile->height; y++)
        for (int x = 0; x < tile->width; x++)
            for (int c = 0; c < tile->channels; c++)
                image_at(tile, x, y)[c] =
                    (uint8_t)(255 * view_at(input, picture, y, x)[c % input->channels] + 0.5F);
}

static void paste(Image *sheet, const Image *tile, int place) {
    for (int y = 0; y < tile->height; y++)
        memcpy(image_at(sheet, place % COLUMNS * tile->width, place / COLUMNS * tile->height + y),
               image_at(tile, 0, y), (size_t)tile->width * tile->channels);
}

static bool add_picture(Image *sheet, Loader *loader, const View *input, int position,
                        const Names *names, Error *error) {
    Labels labels;
    Image tile;
    if (!loader_fill(loader, 1, position, input, &labels, error) ||
        !image_create(&tile, input->width, input->height, sheet->channels, error))
        return false;
    copy_pixels(&tile, input, 0);
    for (int i = 0; i < labels.box_counts[0]; i++) {
        const Truth *truth = &labels.boxes[i];
        annotate(&tile,
                 &(Detection){.box = truth->box, .confidence = 1, .class_id = truth->class_id}, 1,
                 names);
    }
    paste(sheet, &tile, position);
    image_free(&tile);
    return true;
}

bool preview_write(const Network *network, const Splits *splits, LoaderOptions options,
                   const char *path, Error *error) {
    Shape shape = options.largest;
    int count = min_int(network->settings.batch, MOST_PICTURES);
    Image sheet;
    if (!image_create(&sheet, min_int(count, COLUMNS) * shape.width,
                      divide_up(count, COLUMNS) * shape.height, 3, error))
        return false;
    memset(sheet.pixels, 0, image_bytes(&sheet));
    options.batch = 1;
    options.cache_bytes = 0;
    options.is_for_display = true;
    Loader *loader = loader_create(network, plain_device(), &splits->train, &options);
    View input = {try_alloc(shape_size(shape) * sizeof(float), error),
                  VALUE_FP32,
                  1,
                  shape.height,
                  shape.width,
                  shape.channels,
                  shape.channels};
    bool ok = input.data != NULL;
    for (int i = 0; ok && i < count; i++)
        ok = add_picture(&sheet, loader, &input, i, &splits->names, error);
    ok = ok && image_save(&sheet, path, error);
    free(input.data);
    loader_free(loader);
    image_free(&sheet);
    return ok;
}
