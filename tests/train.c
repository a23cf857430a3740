// nn train, as a user runs it.
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"

#define TRAIN(...) NN("train", "toy.data", "toy.cfg", "--device=cpu", "--threads=1", __VA_ARGS__)
#define TRAIN_EXACTLY(...)                                                                         \
    NN("train", "toy.data", "toy.cfg", "--device=cpu", "--deterministic", __VA_ARGS__)

static void write_toy(const char *net_lines, const char *head_lines) {
    write_toy_data();
    write_toy_cfg(net_lines, head_lines);
}

static double logged(int iteration, const char *key) {
    const char *line = strstr(read_text("run/log.jsonl"), text_of("{\"iteration\":%d,", iteration));
    CHECK(line);
    return number_after(line, text_of("\"%s\":", key));
}

static double evaluated(const char *weights) {
    Outcome outcome = NN("eval", "toy.data", "toy.cfg", weights, "--device=cpu", "--format=json");
    return number_after(CHECK_STATUS(outcome, 0).out, "\"ap50\":");
}

TEST(it_learns_and_its_scores_are_those_of_eval) {
    write_toy("max_batches=400\npolicy=steps\nsteps=300\nscales=.1\n", "");
    Outcome outcome = CHECK_STATUS(TRAIN("--out", "run"), 0);
    CHECK_CONTAINS(outcome.err, "images/s");
    CHECK(logged(400, "average_loss") < logged(1, "loss") / 4);
    CHECK_NEAR(logged(400, "rate"), 0.001, 1e-9);
    CHECK(logged(400, "ap50") > 0.8);
    CHECK_NEAR(evaluated("run/toy_final.weights"), logged(400, "ap50"), 1e-5);
    double best = 0;
    for (int i = 100; i <= 400; i += 100)
        best = fmax(best, logged(i, "ap50"));
    CHECK_NEAR(evaluated("run/toy_best.weights"), best, 1e-5);
    CHECK_CONTAINS(read_text("run/chart.svg"), "average loss");
    CHECK(path_exists("run/first_batch.jpg"));
}

TEST(the_seed_decides_the_run_and_threads_and_the_cache_do_not) {
    write_toy("mosaic=1\nhue=.1\n", "");
    CHECK_STATUS(TRAIN_EXACTLY("--out=a", "--seed=0", "--threads=1"), 0);
    CHECK_STATUS(TRAIN_EXACTLY("--out=b", "--seed=0", "--threads=3", "--cache=0"), 0);
    CHECK_STATUS(TRAIN_EXACTLY("--out=c", "--seed=5", "--threads=1"), 0);
    CHECK_STATUS(RUN("cmp", "a/toy_final.weights", "b/toy_final.weights"), 0);
    CHECK_STATUS(RUN("cmp", "a/toy_final.weights", "c/toy_final.weights"), 1);
}

TEST(finished_weights_need_clear) {
    write_toy("", "");
    CHECK_STATUS(TRAIN("--out=old"), 0);
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("old/toy_final.weights"), 1).err, "--clear");
    CHECK(!path_exists("run"));
    CHECK_STATUS(TRAIN("old/toy_final.weights", "--clear"), 0);
    CHECK_NEAR(logged(20, "seen"), 160, 0);
}

TEST(a_backbone_starts_the_first_layers) {
    enum { HEADER = 20, FIRST_WEIGHTS = HEADER + 4 * 8 * 4, FIRST_LAYER = 8 * 27 * 4 };
    write_toy("", "");
    CHECK_STATUS(TRAIN("--out=old"), 0);
    CHECK(truncate("old/toy_final.weights", FIRST_WEIGHTS + FIRST_LAYER) == 0);
    Outcome outcome = TRAIN("old/toy_final.weights", "--set", "0.stopbackward=1");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 0).err, "holds layers 0 to 0");
    CHECK_STATUS(RUN("cmp", "-i", text_of("%d", FIRST_WEIGHTS), "-n", text_of("%d", FIRST_LAYER),
                     "old/toy_final.weights", "run/toy_final.weights"),
                 0);
}

TEST(patience_ends_a_run_that_no_longer_improves) {
    write_toy("max_batches=800\nbatch=2\n", "");
    for (int i = TOY_TRAIN; i < TOY_TRAIN + TOY_VALID; i++) // too small to be found
        write_text(text_of("images/%d.txt", i), "0 .01 .01 .001 .001\n");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--patience=2"), 0).err, "finished at iteration 300");
    CHECK(path_exists("run/toy_best.weights") && path_exists("run/toy_final.weights"));
}

TEST(a_long_validation_list_is_scored_less_often) {
    write_toy("max_batches=1000\nbatch=2\n", "");
    const char *progress = CHECK_STATUS(TRAIN("--stop-at=130"), 0).err;
    CHECK(strstr(progress, "iteration 125: ap50") && !strstr(progress, "iteration 100: ap50"));
}

TEST(a_diverging_run_fails_and_keeps_good_weights) {
    write_toy("policy=steps\nsteps=12\nscales=1e30\n", "");
    write_text("toy.data", text_of("%ssavelast=5\n", read_text("toy.data")));
    Outcome outcome = CHECK_STATUS(TRAIN("--out=run"), 1);
    CHECK_CONTAINS(outcome.err, "not finite");
    CHECK_CONTAINS(outcome.err, "of iteration 10, are in run/toy_last.weights");
    CHECK(!path_exists("run/toy_final.weights"));
    CHECK(evaluated("run/toy_last.weights") >= 0);
}

TEST(faults_stop_it_before_the_first_step) {
    write_toy("", "");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--out=toy.names/run"), 1).err, "cannot write checkpoints");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--set=net.max_batches=0"), 1).err, "needs max_batches");
    write_text("images/30.txt", "7 .5 .5 .2 .2\n");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--out=run"), 1).err, "images/30.txt:1: class 7");
    CHECK(!path_exists("run"));
}

// Root may write anywhere, until it gives that right up.
TEST(a_read_only_folder_stops_it_before_the_first_step) {
    const char *rights = geteuid() == 0 ? "--bounding-set=-dac_override" : "--no-new-privs";
    write_toy("", "");
    CHECK(mkdir("run", 0555) == 0);
    if (RUN("env", "setpriv", rights, "test", "!", "-w", "run").status != 0)
        skip_test("setpriv cannot make a folder read-only here");
    const char *fault = "cannot write checkpoints in run (run: Permission denied)";
    Outcome trained = RUN("setpriv", rights, nn_program(), "train", "toy.data", "toy.cfg");
    CHECK_CONTAINS(CHECK_STATUS(trained, 1).err, fault);
    Outcome checked = RUN("setpriv", rights, nn_program(), "check", "toy.data");
    CHECK_CONTAINS(CHECK_STATUS(checked, 1).out, text_of("toy.data:5: error: %s", fault));
}

TEST(a_region_head_learns) {
    write_toy("max_batches=200\n", "");
    char *cfg = read_text("toy.cfg");
    *strstr(cfg, "[yolo]") = '\0';
    write_text("toy.cfg", text_of("%s[region]\nclasses=2\nanchors=.8,.9\nsoftmax=1\njitter=.1\n"
                                  "object_scale=5\n",
                                  cfg));
    CHECK_STATUS(TRAIN("--out=run"), 0);
    CHECK(logged(200, "ap50") > 0.7);
}

TEST(frozen_layers_need_weights_and_must_leave_some_to_train) {
    write_toy("max_batches=10\n", "");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--set=4.stopbackward=1"), 1).err,
                   "nothing would be trained");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--set=yolo.onlyforward=1"), 1).err, "onlyforward here");
    CHECK_STATUS(TRAIN("--set=yolo.train_only_bn=1"), 0);
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--set=0.stopbackward=1"), 0).err, "only random weights");
}

TEST(its_threads_spin_briefly_unless_told_otherwise) {
#define SHOW_OPENMP(...)                                                                           \
    RUN("env", "-uGOMP_SPINCOUNT", "-uOMP_WAIT_POLICY", "OMP_DISPLAY_ENV=verbose", __VA_ARGS__,    \
        "train", "--help")                                                                         \
        .err
    CHECK_CONTAINS(SHOW_OPENMP(nn_program()), "GOMP_SPINCOUNT = '1000'");
    CHECK(!strstr(SHOW_OPENMP("OMP_WAIT_POLICY=active", nn_program()), "GOMP_SPINCOUNT = '1000'"));
}

TEST(a_grey_network_trains_on_colour_pictures) {
    write_toy("channels=1\n", "");
    CHECK_STATUS(TRAIN("--out=run"), 0);
    CHECK(logged(20, "loss") < logged(1, "loss"));
}
