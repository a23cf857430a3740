// Keeps a library call and its host program from disturbing each other.
#pragma once

#include "runtime/device.h"

typedef bool (*CallWork)(void *context, Error *error);

typedef struct {
    Device *device;  // NULL if the call uses none
    int threads;     // 0 leaves the number as it is
    bool is_aborted; // set when memory ran out midway, so that the caller's state is unusable
} CallScope;

// Runs the work in the C locale, with the scope's threads, and alone on its GPU. A failure goes to
// nn_error, and so does what would end the nn program. `scope` may be NULL.
bool library_call(CallScope *scope, CallWork work, void *context);

// Sets nn_error unless the condition holds, and returns the condition.
#define REQUIRE(condition, ...) ((condition) || FAIL_AS(last_error(), ERROR_USAGE, __VA_ARGS__))
Error *last_error(void);
