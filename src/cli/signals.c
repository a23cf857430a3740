#include "cli/signals.h"

#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "input/interruption.h"

enum { SECONDS_TO_FINISH = 30 };

static atomic_int caught;
static atomic_long caught_at;

static void end_now(void) {
    signal(caught, SIG_DFL);
    kill(getpid(), caught);
}

// A second Ctrl-C ends nn at once, unless it comes so soon that it is the same one: timeout(1)
// sends its signal twice.
static void on_signal(int number) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!caught) {
        caught_at = milliseconds;
        caught = number;
        interrupt_inputs();
        alarm(SECONDS_TO_FINISH);
    } else if (number != SIGPIPE && milliseconds - caught_at > 1000) {
        end_now();
    }
}

void catch_stop_signals(bool is_live) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGALRM};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || (is_live && numbers[i] == SIGINT))
            sigaction(numbers[i], &action, NULL);
    }
}

void end_by_caught_signal(void) {
    if (!caught)
        return;
    fflush(NULL);
    end_now();
    pause(); // another thread may be the one that takes the signal
}
