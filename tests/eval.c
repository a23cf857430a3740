// nn eval, as a user runs it.
#include "support/records.h"

#define EVAL_SPOTS "eval", "spot.data", "spot.cfg", "spot.weights", "--device=cpu"

// The first of the two objects is found, and the second is not.
static void write_spot_data(void) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    write_spot_picture("b.png", 0);
    write_text("a.txt", "0 .125 .125 .25 .25\n0 .625 .625 .25 .25\n");
    write_text("b.txt", "");
    write_text("valid.txt", "a.png\nb.png\n");
    write_text("spot.data", "valid=valid.txt\nnames=spot.names\n");
}

TEST(it_prints_its_settings_and_draws_charts) {
    write_spot_data();
    const char *report = CHECK_STATUS(NN(EVAL_SPOTS, "--points=11", "--out=charts"), 0).out;
    CHECK_NEAR(number_after(report, "\nAP50 "), 6 / 11., 1e-4);
    CHECK_CONTAINS(report, "0.5000  0.5000  0.5000  red");
    CHECK_CONTAINS(report, "threshold 0.005, NMS 0.45");
    CHECK_CONTAINS(report, "Darknet's matching, 11 points");
    CHECK_CONTAINS(read_text("charts/precision_recall.svg"), "red");
    CHECK_CONTAINS(read_text("charts/confusion.svg"), "red");
}

TEST(an_out_named_as_a_file_takes_the_results) {
    write_spot_data();
    CHECK_STATUS(NN(EVAL_SPOTS, "--format=json", "--out=scores.json", "--letterbox"), 0);
    CHECK_NEAR(number_after(read_text("scores.json"), "\"ap50\":"), 0.5, 1e-6);
    CHECK_CONTAINS(read_text("scores.json"), "\"letterbox\":true");
}

TEST(an_unreadable_picture_fails_it_and_the_rest_are_scored) {
    write_spot_data();
    write_text("b.png", "not a picture");
    Outcome outcome = CHECK_STATUS(NN(EVAL_SPOTS, "--format=json"), 1);
    CHECK_CONTAINS(outcome.err, "valid.txt:2: b.png");
    CHECK_NEAR(number_after(outcome.out, "\"ap50\":"), 0.5, 1e-6);
}

static const char *evaluate_archive(const char *archive, const char *data, const char *model,
                                    const char *option) {
    CHECK_STATUS(RUN("tar", "xf", shared_path(text_of("data/%s.tar.gz", archive))), 0);
    Outcome outcome = NN("eval", data, shared_path(text_of("models/%s.cfg", model)),
                         shared_path(text_of("models/%s.weights", model)), option, "--format=json");
    return CHECK_STATUS(outcome, 0).out;
}

// The figures are those that scripts/check_coco.py gets from pycocotools.
TEST(coco80_scores_as_in_pycocotools) {
    skip_under_sanitizers();
    const char *report = evaluate_archive("coco80", "coco80/coco80.data", "yolo-fastest-1.1",
                                          "--coco=coco80/instances.json");
    CHECK_NEAR(number_after(report, "\"ap\":"), 0.1458, 0.003);
    CHECK_NEAR(number_after(report, "\"ap50\":"), 0.3304, 0.003);
}

TEST(voc07_scores_as_in_darknet) {
    skip_under_sanitizers();
    const char *report =
        evaluate_archive("voc07-test", "voc07/voc07.data", "nano-voc", "--points=all");
    CHECK_NEAR(number_after(report, "\"ap50\":"), 0.6335, 0.005);
}
