#include "input/video_reader.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/path.h"
#include "input/interruption.h"
#include "input/video.h"

enum { FRAMES_AHEAD = 8 };

#define FIRST_RETRY_SECONDS 0.1
#define LONGEST_RETRY_SECONDS 2.0

struct VideoReader {
    const Input *input;
    const FrameOptions *options;
    int first_number;
    bool is_paced_outside;
    pthread_t thread;
    bool has_thread;
    atomic_bool cancel;

    // The thread's own.
    int next_number;
    double last_time, last_arrival; // of the frame given last; the second is on nn's clock

    pthread_mutex_t lock;
    pthread_cond_t changed;
    Frame *ring[FRAMES_AHEAD];
    long added, taken;
    bool has_ended;
};

// Live, the newest frame replaces one that still waits. Frame 0 stays, since outputs begin with it.
static void add_frame(VideoReader *reader, Frame *frame) {
    Frame *dropped = NULL;
    pthread_mutex_lock(&reader->lock);
    if (reader->options->is_live && !frame->input.problem && reader->added > reader->taken &&
        reader->ring[(reader->added - 1) % FRAMES_AHEAD]->number > 0)
        dropped = reader->ring[--reader->added % FRAMES_AHEAD];
    while (!reader->cancel && reader->added - reader->taken == FRAMES_AHEAD)
        pthread_cond_wait(&reader->changed, &reader->lock);
    bool is_added = !reader->cancel;
    if (is_added)
        reader->ring[reader->added++ % FRAMES_AHEAD] = frame;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    frame_free(dropped);
    if (!is_added)
        frame_free(frame);
}

static void add_failure(VideoReader *reader, const Error *error) {
    const Input *input = reader->input;
    Frame *frame = NEW(Frame);
    *frame = (Frame){.input = input_copy(input), .number = NOT_VIDEO};
    if (reader->next_number > 0)
        frame->input.problem = must_format("%s: the video is damaged, and gave %d frames: %s",
                                           input->path, reader->next_number, error->message);
    else if (strcmp(input->path, STANDARD_INPUT) == 0)
        frame->input.problem = must_format(
            "standard input is not lines of UTF-8 paths, and fails as a video: %s", error->message);
    else
        frame->input.problem = must_format("%s: %s", input->path, error->message);
    add_frame(reader, frame);
}

// False if it ends with damage. After a reconnection, times go on from the length of the gap.
static bool read_frames(VideoReader *reader, Video *video, Error *error) {
    const FrameOptions *options = reader->options;
    bool resumes = reader->next_number > 0, paces = options->is_live && video_has_length(video);
    bool is_timed_by_arrival = options->is_live && !paces && !video_has_timestamps(video);
    double start = clock_seconds(), offset = 0;
    VideoStatus status = VIDEO_ENDED;
    while (!is_interrupted(&reader->cancel) &&
           (status = video_advance(video, error)) == VIDEO_FRAME) {
        int number = reader->next_number++;
        if (number < reader->first_number || number % max_int(options->every, 1))
            continue;
        Frame *frame = video_frame_create(reader->input, number);
        if (!video_take(video, frame, error) || !frame_prepare(frame, options, error)) {
            frame_free(frame);
            reader->next_number--;
            return false;
        }
        if (paces)
            await_seconds(start + frame->time - clock_seconds(), &reader->cancel);
        if (resumes || (is_timed_by_arrival && number > 0))
            offset = reader->last_time + clock_seconds() - reader->last_arrival - frame->time;
        resumes = false;
        reader->last_time = frame->time += offset;
        reader->last_arrival = clock_seconds();
        add_frame(reader, frame);
    }
    return status != VIDEO_BROKEN;
}

// NULL if it is interrupted.
static Video *reconnect(VideoReader *reader) {
    Error ignored;
    Video *video = NULL;
    double pause = FIRST_RETRY_SECONDS;
    while (!video && await_seconds(pause, &reader->cancel)) {
        video = video_open(reader->input, reader->options, &reader->cancel, &ignored);
        pause = fmin(2 * pause, LONGEST_RETRY_SECONDS);
    }
    return video;
}

// A stream that has never given a frame is more likely mistyped than down, so it is not retried.
static bool read_video(VideoReader *reader, Error *error) {
    const Input *input = reader->input;
    Video *video = video_open(input, reader->options, &reader->cancel, error);
    while (video) {
        int before = reader->next_number;
        bool ok = read_frames(reader, video, error);
        bool goes_on = reader->options->is_live && input->address && !video_has_length(video) &&
                       reader->next_number > 0 && !is_interrupted(&reader->cancel);
        video_close(video);
        if (!goes_on)
            return ok;
        if (reader->next_number > before)
            warning("%s: the stream stopped after frame %d%s%s; reconnecting", input->path,
                    reader->next_number - 1, ok ? "" : ": ", ok ? "" : error->message);
        video = reconnect(reader);
    }
    return false;
}

static void end_reading(VideoReader *reader, const Error *error) {
    if (error && !is_interrupted(&reader->cancel))
        add_failure(reader, error);
    pthread_mutex_lock(&reader->lock);
    reader->has_ended = true;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
}

static void *run_reader(void *reader) {
    Error error;
    end_reading(reader, read_video(reader, &error) ? NULL : &error);
    return NULL;
}

VideoReader *video_reader_open(const Input *input, const FrameOptions *options, int first_number) {
    VideoReader *reader = NEW(VideoReader);
    *reader = (VideoReader){.input = input,
                            .options = options,
                            .first_number = first_number,
                            .is_paced_outside = options->is_live || input->address ||
                                                !path_is_file(input_file(input->path)),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    int problem = pthread_create(&reader->thread, NULL, run_reader, reader);
    reader->has_thread = !problem;
    if (problem) {
        Error error;
        error_set(&error, ERROR_GENERAL, "cannot start a thread: %s", strerror(problem));
        end_reading(reader, &error);
    }
    return reader;
}

void video_reader_close(VideoReader *reader) {
    if (!reader)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->cancel = true;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    if (reader->has_thread)
        pthread_join(reader->thread, NULL);
    while (reader->taken < reader->added)
        frame_free(reader->ring[reader->taken++ % FRAMES_AHEAD]);
    free(reader);
}

bool video_reader_is_ready(VideoReader *reader) {
    pthread_mutex_lock(&reader->lock);
    bool is_ready = !reader->is_paced_outside || reader->has_ended || reader->added > reader->taken;
    pthread_mutex_unlock(&reader->lock);
    return is_ready;
}

Frame *video_reader_next(VideoReader *reader) {
    pthread_mutex_lock(&reader->lock);
    while (!reader->has_ended && reader->added == reader->taken)
        pthread_cond_wait(&reader->changed, &reader->lock);
    Frame *frame =
        reader->taken < reader->added ? reader->ring[reader->taken++ % FRAMES_AHEAD] : NULL;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    return frame;
}
