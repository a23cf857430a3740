#include "support/fake_streams.h"

#include "support/test.h"

// One in this many.
enum { SWITCH_ODDS = 8, EARLY_START_ODDS = 16 };

static bool can_advance(const FakeStreams *streams, int stream) {
    const Event *work = streams->queues[stream].first;
    return work && (!work->awaited || work->awaited->done);
}

// One stream races ahead for a while, which shows more faults than fair turns do.
static bool advance(FakeStreams *streams) {
    int ready[STREAM_COUNT], count = 0;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (can_advance(streams, stream))
            ready[count++] = stream;
    if (count == 0)
        return false;
    if (!can_advance(streams, streams->favourite) ||
        random_below(&streams->random, SWITCH_ODDS) == 0)
        streams->favourite = ready[random_below(&streams->random, count)];
    Event *work = streams->queues[streams->favourite].first;
    streams->queues[streams->favourite].first = work->next;
    if (work->perform)
        work->perform(work->request);
    work->done = true;
    return true;
}

Event *streams_queue(FakeStreams *streams, Event work) {
    CHECK(work.stream >= 0 && work.stream < STREAM_COUNT);
    work.captured = streams->capture != NULL;
    if (work.awaited && work.awaited->captured != work.captured)
        FAIL_TEST("a wait crosses the edge of a capture");
    Recording *queue = streams->capture ? streams->capture : &streams->queues[work.stream];
    Event *queued = scratch(1, sizeof *queued);
    *queued = work;
    queued->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = queued;
    queue->last = queued;
    if (random_below(&streams->random, EARLY_START_ODDS) == 0)
        while (random_below(&streams->random, SWITCH_ODDS) && advance(streams))
            continue;
    return queued;
}

void streams_replay(FakeStreams *streams, const Recording *recording) {
    for (Event *captured = recording->first; captured; captured = captured->next) {
        Event work = *captured;
        work.awaited = work.awaited ? work.awaited->replayed : NULL;
        captured->replayed = streams_queue(streams, work);
    }
}

void streams_finish_event(FakeStreams *streams, const Event *event) {
    if (streams->capture || event->captured)
        FAIL_TEST("the host waits for the device inside a capture");
    while (!event->done)
        CHECK(advance(streams));
}

void streams_finish_all(FakeStreams *streams) {
    while (advance(streams))
        continue;
}
