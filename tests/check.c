// nn check, and the fitting of a run into memory that it shares with nn train.
#include <stdio.h>
#include <unistd.h>

#include "base/path.h"
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"

TEST(a_sound_data_set_passes_and_nothing_is_written) {
    write_toy_data();
    const char *report = CHECK_STATUS(NN("check", "toy.data", write_toy_cfg("", "")), 0).out;
    CHECK_CONTAINS(report, "     12        4  green\n");
    CHECK_CONTAINS(report, "Training takes");
    CHECK_CONTAINS(report, "Errors: 0. Warnings: 0.");
    CHECK(!path_exists("run"));
}

TEST(one_run_gives_every_fault_with_its_file_and_line) {
    write_toy_data();
    remove("images/1.png");
    CHECK(truncate("images/2.png", 60) == 0);
    remove("images/3.txt");
    write_text("images/25.txt", "0 .5 .5 .2 .2\n0 24 20 10 10\n");
    write_text("valid.txt", text_of("%simages/0.png\n", read_text("valid.txt")));
    write_text("toy.names", "red\n");
    write_text("run", "");
    const char *report = CHECK_STATUS(NN("check", "toy.data"), 1).out;
    CHECK_CONTAINS(report, "train.txt:2: error: images/1.png: there is no such file");
    CHECK_CONTAINS(report, "train.txt:3: error: images/2.png");
    CHECK_CONTAINS(report, "train.txt:4: warning: images/3.png has no label file (tried "
                           "images/3.txt, labels/3.txt)");
    CHECK_CONTAINS(report, "images/25.txt:2: error: x is 24, which looks like pixels");
    CHECK_CONTAINS(report, "valid.txt:9: warning: 1 of its pictures");
    CHECK_CONTAINS(report, "toy.names: error: it has 1 names");
    CHECK_CONTAINS(report, "toy.data:5: error: cannot write checkpoints in run");
    CHECK_CONTAINS(CHECK_STATUS(NN("check", "toy.data", "--format=json"), 1).out,
                   "{\"severity\":\"error\",\"file\":\"images/25.txt\",\"line\":2,");
}

TEST(the_cfg_must_agree_with_the_data) {
    write_toy_data();
    Outcome outcome =
        NN("check", "toy.data", write_toy_cfg("", "classes=3\n"), "--set=4.filters=8");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).out, "toy.data:1: error: classes=2, but toy.cfg has 3");
}
