// Runs that diverge, collapse or learn nothing must not look like successes.
#include "base/path.h"
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"

#define TRAIN(...) NN("train", "toy.data", "toy.cfg", "--device=cpu", "--threads=1", __VA_ARGS__)

// The rate jumps by `factor` at iteration 210, once the toy has learned.
static void write_toy_with_jump(const char *factor, const char *net_lines) {
    write_toy_data();
    write_toy_cfg(
        text_of(
            "%smax_batches=240\nvalidation_epochs=10\npolicy=steps\nsteps=150,215\nscales=.1,%s\n",
            net_lines, factor),
        "");
}

TEST(a_collapse_fails_and_names_the_best_weights) {
    write_toy_with_jump("2000", "adamw=1\n");
    const char *err = CHECK_STATUS(TRAIN("--out=run"), 1).err;
    CHECK_CONTAINS(err, "collapsed");
    CHECK_CONTAINS(err, "run/toy_best.weights");
    CHECK(!path_exists("run/toy_final.weights"));
}

TEST(a_collapse_rolls_back_at_a_lower_rate_and_resumes_so) {
    write_toy_with_jump("2000", "adamw=1\nrollbacks=6\n");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--out=run"), 0).err,
                   "goes back to iteration 210, at 0.25 times");
    const char *log = read_text("run/log.jsonl");
    CHECK(occurrences(log, "\n") == 240);
    const char *last = strstr(log, "{\"iteration\":240,");
    CHECK(number_after(last, "\"ap50\":") > 0.05);
    CHECK_STATUS(TRAIN("--resume", "--set=net.max_batches=241", "--no-validation"), 0);
    CHECK_NEAR(number_after(strstr(read_text("run/log.jsonl"), "{\"iteration\":241,"), "\"rate\":"),
               number_after(last, "\"rate\":"), 0);
}

TEST(a_divergence_that_rollbacks_do_not_cure_fails) {
    write_toy_data();
    write_toy_cfg("rollbacks=2\npolicy=steps\nsteps=12\nscales=1e30\n", "");
    const char *err = CHECK_STATUS(TRAIN("--out=run"), 1).err;
    CHECK(occurrences(err, "goes back to iteration 0") == 2);
    CHECK_CONTAINS(err, "did not help");
    CHECK(!path_exists("run/toy_final.weights"));
}

TEST(weights_that_explode_under_a_finite_loss_fail) {
    write_toy_data();
    write_toy_cfg("max_batches=1\nburn_in=0\n", "");
    Outcome outcome = TRAIN("--no-validation", "--set=4.learning_rate=1e6");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "layer 4 have grown to");
    CHECK(!path_exists("run/toy_final.weights") && !path_exists("run/toy_last.weights"));
}

// With objectness at one half in every cell, the first gradients would wreck the backbone.
TEST(a_new_head_over_a_backbone_starts_by_finding_nothing) {
    write_toy_data();
    write_toy_cfg("width=128\nheight=128\nbatch=2\nmax_batches=1\n", "");
    CHECK_STATUS(TRAIN("--out=scratch", "--no-validation"), 0);
    CHECK_STATUS(NN("partial", "toy.cfg", "scratch/toy_final.weights", "toy.conv.4", "4"), 0);
    CHECK_STATUS(TRAIN("toy.conv.4", "--no-validation"), 0);
    CHECK(number_after(read_text("scratch/log.jsonl"), "\"objectness_loss\":") > 10);
    CHECK(number_after(read_text("run/log.jsonl"), "\"objectness_loss\":") < 1.1);
}

TEST(a_run_that_learns_nothing_says_so_and_fails_if_it_was_long) {
    write_toy_data();
    write_toy_cfg("batch=2\n", "");
    for (int i = TOY_TRAIN; i < TOY_TRAIN + TOY_VALID; i++) // too small to be found
        write_text(text_of("images/%d.txt", i), "0 .01 .01 .001 .001\n");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--out=short"), 0).err, "finds next to nothing");
    Outcome cured = TRAIN("--out=cured", "--set=net.rollbacks=20", "--set=net.learning_rate=1000");
    CHECK_CONTAINS(CHECK_STATUS(cured, 1).err, "next to nothing");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--set=net.max_batches=500"), 1).err, "first_batch.jpg");
    CHECK_STATUS(TRAIN("--set=net.max_batches=500", "--resume"), 1);
}
