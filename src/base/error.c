#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_ARGUMENTS(buffer, size, format)                                                     \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(buffer, size, format, arguments);                                                \
        va_end(arguments);                                                                         \
    } while (0)

static MessageHandler message_handler;
static _Thread_local void (*thread_fatal_handler)(const char *text);

void error_set(Error *error, ErrorKind kind, const char *format, ...) {
    error->kind = kind;
    error->break_count = 0;
    FORMAT_ARGUMENTS(error->message, sizeof error->message, format);
}

void error_prepend(Error *error, const char *format, ...) {
    Error cause = *error;
    FORMAT_ARGUMENTS(error->message, sizeof error->message, format);
    for (int i = 0; i < error->break_count; i++)
        error->breaks[i] += (int)strlen(error->message);
    error_append(error, "%s", cause.message);
}

void error_append(Error *error, const char *format, ...) {
    size_t used = strlen(error->message);
    FORMAT_ARGUMENTS(error->message + used, sizeof error->message - used, format);
}

void error_add_line(Error *error, const char *format, ...) {
    char line[sizeof error->message];
    FORMAT_ARGUMENTS(line, sizeof line, format);
    if (error->break_count < MAX_ERROR_BREAKS)
        error->breaks[error->break_count++] = (int)strlen(error->message);
    error_append(error, "\n%s", line);
}

void set_message_handler(MessageHandler handler) {
    message_handler = handler;
}

static void deliver(MessageLevel level, const char *text) {
    if (message_handler)
        message_handler(level, text);
}

void note(const char *format, ...) {
    char text[2048];
    FORMAT_ARGUMENTS(text, sizeof text, format);
    deliver(MESSAGE_NOTE, text);
}

void warning(const char *format, ...) {
    char text[2048];
    FORMAT_ARGUMENTS(text, sizeof text, format);
    deliver(MESSAGE_WARNING, text);
}

void set_thread_fatal_handler(void (*handler)(const char *text)) {
    thread_fatal_handler = handler;
}

void fatal(const char *text) {
    if (thread_fatal_handler)
        thread_fatal_handler(text);
    deliver(MESSAGE_FATAL, text);
    abort();
}
