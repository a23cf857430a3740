#include "input/picture_loader.h"

#include "base/alloc.h"
#include "image/exif.h"
#include "image/jpeg.h"

enum { PICTURES_AHEAD_PER_THREAD = 8, BATCHES_AHEAD = 12 };

// About what a core decodes while the device's decoder starts. A file's own cost counts as pixels.
#define PIXELS_WHILE_STARTING 1.6e8
#define PIXELS_A_FILE 6e4
// The engines take some 20,000 pictures a second however small they are. Of those, many cores can
// take a share.
enum { SMALL_PIXELS = 250000, MANY_THREADS = 12, TURNS_PER_CPU_TURN = 3 };

const Decoders *decoders_of(const FrameOptions *options, Error *error) {
    const Device *device = options->device;
    if (!device)
        error_set(error, ERROR_GENERAL,
                  "it takes one device; for several, run nn on each with --shard");
    else if (!device->backend->decoders)
        error_set(error, ERROR_GENERAL, "the network runs on %s, not on a GPU; see nn devices",
                  device->name);
    return device ? device->backend->decoders : NULL;
}

bool picture_loader_init(PictureLoader *loader, const FrameOptions *options, int pictures,
                         Error *error) {
    *loader = (PictureLoader){*options, pictures, NULL};
    bool insists = options->decoder == DECODER_GPU;
    if (options->decoder == DECODER_CPU || pictures == 0 || (!insists && options->keeps_colour) ||
        (options->channels != 1 && options->channels != 3))
        return true;
    if (decoders_of(options, error))
        loader->batcher = jpeg_batcher_create(options->device, options->channels, !insists);
    if (!insists || (loader->batcher && jpeg_batcher_await_start(loader->batcher, error)))
        return true;
    error_prepend(error, "--decoder gpu: ");
    return false;
}

void picture_loader_free(PictureLoader *loader) {
    jpeg_batcher_free(loader->batcher);
}

int picture_loader_depth(const PictureLoader *loader) {
    return max_int(loader->options.threads * PICTURES_AHEAD_PER_THREAD,
                   loader->batcher ? BATCHES_AHEAD * MAX_JPEG_BATCH : 0);
}

typedef enum { ON_CPU, ON_CPU_AS_PLANES, ON_DEVICE } Route;

// The choice follows from the picture's size and position, never from timing, so that a command
// gives the same results every time. The cores begin a long job, and do a short one alone.
static Route choose_route(const PictureLoad *load, double pixels) {
    const PictureLoader *loader = load->loader;
    int threads = loader->options.threads;
    if (loader->options.decoder == DECODER_GPU)
        return ON_DEVICE;
    double head_start = threads * PIXELS_WHILE_STARTING / (pixels + PIXELS_A_FILE); // in pictures
    if (loader->pictures < 1.5 * head_start)
        return ON_CPU;
    jpeg_batcher_start(loader->batcher, load->jpeg.file);
    bool is_cpus_turn = pixels < SMALL_PIXELS && threads >= MANY_THREADS &&
                        load->position % TURNS_PER_CPU_TURN == 0;
    Error ignored;
    return (double)load->position >= head_start && !is_cpus_turn &&
                   jpeg_batcher_await_start(loader->batcher, &ignored)
               ? ON_DEVICE
               : ON_CPU_AS_PLANES;
}

// A JPEG's grey is not quite that of its RGB, so a grey picture is decoded again for its colours.
static bool decode_colours(PictureLoad *load, Error *error) {
    Frame *frame = &load->frame;
    return !load->loader->options.keeps_colour || frame->colour.pixels ||
           frame->image.channels == 3 ||
           image_decode_file(load->jpeg.file, 3, &frame->colour, error) != DECODE_FAILED;
}

static void decode_on_cpu(PictureLoad *load) {
    const FrameOptions *options = &load->loader->options;
    Frame *frame = &load->frame;
    Error error;
    Decoding decoding =
        image_decode_file(load->jpeg.file, options->channels, &frame->image, &error);
    if (decoding == DECODE_DAMAGED)
        frame->damage = must_strdup(error.message);
    frame->picture = picture_of(&frame->image);
    if (decoding == DECODE_FAILED || !decode_colours(load, &error) ||
        !frame_prepare(frame, options, &error))
        frame_fail(frame, &error);
}

static void take_resident_picture(PictureLoad *load) {
    Frame *frame = &load->frame;
    frame->device = load->loader->options.device;
    frame->picture = load->jpeg.picture;
    picture_turn(&frame->picture, exif_orientation(load->jpeg.file.bytes, load->jpeg.file.size));
    frame->image = (Image){NULL, frame->picture.width, frame->picture.height, 0};
}

// The device converts the colours as it resizes.
static bool upload_planes(PictureLoad *load) {
    Device *device = load->loader->options.device;
    PictureFile file = load->jpeg.file;
    uint8_t *memory = NULL;
    Error ignored;
    bool ok = load->loader->options.channels == 3 &&
              jpeg_decode_planes(file.bytes, file.size, &load->jpeg.picture, &memory) &&
              device->backend->decoders->upload(device, &load->jpeg.picture, &ignored);
    free(memory);
    if (ok)
        take_resident_picture(load);
    return ok;
}

static bool offer_to_device(PictureLoad *load) {
    PictureFile file = load->jpeg.file;
    JpegBatcher *batcher = load->loader->batcher;
    Error ignored;
    jpeg_batcher_announce(batcher);
    load->is_queued = jpeg_is_sound(file.bytes, file.size) && decode_colours(load, &ignored);
    jpeg_batcher_add(batcher, load->is_queued ? &load->jpeg : NULL);
    return load->is_queued;
}

size_t picture_load_begin(PictureLoad *load) {
    Error error;
    if (!picture_file_read(&load->jpeg.file, load->frame.input.path, &error)) {
        frame_fail(&load->frame, &error);
        return 0;
    }
    PictureFile file = load->jpeg.file;
    size_t pixels = load->loader->batcher ? jpeg_baseline_pixels(file.bytes, file.size) : 0;
    Route route = pixels ? choose_route(load, (double)pixels) : ON_CPU;
    // A pool bounds what its jobs hold. Only a part of the pixels counts, since they lie on the
    // device, and even the largest photos should fill a batch.
    if (route == ON_DEVICE && offer_to_device(load))
        return file.size + pixels / 2 + frame_bytes(&load->frame);
    if (route != ON_CPU_AS_PLANES || !upload_planes(load))
        decode_on_cpu(load);
    free(file.bytes);
    return frame_bytes(&load->frame);
}

void picture_load_finish(PictureLoad *load) {
    if (!load->is_queued)
        return;
    if (jpeg_batcher_await(load->loader->batcher, &load->jpeg))
        take_resident_picture(load);
    else
        decode_on_cpu(load);
    free(load->jpeg.file.bytes);
    load->is_queued = false;
}
