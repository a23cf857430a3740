#include "input/device_videos.h"

#include <pthread.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "input/segment_decoder.h"

// The oldest segment may pass the budget by this many frames, so that it never waits for the
// others.
enum { FRAMES_ALWAYS_ALLOWED = 4 };

typedef struct QueuedVideo {
    Input input;
    SegmentReader *reader; // used by one thread at a time: the one that is cutting
    VideoSegment format;
    VideoTraits traits;
    int next_number;
    atomic_bool is_abandoned;
    STAILQ_ENTRY(QueuedVideo) link;
} QueuedVideo;

typedef struct WaitingFrame {
    Picture picture;
    int64_t timestamp;
    STAILQ_ENTRY(WaitingFrame) link;
} WaitingFrame;

// Every video has exactly one last segment.
typedef struct Segment {
    DeviceVideos *videos;
    QueuedVideo *video;
    STAILQ_HEAD(, WaitingFrame) frames;
    int frame_count;
    bool is_last, is_finished, has_failed;
    STAILQ_ENTRY(Segment) link;
} Segment;

struct DeviceVideos {
    Device *device;
    size_t budget_bytes;
    pthread_t *threads;
    int thread_count, most_segments;

    pthread_mutex_t lock;
    pthread_cond_t may_work, has_progressed;
    STAILQ_HEAD(, QueuedVideo) queue; // all that have not been given out to their end
    QueuedVideo *uncut;               // the first of them that has no last segment yet
    STAILQ_HEAD(, Segment) segments;
    int segment_count;
    size_t waiting_bytes;
    bool is_cutting, is_stopping;
};

static bool has_room(const DeviceVideos *videos, const Segment *segment) {
    return videos->waiting_bytes < videos->budget_bytes ||
           (segment == STAILQ_FIRST(&videos->segments) &&
            segment->frame_count < FRAMES_ALWAYS_ALLOWED);
}

static bool add_frame(void *context, const Picture *picture, int64_t timestamp) {
    Segment *segment = context;
    DeviceVideos *videos = segment->videos;
    WaitingFrame *frame = NEW(WaitingFrame);
    *frame = (WaitingFrame){.picture = *picture, .timestamp = timestamp};
    pthread_mutex_lock(&videos->lock);
    STAILQ_INSERT_TAIL(&segment->frames, frame, link);
    segment->frame_count++;
    videos->waiting_bytes += picture_bytes(picture);
    if (segment == STAILQ_FIRST(&videos->segments))
        pthread_cond_signal(&videos->has_progressed);
    while (!segment->video->is_abandoned && !has_room(videos, segment))
        pthread_cond_wait(&videos->may_work, &videos->lock);
    pthread_mutex_unlock(&videos->lock);
    return !segment->video->is_abandoned;
}

static void end_cutting(Segment *segment, bool is_last) {
    DeviceVideos *videos = segment->videos;
    if (is_last)
        segment_reader_close(segment->video->reader);
    pthread_mutex_lock(&videos->lock);
    segment->is_last = is_last;
    if (is_last)
        videos->uncut = STAILQ_NEXT(segment->video, link);
    videos->is_cutting = false;
    pthread_cond_broadcast(&videos->may_work);
    pthread_mutex_unlock(&videos->lock);
}

// The next thread may cut as soon as this segment's packets are all read.
static bool decode_segment(Segment *segment, SegmentDecoder *decoder) {
    QueuedVideo *video = segment->video;
    if (!video->reader && !video->is_abandoned)
        video->reader = segment_reader_open(&video->input, &video->is_abandoned, &video->traits,
                                            &video->format);
    VideoSegment request = video->format;
    request.deliver = add_frame;
    request.context = segment;
    bool ok = video->reader && !video->is_abandoned &&
              segment_decoder_begin(decoder, &request, video->traits.has_timestamps);
    SegmentStatus status = SEGMENT_GOES_ON;
    while (ok && status == SEGMENT_GOES_ON) {
        SegmentPackets packets;
        status = segment_reader_read(video->reader, &packets);
        if (status != SEGMENT_GOES_ON)
            end_cutting(segment, status != SEGMENT_ENDS);
        ok = status != SEGMENT_REFUSED && segment_decoder_add(decoder, &packets);
        segment_packets_free(&packets);
    }
    if (status == SEGMENT_GOES_ON)
        end_cutting(segment, true);
    return ok && segment_decoder_end(decoder);
}

static void *decode_segments(void *context) {
    DeviceVideos *videos = context;
    SegmentDecoder *decoder = segment_decoder_create(videos->device);
    pthread_mutex_lock(&videos->lock);
    while (!videos->is_stopping) {
        if (!videos->uncut || videos->is_cutting ||
            videos->segment_count == videos->most_segments) {
            pthread_cond_wait(&videos->may_work, &videos->lock);
            continue;
        }
        Segment *segment = NEW(Segment);
        *segment = (Segment){.videos = videos, .video = videos->uncut};
        STAILQ_INIT(&segment->frames);
        STAILQ_INSERT_TAIL(&videos->segments, segment, link);
        videos->segment_count++;
        videos->is_cutting = true;
        pthread_mutex_unlock(&videos->lock);
        bool ok = decode_segment(segment, decoder);
        pthread_mutex_lock(&videos->lock);
        segment->is_finished = true;
        segment->has_failed = !ok;
        pthread_cond_signal(&videos->has_progressed);
    }
    pthread_mutex_unlock(&videos->lock);
    segment_decoder_free(decoder);
    return NULL;
}

// One thread more than engines keeps them busy between segments.
DeviceVideos *device_videos_create(Device *device, int engines, size_t budget_bytes) {
    DeviceVideos *videos = NEW(DeviceVideos);
    *videos = (DeviceVideos){.device = device,
                             .budget_bytes = budget_bytes,
                             .threads = NEW_ARRAY(pthread_t, engines + 1),
                             .most_segments = 2 * engines + 1,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .may_work = PTHREAD_COND_INITIALIZER,
                             .has_progressed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&videos->queue);
    STAILQ_INIT(&videos->segments);
    while (videos->thread_count <= engines &&
           !pthread_create(&videos->threads[videos->thread_count], NULL, decode_segments, videos))
        videos->thread_count++;
    if (videos->thread_count > 0)
        return videos;
    device_videos_free(videos);
    return NULL;
}

void device_videos_add(DeviceVideos *videos, const Input *input) {
    QueuedVideo *video = NEW(QueuedVideo);
    video->input = input_copy(input);
    pthread_mutex_lock(&videos->lock);
    STAILQ_INSERT_TAIL(&videos->queue, video, link);
    videos->uncut = videos->uncut ? videos->uncut : video;
    pthread_cond_broadcast(&videos->may_work);
    pthread_mutex_unlock(&videos->lock);
}

// With the lock held. NULL at the end of the oldest video, or of all that is to be had of it.
static WaitingFrame *take_frame(DeviceVideos *videos) {
    for (bool was_last = false; !was_last;) {
        Segment *segment = STAILQ_FIRST(&videos->segments);
        if (!segment || (!segment->is_finished && segment->frame_count == 0)) {
            pthread_cond_wait(&videos->has_progressed, &videos->lock);
            continue;
        }
        WaitingFrame *frame = STAILQ_FIRST(&segment->frames);
        if (frame) {
            if (videos->waiting_bytes >= videos->budget_bytes)
                pthread_cond_broadcast(&videos->may_work);
            STAILQ_REMOVE_HEAD(&segment->frames, link);
            segment->frame_count--;
            videos->waiting_bytes -= picture_bytes(&frame->picture);
            return frame;
        }
        if (segment->has_failed)
            segment->video->is_abandoned = true;
        was_last = segment->is_last;
        STAILQ_REMOVE_HEAD(&videos->segments, link);
        videos->segment_count--;
        free(segment);
        pthread_cond_broadcast(&videos->may_work);
    }
    return NULL;
}

DeviceVideoStatus device_videos_next(DeviceVideos *videos, Frame **frame) {
    Device *device = videos->device;
    pthread_mutex_lock(&videos->lock);
    QueuedVideo *video = STAILQ_FIRST(&videos->queue);
    WaitingFrame *waiting;
    while ((waiting = take_frame(videos)) && video->is_abandoned) {
        device->backend->decoders->release(device, &waiting->picture);
        free(waiting);
    }
    if (!waiting)
        STAILQ_REMOVE_HEAD(&videos->queue, link);
    pthread_mutex_unlock(&videos->lock);
    if (!waiting) {
        bool is_whole = !video->is_abandoned && video->next_number > 0;
        input_free(&video->input);
        free(video);
        return is_whole ? DEVICE_VIDEO_ENDED : DEVICE_GAVE_UP;
    }
    *frame = video_frame_create(&video->input, video->next_number++);
    (*frame)->picture = waiting->picture;
    (*frame)->device = device;
    video_next_time(&video->traits, waiting->timestamp);
    video_complete_frame(&video->traits, NULL, *frame);
    free(waiting);
    return DEVICE_FRAME;
}

void device_videos_free(DeviceVideos *videos) {
    if (!videos)
        return;
    pthread_mutex_lock(&videos->lock);
    QueuedVideo *video;
    STAILQ_FOREACH(video, &videos->queue, link)
    video->is_abandoned = true;
    pthread_cond_broadcast(&videos->may_work);
    pthread_mutex_unlock(&videos->lock);
    for (Frame *none; !STAILQ_EMPTY(&videos->queue);)
        device_videos_next(videos, &none);
    pthread_mutex_lock(&videos->lock);
    videos->is_stopping = true;
    pthread_cond_broadcast(&videos->may_work);
    pthread_mutex_unlock(&videos->lock);
    for (int i = 0; i < videos->thread_count; i++)
        pthread_join(videos->threads[i], NULL);
    free(videos->threads);
    free(videos);
}
