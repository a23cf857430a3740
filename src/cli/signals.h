// Ctrl-C and its like, for commands that read inputs. They end the inputs, so that the outputs are
// finished before the signal takes its course.
#pragma once

#include <stdbool.h>

// A live run has no other end, so it heeds Ctrl-C even if a shell has started it to ignore that.
void catch_stop_signals(bool is_live);
// Ends the process by the signal that was caught, if one was.
void end_by_caught_signal(void);
