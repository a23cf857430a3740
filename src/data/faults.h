// The faults of a data set. They are gathered, so that one run reports them all.
#pragma once

#include "base/error.h"

enum { MAX_KEPT_FAULTS = 100000 }; // more are only counted

// An error makes the data unusable. A warning is something that may be meant.
typedef enum { FAULT_WARNING, FAULT_ERROR } Severity;

typedef struct {
    Severity severity;
    char *file;
    int line; // 0 for the file as a whole
    char *message;
} Fault;

typedef struct {
    Fault *items;
    int count;
    long errors, warnings;
} Faults;

void faults_add(Faults *faults, Severity severity, const char *file, int line, const char *format,
                ...) PRINTF_LIKE(5);
// For an error that came from reading `file`, and whose message starts with its place.
void faults_add_error(Faults *faults, const char *file, const Error *error);
// Leaves `from` empty.
void faults_move(Faults *to, Faults *from);
void faults_free(Faults *faults);

// "file:line: message", to be freed.
char *fault_text(const Fault *fault);

// For commands that need the data: sends out the first warnings, and fails with the first errors.
bool faults_allow_use(const Faults *faults, Error *error);
