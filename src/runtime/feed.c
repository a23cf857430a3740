#include "runtime/feed.h"

#include "base/alloc.h"

// Below this, waking threads costs more than they save.
enum { PARALLEL_COPY_BYTES = 4 << 20, COPY_THREADS = 4 };

Feed feed_create(Device *device) {
    return (Feed){mirror_create(device, MIRROR_TWO_SIDED, 0),
                  mirror_create(device, MIRROR_TWO_SIDED, 0), 0, false};
}

void feed_free(Feed *feed) {
    mirror_free(&feed->pixels);
    mirror_free(&feed->placements);
}

static bool check_channels(const Picture *picture, int channels, Error *error) {
    bool converts =
        (channels == 1 || channels == 3) && (picture->channels <= 1 || picture->channels == 3);
    return converts || picture->channels == channels ||
           FAIL(error, "the network takes %d channels, and the picture has %d", channels,
                picture->channels);
}

static size_t bytes_to_copy(const Picture *picture) {
    return picture->is_resident ? 0 : picture_bytes(picture);
}

// Gives their address on the device.
static const uint8_t *upload_pixels(Feed *feed, const Picture *pictures, int count, size_t bytes,
                                    Error *error) {
    uint8_t *pixels = mirror_overwrite(&feed->pixels, bytes, error);
    if (!pixels)
        return NULL;
    size_t *offsets = NEW_ARRAY(size_t, count);
    for (int i = 1; i < count; i++)
        offsets[i] = offsets[i - 1] + bytes_to_copy(&pictures[i - 1]);
#pragma omp parallel for num_threads(COPY_THREADS) if (count > 1 && bytes > PARALLEL_COPY_BYTES && \
                                                       !feed->pixels.one_sided)
    for (int i = 0; i < count; i++)
        if (!pictures[i].is_resident)
            picture_pack(&pictures[i], pixels + offsets[i]);
    free(offsets);
    return mirror_device(&feed->pixels, ACCESS_READ, 0, error);
}

bool feed_load(Feed *feed, const Picture *pictures, int count, Shape input, FitMode mode,
               const Preprocessing *preprocessing, Error *error) {
    size_t bytes = 0;
    for (int i = 0; i < count; i++) {
        if (!check_channels(&pictures[i], input.channels, error))
            return false;
        bytes += bytes_to_copy(&pictures[i]);
    }
    Placement *placements = mirror_overwrite(&feed->placements, sizeof(Placement) * count, error);
    const uint8_t *next =
        placements && bytes ? upload_pixels(feed, pictures, count, bytes, error) : NULL;
    if (!placements || (bytes && !next))
        return false;
    for (int i = 0; i < count; i++) {
        const Picture *picture = &pictures[i];
        placements[i] =
            place_picture_as(picture->width, picture->height, input, mode, preprocessing);
        placements[i].picture = picture->is_resident ? *picture : picture_packed_at(picture, next);
        if (!picture->is_resident)
            next += picture_bytes(picture);
    }
    feed->count = count;
    feed->has_pixels = bytes > 0;
    return mirror_start_upload(&feed->placements, error);
}

bool feed_fit(Feed *feed, Program *program, Error *error) {
    Device *device = program->device;
    Fitting fitting = {.placements = mirror_device(&feed->placements, ACCESS_READ, 0, error),
                       .count = feed->count};
    return fitting.placements &&
           program_device_view(program, program->graph->input, ACCESS_WRITE, &fitting.input,
                               error) &&
           device->backend->fit_pictures(device, 0, &fitting, error) &&
           (!feed->has_pixels || mirror_end_use(&feed->pixels, error));
}

bool feed_run(Feed *feed, Program *program, Error *error) {
    return feed_fit(feed, program, error) && program_run(program, error);
}
