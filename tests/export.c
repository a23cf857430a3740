// nn export, as a user runs it.
#include <unistd.h>

#include "support/cases.h"
#include "support/spawn.h"

static const char *write_network(void) {
    return write_text("a.cfg", cfg_text((Shape){3, 8, 8}, "[conv]\nfilters=4 # a comment"));
}

TEST(json_and_cfg_turn_into_each_other_with_overrides) {
    Outcome outcome = NN("export", write_network(), "--json", "a.json", "--set", "0.device=cpu");
    assert_string_equal(CHECK_STATUS(outcome, 0).err, "");
    CHECK_STATUS(NN("export", "a.json", "--cfg", "b.cfg", "--set", "net.width=16"), 0);
    assert_string_equal(read_text("b.cfg"), "[net]\nwidth=16\nheight=8\nchannels=3\n\n"
                                            "# 0\n[convolutional]\nfilters=4\ndevice=cpu\n");
}

TEST(without_weights_it_warns_and_uses_seeded_ones) {
    CHECK_CONTAINS(CHECK_STATUS(NN("export", write_network(), "--onnx", "a.onnx"), 0).err,
                   "random");
    CHECK_STATUS(NN("export", "a.cfg", "--weights", "a.weights"), 0);
    Outcome outcome = NN("export", "a.cfg", "a.weights", "--onnx", "b.onnx");
    assert_string_equal(CHECK_STATUS(outcome, 0).err, "");
    CHECK_STATUS(RUN("cmp", "a.onnx", "b.onnx"), 0);
}

TEST(it_takes_targets_that_are_no_inputs) {
    CHECK_CONTAINS(CHECK_STATUS(NN("export", write_network()), 2).err, "give one of");
    CHECK_STATUS(NN("export", "a.cfg", "--json", "-", "--cfg", "-"), 2);
    CHECK_STATUS(NN("export", "a.cfg", "--cfg", "b.cfg", "--layout", "ultralytics"), 2);
    CHECK_STATUS(NN("export", "a.cfg", "--json", "a.json", "--onnx", "a.onnx"), 0);
    CHECK(access("a.json", F_OK) == 0 && access("a.onnx", F_OK) == 0);
    CHECK_CONTAINS(CHECK_STATUS(NN("export", "a.cfg", "--cfg", "./a.cfg"), 2).err, "is an input");
    CHECK_CONTAINS(read_text("a.cfg"), "a comment");
}

TEST(it_writes_into_a_new_folder_or_to_standard_output) {
    CHECK_STATUS(NN("export", write_network(), "--cfg", "new/b.cfg"), 0);
    assert_string_equal(NN("export", "a.cfg", "--cfg", "-").out, read_text("new/b.cfg"));
    write_text("log", "# kept\n");
    CHECK_STATUS(RUN("sh", "-c", "\"$0\" export a.cfg --cfg - >>log", nn_program()), 0);
    CHECK_CONTAINS(read_text("log"), "# kept\n[net]");
}

TEST(weights_that_do_not_fit_leave_no_file) {
    CHECK_STATUS(NN("export", write_network(), "--weights", "a.weights"), 0);
    Outcome outcome =
        NN("export", "a.cfg", "a.weights", "--set", "0.filters=5", "--onnx", "a.onnx");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "too short");
    CHECK(access("a.onnx", F_OK) != 0);
}
