// The device table, streams, events and memory, on a real card.
#include <string.h>

#include "cudnn/provider.h"
#include "load/devices.h"
#include "runtime/mirror.h"
#include "support/test.h"

enum { THREADS = 8, MANY_EVENTS = 5000 };

static void *open_stream(void *unused) {
    (void)unused;
    Error ignored;
    Device *device = gpu_device(0, &ignored);
    GpuStream *stream = device ? gpu_stream(gpu_of(device), MAX_STREAMS - 1, &ignored) : NULL;
    return stream ? stream->queue.stream : NULL;
}

TEST(gpu_table_gives_every_thread_the_same_stream) {
    pthread_t threads[THREADS];
    void *streams[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, open_stream, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], &streams[i]) == 0);
    test_gpu();
    for (int i = 0; i < THREADS; i++)
        CHECK(streams[i] && streams[i] == streams[0]);
}

TEST(gpu_streams_have_their_own_handles) {
    Gpu *gpu = gpu_of(test_gpu());
    if (!cudnn_load(&failure) || !load_cublas(&failure))
        skip_test(failure.message);
    for (int i = 0; i < 3; i++)
        MUST(cudnn_open_stream(gpu, i, &failure) && gpu_cublas(gpu, i, &failure));
    for (int i = 0; i < 3; i++) {
        const GpuStream *stream = &gpu->streams[i];
        cudaStream_t of_cublas = NULL;
        unsigned flags = 0;
        MUST(CUBLAS_OK(cublas.GetStream_v2(stream->cublas, &of_cublas), &failure));
        MUST(CUDA_OK(cudaStreamGetFlags(stream->queue.stream, &flags), &failure));
        CHECK(stream->cudnn && stream->cudnn != stream[1].cudnn &&
              of_cublas == stream->queue.stream);
        CHECK(flags == cudaStreamNonBlocking && stream->queue.stream != stream[1].queue.stream);
    }
}

// A value is passed along an array, by copies that take turns on three streams.
TEST(gpu_events_never_run_out_and_order_their_streams) {
    Device *device = test_gpu();
    size_t bytes = (MANY_EVENTS + 1) * sizeof(int);
    int first = 42, last = 0, *cells = device_allocate(device, MEMORY_DEVICE, bytes, &failure);
    Event **events = scratch(MANY_EVENTS, sizeof(Event *));
    MUST(cells && gpu_copy(device, 0, cells, &first, sizeof first, &failure));
    for (int i = 0; i < MANY_EVENTS; i++) {
        MUST(events[i] = gpu_record(device, i % 3, &failure));
        MUST(gpu_wait(device, (i + 1) % 3, events[i], &failure));
        MUST(gpu_copy(device, (i + 1) % 3, cells + i + 1, cells + i, sizeof(int), &failure));
    }
    MUST(gpu_copy(device, MANY_EVENTS % 3, &last, cells + MANY_EVENTS, sizeof last, &failure));
    MUST(gpu_finish(device, MANY_EVENTS % 3, &failure));
    assert_int_equal(last, first);
    for (int i = 0; i < MANY_EVENTS; i++)
        gpu_release_event(device, events[i]);
    device_release(device, MEMORY_DEVICE, cells, bytes);
}

TEST(gpu_that_is_out_of_memory_says_what_is_free_and_goes_on) {
    Device *device = test_gpu();
    CHECK(!device_allocate(device, MEMORY_DEVICE, 2 * device->memory_bytes, &failure));
    CHECK(failure.kind == ERROR_MEMORY);
    CHECK_CONTAINS(failure.message, "MiB are free");

    Mirror mirror = mirror_create(device, MIRROR_TWO_SIDED, sizeof "abcdef");
    void *host = mirror_host(&mirror, ACCESS_WRITE, &failure);
    MUST(host);
    memcpy(host, "abcdef", mirror.bytes);
    MUST(mirror_device(&mirror, ACCESS_UPDATE, 0, &failure));
    MUST(mirror_copy(&mirror, 2, &mirror, 0, 4, &failure));
    MUST(host = mirror_host(&mirror, ACCESS_READ, &failure));
    assert_string_equal(host, "ababcd");
    mirror_free(&mirror);
}

TEST(gpu_index_past_the_last_is_an_error) {
    test_gpu();
    CHECK(!gpu_device(63, &failure));
    CHECK_CONTAINS(failure.message, "there is no gpu:63");
}
