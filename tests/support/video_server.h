// A camera on loopback. It serves Motion JPEG over HTTP, one connection at a time, on a thread.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    const char *frame_path; // the JPEG that every frame is
    const char *page;       // if set, it serves this text instead
    int frames_per_connection, frame_microseconds;

    const char *host; // "127.0.0.1:PORT"
    atomic_int connections, frames_sent;
    char request[1024]; // the last

    int listener;
    char *frame;
    size_t frame_bytes;
    pthread_t thread;
    atomic_bool is_stopping;
} VideoServer;

// The first four fields are set. The server must outlive the test's failure, so make it static.
void video_server_start(VideoServer *server);
void video_server_stop(VideoServer *server);
