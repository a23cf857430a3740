// The fake device's streams: queues of deferred work, done in a seeded order.
#pragma once

#include "base/random.h"
#include "runtime/device.h"

// Each piece of work is also the event that follows it.
struct Event {
    int stream;
    void (*perform)(const void *request); // NULL for a mere point in the stream
    const void *request;
    Event *awaited; // must be done first, or NULL
    bool done, captured;
    Event *next;
    Event *replayed; // of captured work: its latest copy
};

struct Recording {
    Event *first, *last;
};

typedef struct {
    Random random;
    Recording queues[STREAM_COUNT];
    int favourite;
    Recording *capture; // while there is one, it takes all work
} FakeStreams;

// The request must last until the test ends.
Event *streams_queue(FakeStreams *streams, Event work);
void streams_replay(FakeStreams *streams, const Recording *recording);
// Each does what it must, and some other work by chance.
void streams_finish_event(FakeStreams *streams, const Event *event);
void streams_finish_all(FakeStreams *streams);
