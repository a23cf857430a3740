#include "train/picture_cache.h"

#include "base/alloc.h"
#include "image/decode.h"

// A picture keeps this many pixels for each of the input's, across and down, for windows that
// magnify it.
enum { KEPT_DETAIL = 2 };
enum { STAGES = 2 };

// A picture on its way to the device.
typedef struct {
    int sample;
    size_t offset;
} Arrival;

struct PictureCache {
    Device *device;
    const Dataset *dataset;
    int channels;
    Source *sources; // by sample; one that is not on the device has no pixels
    uint8_t *store;
    size_t capacity, used;
    Mirror stages[STAGES]; // one is filled while the device reads the other
    int stage;
};

static size_t source_bytes(const PictureCache *cache, int sample) {
    const Source *source = &cache->sources[sample];
    return (size_t)source->width * source->height * cache->channels;
}

static Source kept_size(const Sample *sample, Shape input) {
    double across = (double)input.width / sample->width;
    double down = (double)input.height / sample->height;
    double scale = fmin(KEPT_DETAIL * fmax(across, down), 1);
    return (Source){.width = (int)ceil(sample->width * scale),
                    .height = (int)ceil(sample->height * scale)};
}

PictureCache *picture_cache_create(Device *device, const Dataset *dataset, Shape input,
                                   size_t bytes) {
    PictureCache *cache = NEW(PictureCache);
    *cache = (PictureCache){device, dataset, input.channels,
                            .sources = NEW_ARRAY(Source, dataset->count)};
    size_t needed = 0;
    for (int i = 0; i < dataset->count; i++) {
        cache->sources[i] = kept_size(&dataset->samples[i], input);
        needed += source_bytes(cache, i);
    }
    Error shortage;
    for (bytes = bytes < needed ? bytes : needed; bytes > 0 && !cache->store; bytes /= 2) {
        cache->store = device_allocate(device, MEMORY_DEVICE, bytes, &shortage);
        cache->capacity = cache->store ? bytes : 0;
    }
    for (int i = 0; i < STAGES; i++)
        cache->stages[i] = mirror_create(device, MIRROR_TWO_SIDED, 0);
    return cache;
}

void picture_cache_free(PictureCache *cache) {
    if (!cache)
        return;
    for (int i = 0; i < STAGES; i++)
        mirror_free(&cache->stages[i]);
    if (cache->store)
        device_release(cache->device, MEMORY_DEVICE, cache->store, cache->capacity);
    free(cache->sources);
    free(cache);
}

// Samples as detection does, so that a large picture looks the same in training and in use.
static void shrink(const Image *image, const Source *source, uint8_t *pixels) {
    Shape shape = {image->channels, source->height, source->width};
    Placement placement = place_picture(image->width, image->height, shape, FIT_STRETCH);
    placement.picture = picture_of(image);
    for (int y = 0; y < shape.height; y++)
        for (int x = 0; x < shape.width; x++) {
            float values[MAX_COLOURS] = {0};
            fit_pixel(&placement, shape.channels, y, x, values);
            for (int c = 0; c < shape.channels; c++)
                *pixels++ = (uint8_t)(values[c] * 255 + 0.5F);
        }
}

static void find_mean(Source *source, const uint8_t *pixels, int channels) {
    size_t count = (size_t)source->width * source->height;
    for (int c = 0; c < MAX_COLOURS; c++) {
        const uint8_t *channel = pixels + c % channels;
        uint64_t sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += channel[i * channels];
        source->mean[c] = (float)((double)sum / (double)count);
    }
}

static bool decode(PictureCache *cache, int sample, uint8_t *pixels, Error *error) {
    Source *source = &cache->sources[sample];
    Image image;
    if (image_decode(cache->dataset->samples[sample].path, cache->channels, &image, error) ==
        DECODE_FAILED)
        return false;
    if (image.width == source->width && image.height == source->height)
        memcpy(pixels, image.pixels, image_bytes(&image));
    else
        shrink(&image, source, pixels);
    find_mean(source, pixels, cache->channels);
    image_free(&image);
    return true;
}

// The device is still busy with the last mini-batch meanwhile.
static bool decode_all(PictureCache *cache, const Arrival *arrivals, int count, uint8_t *pixels,
                       Error *error) {
    bool ok = true;
#pragma omp parallel for schedule(dynamic) if (count > 1)
    for (int i = 0; i < count; i++) {
        Error failure;
        if (decode(cache, arrivals[i].sample, pixels + arrivals[i].offset, &failure))
            continue;
#pragma omp critical
        {
            *error = failure;
            ok = false;
        }
    }
    return ok;
}

// Uploads the pictures, and moves as many as there is room for on to the store.
static bool bring(PictureCache *cache, const Arrival *arrivals, int count, size_t bytes,
                  Error *error) {
    Mirror *stage = &cache->stages[cache->stage];
    uint8_t *host = mirror_overwrite(stage, bytes, error);
    if (!host || !decode_all(cache, arrivals, count, host, error) ||
        !mirror_start_upload(stage, error))
        return false;
    const uint8_t *staged = mirror_device(stage, ACCESS_READ, 0, error);
    if (!staged)
        return false;
    size_t kept = 0;
    for (const Arrival *arrival = arrivals; arrival < arrivals + count; arrival++) {
        size_t end = arrival->offset + source_bytes(cache, arrival->sample);
        if (cache->used + end <= cache->capacity)
            kept = end;
        cache->sources[arrival->sample].pixels =
            (kept == end ? cache->store + cache->used : staged) + arrival->offset;
    }
    Device *device = cache->device;
    bool ok = kept == 0 ||
              device->backend->copy(device, 0, cache->store + cache->used, staged, kept, error);
    cache->used += kept;
    return ok;
}

static bool is_stored(const PictureCache *cache, int sample) {
    return (uintptr_t)cache->sources[sample].pixels - (uintptr_t)cache->store < cache->capacity;
}

bool picture_cache_supply(PictureCache *cache, PicturePlan *plans, int count, Error *error) {
    static const uint8_t awaited;
    Arrival *arrivals = NULL;
    int arrival_count = 0;
    size_t bytes = 0;
    for (const PicturePlan *plan = plans; plan < plans + count; plan++)
        for (int i = 0; i < plan->patch_count; i++) {
            int sample = plan->patches[i].sample;
            if (cache->sources[sample].pixels)
                continue;
            cache->sources[sample].pixels = &awaited;
            APPEND(arrivals, arrival_count, (Arrival){sample, bytes});
            bytes += source_bytes(cache, sample);
        }
    cache->stage = (cache->stage + 1) % STAGES;
    bool ok = arrival_count == 0 || bring(cache, arrivals, arrival_count, bytes, error);
    for (PicturePlan *plan = plans; plan < plans + count; plan++)
        for (int i = 0; i < plan->patch_count; i++)
            plan->patches[i].source = cache->sources[plan->patches[i].sample];
    for (int i = 0; i < arrival_count; i++)
        if (!is_stored(cache, arrivals[i].sample))
            cache->sources[arrivals[i].sample].pixels = NULL;
    free(arrivals);
    return ok;
}

bool picture_cache_end_use(PictureCache *cache, Error *error) {
    return mirror_end_use(&cache->stages[cache->stage], error);
}
