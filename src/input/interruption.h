// Ending the inputs early, as Ctrl-C does, so that the outputs can still be finished.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

// For the whole process. Safe in a signal handler.
void interrupt_inputs(void);
// `cancel` is one reader's own flag, and may be NULL.
bool is_interrupted(const atomic_bool *cancel);

// Whether a read would return at once, with bytes or at the end.
bool is_readable(int descriptor);
// Both are false as soon as they are interrupted.
bool await_readable(int descriptor, const atomic_bool *cancel);
bool await_seconds(double seconds, const atomic_bool *cancel);
