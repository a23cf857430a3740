#include "input/picture_loader.h"

#include <limits.h>

#include "base/alloc.h"
#include "image/decode.h"
#include "image/exif.h"
#include "image/jpeg.h"

// Left to choose, nn gives the device the large pictures of a long job. Starting its decoder takes
// as long as the cores need for this many, and they are quicker with small ones.
enum { PICTURES_WORTH_STARTING = 200, PIXELS_WORTH_SENDING = 500000 };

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
    *loader = (PictureLoader){*options, INT_MAX};
    bool insists = options->decoder == DECODER_GPU, is_hardware = false;
    if (options->decoder == DECODER_CPU || pictures == 0 ||
        (!insists && (options->keeps_colour || pictures < PICTURES_WORTH_STARTING)))
        return true;
    const Decoders *decoders = decoders_of(options, error);
    if (!decoders || !decoders->start_jpeg(options->device, &is_hardware, error)) {
        error_prepend(error, "--decoder gpu: ");
        return !insists;
    }
    if (insists || is_hardware)
        loader->least_device_pixels = insists ? 0 : PIXELS_WORTH_SENDING;
    return true;
}

static bool decode_on_device(const PictureLoader *loader, PictureFile file, Frame *frame) {
    Device *device = loader->options.device;
    int channels = loader->options.channels;
    Error ignored; // the CPU says what is wrong
    if (loader->least_device_pixels == INT_MAX || (channels != 1 && channels != 3) ||
        !jpeg_is_ordinary(file.bytes, file.size, loader->least_device_pixels) ||
        !device->backend->decoders->decode_jpeg(device, file.bytes, file.size, channels,
                                                &frame->picture, &ignored))
        return false;
    frame->device = device;
    picture_turn(&frame->picture, exif_orientation(file.bytes, file.size));
    frame->image = (Image){NULL, frame->picture.width, frame->picture.height, channels};
    return true;
}

// A JPEG's grey is not quite that of its RGB, so a grey picture is decoded again for its colours.
static bool decode(const PictureLoader *loader, PictureFile file, Frame *frame, Error *error) {
    const FrameOptions *options = &loader->options;
    bool on_device = decode_on_device(loader, file, frame);
    Decoding decoding =
        on_device ? DECODE_CLEAN : image_decode_file(file, options->channels, &frame->image, error);
    if (decoding == DECODE_DAMAGED)
        frame->damage = must_strdup(error->message);
    if (decoding == DECODE_FAILED ||
        (options->keeps_colour && (on_device || options->channels != 3) &&
         image_decode_file(file, 3, &frame->colour, error) == DECODE_FAILED))
        return false;
    if (!on_device)
        frame->picture = picture_of(&frame->image);
    return on_device || frame_prepare(frame, options, error);
}

void load_picture(const PictureLoader *loader, Frame *frame) {
    Error error;
    PictureFile file;
    if (!picture_file_read(&file, frame->input.path, &error) ||
        !decode(loader, file, frame, &error))
        frame_fail(frame, &error);
    free(file.bytes);
}
