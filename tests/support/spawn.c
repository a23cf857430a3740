#include "support/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

const char *nn_program(void) {
    return getenv("NN_PROGRAM") ? getenv("NN_PROGRAM") : project_path("nn");
}

pid_t start_program(const char *input, const char *const *arguments) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(
        &actions, STDIN_FILENO, input ? write_text(".stdin", input) : "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, ".stdout",
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, ".stderr",
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t process;
    int problem =
        posix_spawnp(&process, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (problem)
        FAIL_TEST("cannot start %s: %s", arguments[0], strerror(problem));
    CHECK(rename(".stdout", text_of(".stdout-%d", process)) == 0);
    CHECK(rename(".stderr", text_of(".stderr-%d", process)) == 0);
    return process;
}

static const char *take_output(const char *stream, pid_t process) {
    const char *path = text_of(".%s-%d", stream, process), *text = read_text(path);
    remove(path);
    return text;
}

Outcome finish_program(pid_t process) {
    int status;
    CHECK(waitpid(process, &status, 0) == process);
    Outcome outcome = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                       take_output("stdout", process), take_output("stderr", process)};
    // A sanitizer's status is 1, which a test of bad input expects too.
    if (strstr(outcome.err, "Sanitizer") || strstr(outcome.err, "runtime error:"))
        FAIL_TEST("%s", outcome.err);
    return outcome;
}

Outcome run_program(const char *input, const char *const *arguments) {
    return finish_program(start_program(input, arguments));
}

Outcome check_status(Outcome outcome, int expected, const char *file, int line) {
    if (outcome.status != expected)
        fail_test(file, line, "the status is %d, not %d:\n%.2000s%s", outcome.status, expected,
                  outcome.out, outcome.err);
    return outcome;
}
