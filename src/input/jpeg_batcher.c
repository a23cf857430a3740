#include "input/jpeg_batcher.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"

// Preparing a batch of small pictures takes twice as long as the engines do.
enum { THREADS = 3 };

struct JpegBatcher {
    Device *device;
    int channels;
    bool needs_engines;
    pthread_t threads[THREADS];
    int thread_count;

    pthread_mutex_t lock;
    pthread_cond_t may_send, has_progressed;
    bool is_starting, has_started, is_usable, is_stopping;
    PictureFile sample; // a copy; it may be empty
    Error failure;      // of the start
    STAILQ_HEAD(, QueuedJpeg) queue;
    int queued, announced, sending;
    bool is_awaited;
};

JpegBatcher *jpeg_batcher_create(Device *device, int channels, bool needs_engines) {
    JpegBatcher *batcher = NEW(JpegBatcher);
    *batcher = (JpegBatcher){.device = device,
                             .channels = channels,
                             .needs_engines = needs_engines,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .may_send = PTHREAD_COND_INITIALIZER,
                             .has_progressed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&batcher->queue);
    return batcher;
}

// One picture can fail a whole batch, so the others then get another try.
static void decode(const JpegBatcher *batcher, QueuedJpeg *const *jpegs, int count) {
    JpegBatch batch = {.count = count, .channels = batcher->channels};
    for (int i = 0; i < count; i++) {
        batch.files[i] = jpegs[i]->file.bytes;
        batch.sizes[i] = jpegs[i]->file.size;
        batch.pictures[i] = &jpegs[i]->picture;
    }
    Error ignored; // the CPU takes over, and says what is wrong
    bool ok = batcher->device->backend->decoders->decode_jpegs(batcher->device, &batch, &ignored);
    for (int i = 0; i < count; i++)
        jpegs[i]->is_decoded = ok;
    if (!ok && count > 1) {
        decode(batcher, jpegs, count / 2);
        decode(batcher, jpegs + count / 2, count - count / 2);
    }
}

static bool should_send(const JpegBatcher *batcher) {
    return batcher->queued >= MAX_JPEG_BATCH ||
           (batcher->queued > 0 && batcher->is_awaited && !batcher->announced && !batcher->sending);
}

// With the lock held.
static void send_batch(JpegBatcher *batcher) {
    QueuedJpeg *jpegs[MAX_JPEG_BATCH];
    int count = min_int(batcher->queued, MAX_JPEG_BATCH);
    for (int i = 0; i < count; i++) {
        jpegs[i] = STAILQ_FIRST(&batcher->queue);
        STAILQ_REMOVE_HEAD(&batcher->queue, link);
    }
    batcher->queued -= count;
    batcher->sending++;
    pthread_mutex_unlock(&batcher->lock);
    decode(batcher, jpegs, count);
    pthread_mutex_lock(&batcher->lock);
    batcher->sending--;
    for (int i = 0; i < count; i++)
        jpegs[i]->is_finished = true;
    batcher->is_awaited = false; // until the waiting thread has looked again
    pthread_cond_broadcast(&batcher->has_progressed);
}

static void warm_up(const JpegBatcher *batcher) {
    const Decoders *decoders = batcher->device->backend->decoders;
    Picture pictures[MAX_JPEG_BATCH];
    JpegBatch batch = {.count = MAX_JPEG_BATCH, .channels = batcher->channels};
    for (int i = 0; i < batch.count; i++) {
        batch.files[i] = batcher->sample.bytes;
        batch.sizes[i] = batcher->sample.size;
        batch.pictures[i] = &pictures[i];
    }
    Error ignored;
    if (batcher->sample.size && decoders->decode_jpegs(batcher->device, &batch, &ignored))
        for (int i = 0; i < batch.count; i++)
            decoders->release(batcher->device, &pictures[i]);
}

static void *send_batches(void *context) {
    JpegBatcher *batcher = context;
    Error error;
    bool has_engines = false;
    bool ok = batcher->device->backend->decoders->start_jpeg(batcher->device, &has_engines, &error);
    bool is_usable = ok && (has_engines || !batcher->needs_engines);
    if (is_usable)
        warm_up(batcher);
    pthread_mutex_lock(&batcher->lock);
    if (!ok)
        batcher->failure = error;
    batcher->is_usable = is_usable;
    batcher->has_started = true;
    pthread_cond_broadcast(&batcher->has_progressed);
    while (!batcher->is_stopping) {
        if (should_send(batcher))
            send_batch(batcher);
        else
            pthread_cond_wait(&batcher->may_send, &batcher->lock);
    }
    pthread_mutex_unlock(&batcher->lock);
    return NULL;
}

void jpeg_batcher_start(JpegBatcher *batcher, PictureFile sample) {
    Error ignored;
    pthread_mutex_lock(&batcher->lock);
    if (!batcher->is_starting && sample.size &&
        (batcher->sample.bytes = try_alloc(sample.size, &ignored))) {
        memcpy(batcher->sample.bytes, sample.bytes, sample.size);
        batcher->sample.size = sample.size;
    }
    while (!batcher->is_starting && batcher->thread_count < THREADS &&
           !pthread_create(&batcher->threads[batcher->thread_count], NULL, send_batches, batcher))
        batcher->thread_count++;
    batcher->is_starting = true;
    if (batcher->thread_count == 0) {
        error_set(&batcher->failure, ERROR_GENERAL, "cannot start a thread");
        batcher->has_started = true;
    }
    pthread_mutex_unlock(&batcher->lock);
}

bool jpeg_batcher_await_start(JpegBatcher *batcher, Error *error) {
    jpeg_batcher_start(batcher, (PictureFile){0});
    pthread_mutex_lock(&batcher->lock);
    while (!batcher->has_started)
        pthread_cond_wait(&batcher->has_progressed, &batcher->lock);
    bool ok = batcher->is_usable || FAIL(error, "%s", batcher->failure.message);
    pthread_mutex_unlock(&batcher->lock);
    return ok;
}

void jpeg_batcher_announce(JpegBatcher *batcher) {
    pthread_mutex_lock(&batcher->lock);
    batcher->announced++;
    pthread_mutex_unlock(&batcher->lock);
}

void jpeg_batcher_add(JpegBatcher *batcher, QueuedJpeg *jpeg) {
    pthread_mutex_lock(&batcher->lock);
    batcher->announced--;
    if (jpeg) {
        STAILQ_INSERT_TAIL(&batcher->queue, jpeg, link);
        batcher->queued++;
    }
    if (should_send(batcher))
        pthread_cond_signal(&batcher->may_send);
    pthread_mutex_unlock(&batcher->lock);
}

bool jpeg_batcher_await(JpegBatcher *batcher, QueuedJpeg *jpeg) {
    pthread_mutex_lock(&batcher->lock);
    while (!jpeg->is_finished) {
        batcher->is_awaited = true;
        if (should_send(batcher))
            pthread_cond_signal(&batcher->may_send);
        pthread_cond_wait(&batcher->has_progressed, &batcher->lock);
    }
    pthread_mutex_unlock(&batcher->lock);
    return jpeg->is_decoded;
}

void jpeg_batcher_free(JpegBatcher *batcher) {
    if (!batcher)
        return;
    pthread_mutex_lock(&batcher->lock);
    batcher->is_stopping = true;
    pthread_cond_broadcast(&batcher->may_send);
    pthread_mutex_unlock(&batcher->lock);
    for (int i = 0; i < batcher->thread_count; i++)
        pthread_join(batcher->threads[i], NULL);
    free(batcher->sample.bytes);
    free(batcher);
}
