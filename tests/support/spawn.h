// Running nn, or another program, as a user would. Nothing goes through a shell.
#pragma once

#include <sys/types.h>

typedef struct {
    int status; // 128 plus the signal, if one ended it
    const char *out, *err;
} Outcome;

// $NN_PROGRAM, or the nn in the project's root.
const char *nn_program(void);

// The list ends with NULL, and its first item is found on the PATH. `input` may be NULL.
Outcome run_program(const char *input, const char *const *arguments);

// For a test that signals the process. Its output goes to files of the working directory.
pid_t start_program(const char *input, const char *const *arguments);
Outcome finish_program(pid_t process);

#define RUN(...) run_program(NULL, (const char *const[]){__VA_ARGS__, NULL})
#define NN(...) RUN(nn_program(), __VA_ARGS__)
#define NN_WITH_INPUT(input, ...)                                                                  \
    run_program(input, (const char *const[]){nn_program(), __VA_ARGS__, NULL})

// Gives the outcome back, so that CHECK_STATUS(NN(...), 0).out works.
#define CHECK_STATUS(outcome, expected) check_status(outcome, expected, __FILE__, __LINE__)
Outcome check_status(Outcome outcome, int expected, const char *file, int line);
