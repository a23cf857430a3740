#include "output/frame_tracking.h"

#include "base/alloc.h"

static Box box_in_pixels(Box box, const Image *image) {
    float width = (float)image->width, height = (float)image->height;
    box = box_clipped(box);
    return (Box){box.x * width, box.y * height, box.width * width, box.height * height};
}

void track_frame(Sequences *sequences, FrameResult *result) {
    const Frame *frame = result->frame;
    if (frame->input.problem)
        return;
    Detection *in_pixels = NEW_ARRAY(Detection, result->count);
    for (int i = 0; i < result->count; i++) {
        in_pixels[i] = result->objects[i];
        in_pixels[i].box = box_in_pixels(in_pixels[i].box, &frame->image);
    }
    FramePlace place = {.file = frame->input.path,
                        .number = frame->number,
                        .has_time = frame->number != NOT_VIDEO,
                        .time = frame->time};
    result->tracks = sequences_add(sequences, place, in_pixels, result->count);
    free(in_pixels);

    int *numbers = result->tracks.numbers, kept = 0;
    for (int i = 0; i < result->count; i++) {
        if (is_reported(&sequences->options, result->objects[i].confidence, numbers[i])) {
            numbers[kept] = numbers[i];
            result->objects[kept++] = result->objects[i];
        }
    }
    result->count = kept;
}
