#include "data/faults.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

enum { SHOWN_FAULTS = 8 };

static void fault_free(Fault *fault) {
    free(fault->file);
    free(fault->message);
}

static void keep(Faults *faults, Fault fault) {
    if (faults->count < MAX_KEPT_FAULTS)
        APPEND(faults->items, faults->count, fault);
    else
        fault_free(&fault);
}

void faults_add(Faults *faults, Severity severity, const char *file, int line, const char *format,
                ...) {
    faults->errors += severity == FAULT_ERROR;
    faults->warnings += severity == FAULT_WARNING;
    if (faults->count == MAX_KEPT_FAULTS)
        return;
    char message[sizeof(Error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    keep(faults, (Fault){severity, must_strdup(file), line, must_strdup(message)});
}

void faults_add_error(Faults *faults, const char *file, const Error *error) {
    const char *message = error->message;
    int line = 0;
    if (strncmp(message, file, strlen(file)) == 0 && message[strlen(file)] == ':') {
        char *rest;
        line = (int)strtol(message + strlen(file) + 1, &rest, 10);
        message = rest + strspn(rest, ": ");
    }
    faults_add(faults, FAULT_ERROR, file, line, "%s", message);
}

void faults_move(Faults *to, Faults *from) {
    for (int i = 0; i < from->count; i++)
        keep(to, from->items[i]);
    to->errors += from->errors;
    to->warnings += from->warnings;
    free(from->items);
    *from = (Faults){0};
}

void faults_free(Faults *faults) {
    for (int i = 0; i < faults->count; i++)
        fault_free(&faults->items[i]);
    free(faults->items);
    *faults = (Faults){0};
}

char *fault_text(const Fault *fault) {
    return fault->line ? must_format("%s:%d: %s", fault->file, fault->line, fault->message)
                       : must_format("%s: %s", fault->file, fault->message);
}

bool faults_allow_use(const Faults *faults, Error *error) {
    error_set(error, ERROR_GENERAL, "the data set has %ld error%s%s:", faults->errors,
              faults->errors == 1 ? "" : "s",
              faults->errors > SHOWN_FAULTS ? ", which nn check lists; the first" : "");
    int shown[] = {[FAULT_WARNING] = 0, [FAULT_ERROR] = 0};
    for (const Fault *fault = faults->items; fault < faults->items + faults->count; fault++) {
        if (shown[fault->severity]++ >= SHOWN_FAULTS)
            continue;
        char *text = fault_text(fault);
        if (fault->severity == FAULT_ERROR)
            error_add_line(error, "  %s", text);
        else
            warning("%s", text);
        free(text);
    }
    if (faults->warnings > SHOWN_FAULTS)
        warning("there are %ld more warnings, which nn check lists",
                faults->warnings - SHOWN_FAULTS);
    return faults->errors == 0;
}
