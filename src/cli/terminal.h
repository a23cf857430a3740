// Standard error: messages, and a progress bar when it is a terminal. Safe from any thread.
#pragma once

#include "base/error.h"

// Routes notes and warnings here.
void terminal_start(void);
// Drops the calling thread's notes and warnings.
void terminal_mute_thread(bool mutes);

void print_error(const Error *error);
void print_input_error(const char *text);
int error_status(const Error *error);
// At once, whatever other threads are doing.
__attribute__((noreturn)) void exit_with_error(const Error *error);

// `unit` is a plural such as "pictures", and a total of 0 is unknown. Short jobs show no bar.
void progress_start(const char *unit, long total);
// Cheap enough to call for each item. `status` follows the bar, and may be NULL.
void progress_update(long done, const char *status);
// Takes the bar off the screen until the next update: before printing results, and at the end.
void progress_clear(void);

// Shows a report's failures and progress.
extern const struct ReportListener terminal_listener;
