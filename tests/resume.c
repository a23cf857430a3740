// However a run is stopped, it goes on to the same bytes as one that never was.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/path.h"
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"

#define TRAIN_WORDS "train", "toy.data", "toy.cfg", "--threads=1"
#define TRAIN(...) NN(TRAIN_WORDS, "--device=cpu", __VA_ARGS__)

// With all that has a state or draws random numbers.
static void write_toy(int iterations, const char *net_lines) {
    write_toy_data();
    write_toy_cfg(text_of("%smax_batches=%d\nbatch=4\nsubdivisions=2\nlearning_rate=.001\n"
                          "ema_alpha=.9\nmosaic=1\nhue=.1\n",
                          net_lines, iterations),
                  "random=1\n");
}

static void check_same_as_unbroken(const char *device) {
    CHECK_STATUS(NN(TRAIN_WORDS, device, "--deterministic", "--out=unbroken"), 0);
    CHECK_STATUS(RUN("diff", "-r", "run", "unbroken"), 0);
}

static void check_stop_at(const char *device, const char *net_lines) {
    write_toy(130, net_lines);
    CHECK_STATUS(NN(TRAIN_WORDS, device, "--deterministic", "--stop-at=13"), 0);
    CHECK(!path_exists("run/toy_final.weights"));
    CHECK_STATUS(NN(TRAIN_WORDS, device, "--deterministic", "--resume", "--stop-at=105"), 0);
    CHECK_STATUS(NN(TRAIN_WORDS, device, "--deterministic", "--resume"), 0);
    check_same_as_unbroken(device);
}

TEST(after_stop_at) {
    check_stop_at("--device=cpu", "");
}

TEST(after_stop_at_with_adam) {
    check_stop_at("--device=cpu", "adam=1\n");
}

TEST(after_stop_at_on_the_gpu) {
    test_gpu();
    check_stop_at("--device=gpu", "");
}

static int logged_iterations(void) {
    FILE *log = fopen("run/log.jsonl", "r");
    int lines = 0;
    for (int byte; log && (byte = getc(log)) != EOF;)
        lines += byte == '\n';
    if (log)
        fclose(log);
    return lines;
}

// Resumes, and sends the signal once about that iteration has been logged.
static Outcome signal_at(int iteration, int signal_number) {
    pid_t process = start_program(
        NULL, (const char *const[]){nn_program(), TRAIN_WORDS, "--device=cpu", "--resume", NULL});
    for (int waits = 0; logged_iterations() < iteration && waits < 100000; waits++)
        usleep(300);
    kill(process, signal_number);
    return finish_program(process);
}

TEST(after_sigint_and_sigterm) {
    write_toy(300, "");
    CHECK_CONTAINS(CHECK_STATUS(signal_at(5, SIGINT), 1).err, "saved in run");
    Outcome outcome = signal_at(logged_iterations() + 5, SIGTERM);
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "going on from iteration");
    CHECK_STATUS(TRAIN("--resume"), 0);
    check_same_as_unbroken("--device=cpu");
}

// Saving at every other iteration makes most kills strike within a write.
TEST(after_kills_at_random_moments) {
    write_toy(120, "");
    write_text("toy.data", text_of("%ssavelast=2\n", read_text("toy.data")));
    Random random = random_seeded(1);
    int kills = 0;
    for (int iteration = 0; iteration <= 120; iteration += 1 + random_below(&random, 15)) {
        Outcome outcome = signal_at(iteration, SIGKILL);
        kills += outcome.status != 0;
        CHECK_STATUS(outcome, outcome.status ? 128 + SIGKILL : 0);
    }
    CHECK(kills > 3);
    CHECK_STATUS(TRAIN("--resume"), 0);
    check_same_as_unbroken("--device=cpu");
}

TEST(after_a_kill_before_the_first_checkpoint) {
    write_toy(4, "");
    CHECK_STATUS(TRAIN("--stop-at=1"), 0);
    CHECK_STATUS(RUN("rm", "run/toy_last.state", "run/toy_last.weights"), 0);
    CHECK_STATUS(TRAIN("--resume"), 0);
    check_same_as_unbroken("--device=cpu");
}

TEST(after_a_full_disk) {
    write_toy(30, "");
    CHECK_STATUS(TRAIN("--stop-at=10"), 0);
    Outcome outcome =
        RUN("prlimit", "--fsize=20000", nn_program(), TRAIN_WORDS, "--device=cpu", "--resume");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "cannot write it");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--resume"), 0).err, "going on from iteration 10");
    check_same_as_unbroken("--device=cpu");
}

TEST(from_the_last_weights_as_in_darknet) {
    write_toy(30, "");
    CHECK_STATUS(TRAIN("--stop-at=10"), 0);
    CHECK_STATUS(TRAIN("run/toy_last.weights"), 0);
    check_same_as_unbroken("--device=cpu");
}

static void check_refused_after_changing(long offset, const char *message) {
    CHECK_STATUS(TRAIN("--stop-at=2"), 0);
    FILE *state = fopen("run/toy_last.state", "r+b");
    CHECK(state && fseek(state, offset, SEEK_SET) == 0 && fputs("\x07\x07", state) >= 0);
    fclose(state);
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--resume"), 1).err, message);
}

TEST(a_state_that_does_not_fit_is_refused) {
    write_toy(4, "");
    check_refused_after_changing(8, "update nn");
    check_refused_after_changing(1000, "damaged");
    CHECK_STATUS(TRAIN("--stop-at=2"), 0);
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--resume", "--set=0.filters=4"), 1).err, "cfg of that run");
    remove("run/toy_last.state");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--resume"), 0).err, "fresh optimiser");
}
