#include "input/frame.h"

#include "base/alloc.h"
#include "image/ffmpeg.h"

void frame_release_picture(Frame *frame) {
    if (frame->device)
        frame->device->backend->decoders->release(frame->device, &frame->picture);
    if (frame->decoded)
        ffmpeg.av_frame_free(&frame->decoded);
    frame->device = NULL;
    frame->picture = (Picture){0};
}

void frame_free(Frame *frame) {
    if (!frame)
        return;
    frame_release_picture(frame);
    input_free(&frame->input);
    image_free(&frame->image);
    image_free(&frame->colour);
    free(frame->damage);
    free(frame);
}

void frame_fail(Frame *frame, const Error *error) {
    if (!frame->input.problem)
        frame->input.problem = must_strdup(error->message);
}

Image *frame_colour(Frame *frame) {
    return frame->colour.pixels ? &frame->colour : &frame->image;
}

size_t frame_bytes(const Frame *frame) {
    return (frame->device || frame->decoded ? picture_bytes(&frame->picture) : 0) +
           (frame->image.pixels ? image_bytes(&frame->image) : 0) +
           (frame->colour.pixels ? image_bytes(&frame->colour) : 0);
}

Frame *video_frame_create(const Input *video, int number) {
    Frame *frame = NEW(Frame);
    frame->input = (Input){.path = must_strdup(video->path), .is_video = true};
    frame->number = number;
    if (video->name) {
        frame->input.name = must_strdup(video->name);
        frame->input.stem = must_format("%s.%06d", video->stem, number);
    }
    return frame;
}

// If the device has no room now, the picture stays on the host and goes up with its batch.
static void move_to_device(Frame *frame, Device *device) {
    Error ignored;
    const Decoders *decoders = device->backend->decoders;
    frame->picture.is_resident = device->backend->shares_host_memory;
    if (!decoders || !decoders->upload(device, &frame->picture, &ignored))
        return;
    frame->device = device;
    if (frame->decoded)
        ffmpeg.av_frame_free(&frame->decoded);
}

bool frame_prepare(Frame *frame, const FrameOptions *options, Error *error) {
    const Picture *picture = &frame->picture;
    if (!frame->image.pixels)
        frame->image = (Image){NULL, picture->width, picture->height, options->channels};
    bool lacks_colour =
        !frame->colour.pixels && (!frame->image.pixels || frame->image.channels != 3);
    if (options->keeps_colour && lacks_colour &&
        !picture_to_image(picture, 3, &frame->colour, error))
        return false;
    if (options->device)
        move_to_device(frame, options->device);
    if (frame->device && (!options->keeps_colour || frame->colour.pixels))
        image_free(&frame->image);
    return true;
}
