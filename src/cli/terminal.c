#include "cli/terminal.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/numbers.h"
#include "output/report.h"

enum { BAR_CELLS = 24 };
#define FIRST_DRAW_SECONDS 0.5
#define REDRAW_SECONDS 0.1

// Guarded by standard error's own lock.
static struct {
    bool enabled, on_screen, output_is_terminal;
    const char *unit;
    long total;
    double start, next_draw;
} bar;

static _Thread_local bool is_muted;

void terminal_mute_thread(bool mutes) {
    is_muted = mutes;
}

void progress_clear(void) {
    flockfile(stderr);
    if (bar.on_screen)
        fputs("\r\033[K", stderr);
    bar.on_screen = false;
    funlockfile(stderr);
}

static void progress_yield_to_output(void) {
    if (bar.output_is_terminal)
        progress_clear();
}

// A message goes out in one write, since ranks and shards share a terminal.
static void print_lines(const char *label, const char *text, const int *breaks, int break_count) {
    char escaped[4 * sizeof(Error) + 1] = "";
    FILE *stream = fmemopen(escaped, sizeof escaped - 1, "w");
    if (stream) {
        print_escaped_lines(stream, text, breaks, break_count);
        fclose(stream);
    }
    flockfile(stderr);
    progress_clear();
    fprintf(stderr, "nn: %s%s\n", label, stream ? escaped : "out of memory");
    funlockfile(stderr);
}

void print_error(const Error *error) {
    print_lines("error: ", error->message, error->breaks, error->break_count);
}

void print_input_error(const char *text) {
    print_lines("error: ", text, NULL, 0);
}

int error_status(const Error *error) {
    return error->kind == ERROR_USAGE ? 2 : 1;
}

void exit_with_error(const Error *error) {
    print_error(error);
    _exit(error_status(error));
}

static void print_message(MessageLevel level, const char *text) {
    if (level == MESSAGE_FATAL) {
        print_input_error(text);
        _exit(1);
    }
    if (!is_muted)
        print_lines(level == MESSAGE_WARNING ? "warning: " : "", text, NULL, 0);
}

void terminal_start(void) {
    set_message_handler(print_message);
}

void progress_start(const char *unit, long total) {
    flockfile(stderr);
    bar.enabled = isatty(STDERR_FILENO);
    bar.output_is_terminal = isatty(STDOUT_FILENO);
    bar.unit = unit;
    bar.total = total;
    bar.start = clock_seconds();
    bar.next_draw = bar.start + FIRST_DRAW_SECONDS;
    funlockfile(stderr);
}

static void describe_progress(long done, double rate, char *text, size_t size) {
    if (done < 1 || done > bar.total) {
        snprintf(text, size, "%ld %s, %.1f/s", done, bar.unit, rate);
        return;
    }
    char cells[BAR_CELLS + 1] = "";
    memset(cells, '#', (size_t)(BAR_CELLS * done / bar.total));
    long left = (long)((double)(bar.total - done) / rate);
    snprintf(text, size, "[%-*s] %ld/%ld %s, %.1f/s, %ld:%02ld left", BAR_CELLS, cells, done,
             bar.total, bar.unit, rate, left / 60, left % 60);
}

// A line that wrapped could not be erased.
static int usable_columns(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

void progress_update(long done, const char *status) {
    flockfile(stderr);
    double now = clock_seconds();
    if (bar.enabled && now >= bar.next_draw) {
        char text[256];
        describe_progress(done, (double)done / (now - bar.start), text, sizeof text);
        if (status)
            snprintf(text + strlen(text), sizeof text - strlen(text), ", %s", status);
        fprintf(stderr, "\r%.*s\033[K", usable_columns(), text);
        bar.on_screen = true;
        bar.next_draw = now + REDRAW_SECONDS;
    }
    funlockfile(stderr);
}

static void show_frames(long frames) {
    progress_update(frames, NULL);
}

const ReportListener terminal_listener = {print_input_error, progress_yield_to_output, show_frames,
                                          progress_clear};
