#include "input/interruption.h"

#include <math.h>
#include <poll.h>
#include <stddef.h>

#include "base/clock.h"

enum { POLL_MILLISECONDS = 50 };

static atomic_bool interrupted;

void interrupt_inputs(void) {
    interrupted = true;
}

bool is_interrupted(const atomic_bool *cancel) {
    return interrupted || (cancel && *cancel);
}

bool is_readable(int descriptor) {
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) > 0;
}

bool await_readable(int descriptor, const atomic_bool *cancel) {
    while (!is_interrupted(cancel))
        if (poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0)
            return true;
    return false;
}

bool await_seconds(double seconds, const atomic_bool *cancel) {
    double end = clock_seconds() + seconds;
    while ((seconds = end - clock_seconds()) > 0 && !is_interrupted(cancel))
        poll(NULL, 0, (int)ceil(fmin(1000 * seconds, POLL_MILLISECONDS)));
    return !is_interrupted(cancel);
}
