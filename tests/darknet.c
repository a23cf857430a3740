// Darknet's command line, as its scripts run it.
#include <unistd.h>

#include "base/path.h"
#include "support/records.h"
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"

#define MODEL "toy.data", "toy.cfg", "toy.weights", "-nogpu"

static void write_model(void) {
    write_toy_data();
    CHECK_STATUS(NN("export", write_toy_cfg("", ""), "--weights", "toy.weights"), 0);
}

TEST(a_script_trains_scores_fits_anchors_cuts_and_detects) {
    write_toy_data();
    write_toy_cfg("max_batches=400\npolicy=steps\nsteps=300\nscales=.1\n", "");
    CHECK(symlink(nn_program(), "darknet") == 0);
    CHECK_STATUS(RUN("env", "OMP_NUM_THREADS=1",
                     "CUDA_VISIBLE_DEVICES=", project_path("tests/darknet_day.sh")),
                 0);
}

TEST(a_flag_that_has_no_effect_is_named) {
    write_model();
    Outcome outcome =
        NN("detector", "map", "-mjpeg_port", "8090", MODEL, "-letter_box", "-dont_show\r");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 0).err, "-mjpeg_port has no effect on detector map: nn");
    CHECK_CONTAINS(outcome.err, "-letter_box has no effect");
    assert_int_equal(occurrences(outcome.err, "\n"), 2);
    CHECK_CONTAINS(CHECK_STATUS(NN("detector", "test", MODEL, "-tresh", ".3"), 2).err,
                   "unknown option -tresh; did you mean -thresh?");
    CHECK_CONTAINS(CHECK_STATUS(NN("detector", "recall", MODEL), 2).err, "no detector recall");
    CHECK_STATUS(NN("detector", "map", "toy.data", "toy.cfg", "toy.weights", "-i", "63"), 1);
}

TEST(a_class_without_labels_counts_as_zero) {
    write_model();
    write_text("valid.txt", "images/24.png\n");
    Outcome outcome = NN("detector", "map", MODEL, "-iou_thresh", "0");
    const char *first = strstr(CHECK_STATUS(outcome, 0).out, "name = red, ap = ");
    CHECK(first);
    double ap = strtod(first + strlen("name = red, ap = "), NULL);
    CHECK(ap > 0);
    CHECK_CONTAINS(outcome.out, text_of("or %.2f %% \n", ap / 2));
}

TEST(a_bad_picture_fails_the_run_but_not_the_others) {
    write_model();
    write_text("toy.names", "dont_show\ngreen\n");
    Outcome outcome = NN_WITH_INPUT("absent.png\r\nimages/1.png\r\n", "detector", "test", MODEL,
                                    "-thresh", "0.01", "-out", "result.json");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "absent.png");
    CHECK_CONTAINS(outcome.out, "\ngreen: ");
    CHECK(!strstr(outcome.out, "dont_show"));
    CHECK_CONTAINS(read_text("result.json"),
                   "[\n{\n \"frame_id\":2, \n \"filename\":\"images/1.png");
    CHECK_STATUS(NN("detector", "test", MODEL, "images/1.png", "-out", "toy.cfg"), 2);
}

TEST(partial_needs_the_layers_that_it_keeps) {
    write_model();
    CHECK_STATUS(NN("partial", "toy.cfg", "toy.weights", "toy.conv.2", "2"), 0);
    CHECK_STATUS(NN("partial", "toy.cfg", "toy.conv.2", "toy.conv.1", "1"), 0);
    CHECK_CONTAINS(CHECK_STATUS(NN("partial", "toy.cfg", "toy.conv.2", "more", "3"), 1).err,
                   "only the first 2 layers");
    CHECK_CONTAINS(CHECK_STATUS(NN("partial", "toy.cfg", "toy.weights", "more", "7"), 2).err,
                   "from 1 to 6");
    CHECK(!path_exists("more"));
    CHECK_STATUS(NN("partial", "toy.cfg", "toy.weights", "./toy.weights", "1"), 2);
}

TEST(demo_reports_and_draws_every_frame) {
    write_model();
    FFMPEG("-i", "images/%d.png", "-frames:v", "3", "-c:v", "ffv1", "a.mkv");
    Outcome outcome = NN("detector", "demo", MODEL, "a.mkv", "-out_filename", "b.avi", "-prefix",
                         "frame", "-json_file_output", "frames.json");
    assert_int_equal(occurrences(CHECK_STATUS(outcome, 0).out, "Objects:\n\n"), 3);
    assert_int_equal(occurrences(read_text("frames.json"), "frame_id"), 3);
    CHECK(path_exists("frame_00000003.jpg"));
    outcome = NN("detector", "demo", MODEL, "b.avi");
    assert_int_equal(occurrences(CHECK_STATUS(outcome, 0).out, " \t AVG_FPS:"), 3);
}
