// The must_ functions are for small allocations: when memory runs out they call fatal.
// Anything whose size a user's file decides goes through try_alloc.
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

// A stream that prints into memory. Once it is closed the text is complete, and is to be freed.
FILE *must_open_memory(char **text, size_t *length) __attribute__((returns_nonnull));
void must_close_memory(FILE *stream);

// Makes room for item number `count` in an array that only ever grew through this function.
void *must_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

// Uninitialised and aligned for any vector unit. Release it with free.
void *try_alloc(size_t bytes, Error *error);

#define NEW(type) ((type *)must_calloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)must_calloc((size_t)(count), sizeof(type)))
#define APPEND(items, count, ...)                                                                  \
    ((items) = must_grow(items, (size_t)(count), sizeof(__typeof__(*(items)))),                    \
     (items)[count] = (__VA_ARGS__), (void)(count)++)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
