// The built-in model.
#include "support/records.h"

static const char *detect_sample(const char *name) {
    Outcome outcome = NN("detect", project_path(text_of("data/samples/%s.jpg", name)),
                         "--device=cpu", "--format=jsonl");
    return CHECK_STATUS(outcome, 0).out;
}

TEST(it_finds_the_subjects_of_the_samples) {
    const char *samples[][2] = {{"astronaut", "person"}, {"camera", "person"}, {"chelsea", "cat"}};
    for (int i = 0; i < COUNT_OF(samples); i++) {
        set_case("%s", samples[i][0]);
        Record record = parse_records(detect_sample(samples[i][0])).items[0];
        CHECK(record.count > 0);
        assert_string_equal(record.objects[0].name, samples[i][1]);
    }
}

TEST(its_export_gives_the_same_boxes) {
    CHECK_STATUS(NN("export", "--weights", "voc.weights"), 0);
    Outcome outcome = NN("detect", project_path("cfg/voc.cfg"), "voc.weights",
                         project_path("data/samples/camera.jpg"), "--device=cpu", "--format=jsonl");
    assert_string_equal(CHECK_STATUS(outcome, 0).out, detect_sample("camera"));
}

TEST(eval_scores_it_when_no_cfg_is_given) {
    CHECK_STATUS(RUN("cp", project_path("data/samples/chelsea.jpg"), "cat.jpg"), 0);
    write_text("cat.txt", "7 .48 .5 .96 1\n");
    write_text("valid.txt", "cat.jpg\n");
    Outcome outcome = NN("eval", write_text("a.data", "valid=valid.txt\n"), "--device=cpu");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 0).out, "1.0000  cat\n");
}

TEST(its_size_may_change_and_its_layers_may_not) {
    const char *picture = project_path("data/samples/camera.jpg");
    CHECK_CONTAINS(CHECK_STATUS(NN("detect", picture, "--set=net.width=256"), 0).out, "person");
    CHECK_CONTAINS(CHECK_STATUS(NN("detect", picture, "--set=0.filters=8"), 1).err, "do not fit");
}
