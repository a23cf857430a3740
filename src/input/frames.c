#include "input/frames.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/pool.h"
#include "input/device_videos.h"
#include "input/interruption.h"
#include "input/picture_loader.h"
#include "input/video_reader.h"

// Decoded frames wait on the device while earlier segments finish. This much lets every engine work
// on 1080p with the usual 250 frames between key frames.
#define WAITING_BYTES_PER_ENGINE ((size_t)768 << 20)
enum { DEVICE_BYTES_PER_WAITING_BYTE = 8 };

// The video that a core decodes in the half second that the device's decoders take to start and
// stop.
#define BYTES_WHILE_STARTING 1.5e6
enum { THREADS_FOR_ONE_VIDEO = 8 };

// A video passes through the pool too, undecoded, which keeps its place among the pictures.
typedef struct {
    PictureLoad load;  // it starts with the frame, so that freeing the frame frees the job
    bool is_on_device; // a video that device_videos has
} Job;

struct Frames {
    Inputs *inputs;
    FrameOptions options;
    PictureLoader loader;
    Pool *pool;
    int ahead;
    long pictures; // submitted so far
    bool inputs_ended;
    DeviceVideos *device_videos; // NULL if the CPU decodes them all

    Job *video;          // the one whose frames are being given
    VideoReader *reader; // its reader, unless the device has it
    int device_frames;   // how many the device has decoded of it
    Frame *next;         // fetched, and not given yet
};

static size_t decode(void *argument) {
    Job *job = argument;
    const Input *input = &job->load.frame.input;
    return input->problem || input->is_video || is_interrupted(NULL)
               ? 0
               : picture_load_begin(&job->load);
}

// If the device gives up, the CPU reads the video again, which only a file allows.
static bool can_read_twice(const Input *input) {
    return !input->address && strcmp(input->path, STANDARD_INPUT) != 0 && path_is_file(input->path);
}

static void submit(Frames *frames, Input input) {
    Job *job = NEW(Job);
    *job = (Job){{{input, .number = NOT_VIDEO}, &frames->loader, .position = frames->pictures},
                 .is_on_device = frames->device_videos && input.is_video && !input.problem &&
                                 can_read_twice(&input)};
    if (job->is_on_device)
        device_videos_add(frames->device_videos, &input);
    frames->pictures += !input.is_video;
    pool_submit(frames->pool, job);
    frames->ahead++;
}

// It waits for another program only while no frame is on its way.
static void request_inputs(Frames *frames, bool may_wait) {
    while (!frames->inputs_ended && !pool_is_full(frames->pool)) {
        Input input;
        InputStatus status = inputs_next(frames->inputs, may_wait && frames->ahead == 0, &input);
        frames->inputs_ended = status == INPUT_ENDED;
        if (status != INPUT_GIVEN)
            return;
        submit(frames, input);
    }
}

static void end_video(Frames *frames) {
    video_reader_close(frames->reader);
    frame_free(frames->video ? &frames->video->load.frame : NULL);
    frames->reader = NULL;
    frames->video = NULL;
    frames->device_frames = 0;
}

static void fetch_from_device(Frames *frames) {
    Frame *frame = NULL;
    DeviceVideoStatus status = device_videos_next(frames->device_videos, &frame);
    if (status == DEVICE_GAVE_UP)
        frames->video->is_on_device = false;
    else if (status == DEVICE_VIDEO_ENDED)
        end_video(frames);
    else if (frames->device_frames++ % max_int(frames->options.every, 1) == 0)
        frames->next = frame;
    else
        frame_free(frame);
}

// Each of these two is false if it would have to wait for another program, and may not.

static bool fetch_from_reader(Frames *frames, bool may_wait) {
    if (!frames->reader)
        frames->reader = video_reader_open(&frames->video->load.frame.input, &frames->options,
                                           frames->device_frames);
    if (!may_wait && !video_reader_is_ready(frames->reader))
        return false;
    frames->next = video_reader_next(frames->reader);
    if (!frames->next)
        end_video(frames);
    return true;
}

// It is false at the end too.
static bool fetch_from_pool(Frames *frames, bool may_wait) {
    request_inputs(frames, may_wait);
    Job *job = pool_collect(frames->pool);
    if (!job)
        return false;
    frames->ahead--;
    picture_load_finish(&job->load);
    if (job->load.frame.input.is_video && !job->load.frame.input.problem)
        frames->video = job;
    else
        frames->next = &job->load.frame;
    return true;
}

static bool fetch(Frames *frames, bool may_wait) {
    while (!frames->next && !is_interrupted(NULL)) {
        if (frames->video && frames->video->is_on_device)
            fetch_from_device(frames);
        else if (!(frames->video ? fetch_from_reader : fetch_from_pool)(frames, may_wait))
            return false;
    }
    return !is_interrupted(NULL);
}

static bool is_short_job(InputCount count, int threads) {
    return !count.open_ended &&
           count.video_bytes < BYTES_WHILE_STARTING * min_int(threads, THREADS_FOR_ONE_VIDEO);
}

// Drawings and crops need every frame on the host, and live input needs each at once.
static bool start_device_videos(Frames *frames, InputCount count, Error *error) {
    const FrameOptions *options = &frames->options;
    bool insists = options->decoder == DECODER_GPU;
    bool suits = !options->keeps_colour && !options->is_live;
    if (options->decoder == DECODER_CPU ||
        (!insists && (!suits || is_short_job(count, options->threads))))
        return true;
    int engines = 0;
    const Decoders *decoders = decoders_of(options, error);
    if (!decoders || !decoders->start_video(options->device, &engines, error)) {
        error_prepend(error, "--decoder gpu: ");
        return !insists;
    }
    size_t budget = min_size(engines * WAITING_BYTES_PER_ENGINE,
                             options->device->memory_bytes / DEVICE_BYTES_PER_WAITING_BYTE);
    frames->device_videos = suits ? device_videos_create(options->device, engines, budget) : NULL;
    return true;
}

Frames *frames_open(Inputs *inputs, FrameOptions options, Error *error) {
    Frames *frames = NEW(Frames);
    *frames = (Frames){.inputs = inputs, .options = options};
    InputCount count = inputs_count(inputs);
    bool may_come = count.open_ended && options.decoder == DECODER_GPU;
    if (!picture_loader_init(&frames->loader, &options, count.pictures + may_come, error) ||
        ((count.videos || may_come) && !start_device_videos(frames, count, error))) {
        picture_loader_free(&frames->loader);
        free(frames);
        return NULL;
    }
    frames->pool = pool_create(options.threads, picture_loader_depth(&frames->loader), decode);
    request_inputs(frames, false);
    return frames;
}

static void discard(void *job) {
    picture_load_finish(job);
    frame_free(job);
}

void frames_close(Frames *frames) {
    if (!frames)
        return;
    pool_free(frames->pool, discard);
    picture_loader_free(&frames->loader);
    end_video(frames);
    device_videos_free(frames->device_videos);
    frame_free(frames->next);
    free(frames);
}

bool frames_are_coming(Frames *frames) {
    return fetch(frames, false);
}

Frame *frames_next(Frames *frames) {
    if (!fetch(frames, true))
        return NULL;
    Frame *frame = frames->next;
    frames->next = NULL;
    if (frame->damage)
        warning("%s", frame->damage);
    return frame;
}
