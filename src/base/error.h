// Errors travel up as values. Warnings and notes go to a handler that the command line installs.
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef enum {
    ERROR_GENERAL,
    ERROR_USAGE,  // the command line is wrong: exit status 2
    ERROR_MEMORY, // a smaller batch may succeed
    ERROR_SHAPE,  // another network size may succeed
} ErrorKind;

enum { MAX_ERROR_BREAKS = 16 };

typedef struct {
    ErrorKind kind;
    char message[2048];
    // The line breaks that error_add_line made. Any other is part of a user's name.
    int breaks[MAX_ERROR_BREAKS], break_count;
} Error;

void error_set(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
void error_prepend(Error *error, const char *format, ...) PRINTF_LIKE(2);
void error_append(Error *error, const char *format, ...) PRINTF_LIKE(2);
void error_add_line(Error *error, const char *format, ...) PRINTF_LIKE(2);

// Each is false, so that a function can `return FAIL(...)`.
#define FAIL(error, ...) (error_set(error, ERROR_GENERAL, __VA_ARGS__), false)
#define FAIL_AS(error, kind, ...) (error_set(error, kind, __VA_ARGS__), false)

typedef enum { MESSAGE_NOTE, MESSAGE_WARNING, MESSAGE_FATAL } MessageLevel;

// May be called from any thread. The process aborts if it returns from MESSAGE_FATAL.
typedef void (*MessageHandler)(MessageLevel level, const char *text);

void set_message_handler(MessageHandler handler);
void note(const char *format, ...) PRINTF_LIKE(1);
void warning(const char *format, ...) PRINTF_LIKE(1);
__attribute__((noreturn)) void fatal(const char *text);
// It is called first when this thread calls fatal, and may jump out. NULL removes it.
void set_thread_fatal_handler(void (*handler)(const char *text));
