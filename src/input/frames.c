#include "input/frames.h"

#include <string.h>

#include "base/alloc.h"
#include "base/pool.h"
#include "image/decode.h"
#include "image/video.h"

// A video's frames are large and come decoded, so fewer of them wait.
enum { PICTURES_AHEAD_PER_THREAD = 8, VIDEO_FRAMES_AHEAD = 8 };

struct Frames {
    Inputs *inputs;
    FrameOptions options;
    Pool *pool;
    int ahead;
    bool ended;

    Video *video; // while one is being read
    Input video_input;
    int next_number;
};

typedef struct {
    Frame frame; // first, so that freeing the frame frees the job
    FrameOptions options;
} Job;

void frame_free(Frame *frame) {
    if (!frame)
        return;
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

// A JPEG's grey is not quite that of its RGB, so a grey picture is decoded again for its colours.
static bool decode_picture(Frame *frame, FrameOptions options, Error *error) {
    Decoding decoding = image_decode(frame->input.path, options.channels, &frame->image, error);
    if (decoding == DECODE_DAMAGED)
        frame->damage = must_strdup(error->message);
    return decoding != DECODE_FAILED &&
           (options.channels == 3 || !options.keeps_colour ||
            image_decode(frame->input.path, 3, &frame->colour, error) != DECODE_FAILED);
}

static bool convert_video_frame(Frame *frame, FrameOptions options, Error *error) {
    if (options.channels != 1)
        return true;
    frame->colour = frame->image;
    return image_convert(&frame->colour, 1, &frame->image, error);
}

static size_t decode(void *argument) {
    Job *job = argument;
    Frame *frame = &job->frame;
    Error error;
    if (frame->input.problem)
        return 0;
    bool ok = frame->input.is_video ? convert_video_frame(frame, job->options, &error)
                                    : decode_picture(frame, job->options, &error);
    if (!ok)
        frame_fail(frame, &error);
    return image_bytes(&frame->image) + image_bytes(&frame->colour);
}

static void submit(Frames *frames, Frame frame) {
    Job *job = NEW(Job);
    *job = (Job){frame, frames->options};
    pool_submit(frames->pool, job);
    frames->ahead++;
}

static char *describe_failure(const Input *video, int frames_read, const Error *error) {
    if (frames_read > 0)
        return must_format("%s: the video is damaged, and gave %d frames: %s", video->path,
                           frames_read, error->message);
    if (strcmp(video->path, STANDARD_INPUT) == 0)
        return must_format("standard input is not lines of UTF-8 paths, and fails as a video: %s",
                           error->message);
    return must_format("%s: %s", video->path, error->message);
}

// `error` is NULL if all went well.
static void end_video(Frames *frames, const Error *error) {
    Input *input = &frames->video_input;
    if (error) {
        input->problem = describe_failure(input, frames->next_number, error);
        submit(frames, (Frame){*input, .number = NOT_VIDEO});
    } else {
        input_free(input);
    }
    video_close(frames->video);
    frames->video = NULL;
    *input = (Input){0};
}

static bool request_video_frame(Frames *frames, bool may_wait) {
    const Input *input = &frames->video_input;
    Frame frame = {.number = frames->next_number};
    Error error = {.message = "the video has no frames"};
    VideoStatus status = video_read(frames->video, may_wait, &frame.image, &frame.time, &error);
    if (status == VIDEO_FRAME) {
        frame.input = (Input){.path = must_strdup(input->path), .is_video = true};
        if (input->name) {
            frame.input.name = must_strdup(input->name);
            frame.input.stem = must_format("%s.%06d", input->stem, frame.number);
        }
        frames->next_number++;
        submit(frames, frame);
    } else if (status != VIDEO_NOT_YET) {
        end_video(frames, status == VIDEO_BROKEN || frame.number == 0 ? &error : NULL);
    }
    return status != VIDEO_NOT_YET;
}

static void begin_video(Frames *frames, Input input) {
    Error error;
    frames->video_input = input;
    frames->next_number = 0;
    frames->video = video_open(strcmp(input.path, STANDARD_INPUT) == 0 ? NULL : input.path, &error);
    if (!frames->video)
        end_video(frames, &error);
}

static bool request_input(Frames *frames, bool may_wait) {
    Input input;
    InputStatus status = inputs_next(frames->inputs, may_wait, &input);
    frames->ended = status == INPUT_ENDED;
    if (status != INPUT_GIVEN)
        return false;
    if (input.is_video && !input.problem)
        begin_video(frames, input);
    else
        submit(frames, (Frame){input, .number = NOT_VIDEO});
    return true;
}

static bool has_room(const Frames *frames) {
    return !pool_is_full(frames->pool) && !(frames->video && frames->ahead >= VIDEO_FRAMES_AHEAD);
}

// It waits for another program only while no frame is on its way.
static void request_more(Frames *frames, bool may_wait) {
    for (bool has_more = !frames->ended; has_more && has_room(frames);) {
        bool waits = may_wait && frames->ahead == 0;
        has_more =
            frames->video ? request_video_frame(frames, waits) : request_input(frames, waits);
    }
}

Frames *frames_open(Inputs *inputs, FrameOptions options) {
    Frames *frames = NEW(Frames);
    *frames = (Frames){
        .inputs = inputs,
        .options = options,
        .pool = pool_create(options.threads, options.threads * PICTURES_AHEAD_PER_THREAD, decode)};
    request_more(frames, false);
    return frames;
}

static void discard(void *job) {
    frame_free(job);
}

void frames_close(Frames *frames) {
    if (!frames)
        return;
    pool_free(frames->pool, discard);
    end_video(frames, NULL);
    free(frames);
}

bool frames_are_coming(Frames *frames) {
    request_more(frames, false);
    return frames->ahead > 0;
}

Frame *frames_next(Frames *frames) {
    request_more(frames, true);
    Frame *frame = pool_collect(frames->pool);
    frames->ahead -= frame != NULL;
    if (frame && frame->damage)
        warning("%s", frame->damage);
    return frame;
}
