#include "runtime/feed.h"

#include <string.h>

// Below this, waking threads costs more than they save.
enum { PARALLEL_COPY_BYTES = 4 << 20, COPY_THREADS = 4 };

Feed feed_create(Device *device) {
    return (Feed){mirror_create(device, MIRROR_TWO_SIDED, 0),
                  mirror_create(device, MIRROR_TWO_SIDED, 0), 0};
}

void feed_free(Feed *feed) {
    mirror_free(&feed->pixels);
    mirror_free(&feed->placements);
}

bool feed_load(Feed *feed, const Image *images, int count, Shape input, FitMode mode,
               const Preprocessing *preprocessing, Error *error) {
    Placement *placements = mirror_overwrite(&feed->placements, sizeof(Placement) * count, error);
    if (!placements)
        return false;
    size_t bytes = 0;
    for (int i = 0; i < count; i++) {
        if (images[i].channels != input.channels)
            return FAIL(error, "the network takes %d channels, and the picture has %d",
                        input.channels, images[i].channels);
        placements[i] =
            place_picture_as(images[i].width, images[i].height, input, mode, preprocessing);
        placements[i].offset = bytes;
        bytes += image_bytes(&images[i]);
    }
    uint8_t *pixels = mirror_overwrite(&feed->pixels, bytes, error);
    if (!pixels)
        return false;
#pragma omp parallel for num_threads(COPY_THREADS) if (count > 1 && bytes > PARALLEL_COPY_BYTES && \
                                                       !feed->pixels.one_sided)
    for (int i = 0; i < count; i++)
        memcpy(pixels + placements[i].offset, images[i].pixels, image_bytes(&images[i]));
    feed->count = count;
    return mirror_start_upload(&feed->placements, error) &&
           mirror_start_upload(&feed->pixels, error);
}

bool feed_fit(Feed *feed, Program *program, Error *error) {
    Device *device = program->device;
    Fitting fitting = {.pixels = mirror_device(&feed->pixels, ACCESS_READ, 0, error),
                       .placements = mirror_device(&feed->placements, ACCESS_READ, 0, error),
                       .count = feed->count};
    return fitting.pixels && fitting.placements &&
           program_device_view(program, program->graph->input, ACCESS_WRITE, &fitting.input,
                               error) &&
           device->backend->fit_pictures(device, 0, &fitting, error) &&
           mirror_end_use(&feed->pixels, error);
}

bool feed_run(Feed *feed, Program *program, Error *error) {
    return feed_fit(feed, program, error) && program_run(program, error);
}
