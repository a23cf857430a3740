// nn train with no cfg. A toy run stands in for the pretrained model where the built-in one would
// be slow.
#include <stdio.h>

#include "base/path.h"
#include "model/network.h"
#include "model/weights.h"
#include "support/networks.h"
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"

#define ON_ONE_THREAD "--device=cpu", "--threads=1"
#define FINE_TUNE(...)                                                                             \
    NN("train", "toy.data", "--model=old", "--size=32", ON_ONE_THREAD, __VA_ARGS__)

static void pretrain(const char *net_lines) {
    write_toy_data();
    write_toy_cfg(net_lines, "");
    CHECK_STATUS(NN("train", "toy.data", "toy.cfg", "--out=old", ON_ONE_THREAD), 0);
}

static Network *read_network(const char *cfg, const char *weights) {
    Network *network = network_from_file(cfg);
    MUST(weights_load(network, weights, &failure));
    return network;
}

static double evaluated(const char *folder) {
    Outcome outcome = NN("eval", "toy.data", "--model", folder, "--device=cpu", "--format=json");
    return number_after(CHECK_STATUS(outcome, 0).out, "\"ap50\":");
}

TEST(it_learns_and_its_folder_works_after_being_moved) {
    pretrain("");
    CHECK_STATUS(FINE_TUNE("--epochs=60", "--set=net.learning_rate=.01"), 0);
    CHECK(rename("run", "moved") == 0 && remove("toy.cfg") == 0);
    CHECK(evaluated("moved") > 0.7);
    Outcome found = NN("detect", "--model=moved", "images/25.png", "--device=cpu");
    CHECK_CONTAINS(CHECK_STATUS(found, 0).out, "green");
    CHECK_NEAR(number_after(read_text("moved/run.json"), "\"ap50\":"), evaluated("moved"), 1e-5);
    CHECK(number_after(read_text("moved/run.json"), "\"best_thresh\":") > 0);
    CHECK_CONTAINS(read_text("moved/report.html"), "box_loss");
    const char *line = strstr(read_text("moved/log.jsonl"), "{\"iteration\":12,");
    CHECK_NEAR(number_after(line, "\"epoch\":"), 2, 0);
    CHECK_NEAR(number_after(line, "\"box_loss\":") + number_after(line, "\"class_loss\":") +
                   number_after(line, "\"objectness_loss\":"),
               number_after(line, "\"loss\":"), 1e-4);
}

TEST(the_built_in_model_is_the_default) {
    skip_under_sanitizers();
    write_toy_data();
    write_text("toy.names", "Cat\nzebra\n");
    write_text("toy.data", "train=train.txt\nnames=toy.names\n");
    Outcome outcome =
        NN("train", "toy.data", "--epochs=1", "--size=20", "--batch=22", ON_ONE_THREAD);
    CHECK_CONTAINS(CHECK_STATUS(outcome, 0).err, "1 of the 2 classes match");
    CHECK_CONTAINS(outcome.err, "so nn takes 32");
    CHECK_CONTAINS(read_text("run/model.cfg"), "filters=21\n");
    CHECK_CONTAINS(read_text("run/log.jsonl"), "\"epoch\":1,"); // two pictures are held out
}

TEST(classes_that_match_by_name_keep_their_filters) {
    enum { HEAD = 4, FIRST_CLASS = 5, INPUTS = 32 };
    pretrain("");
    write_text("toy.names", "green\nblue\npink\n");
    write_text("toy.data", "train=train.txt\nvalid=valid.txt\nnames=toy.names\n");
    CHECK_STATUS(FINE_TUNE("--epochs=1"), 0);
    Network *old = read_network("toy.cfg", "old/toy_best.weights");
    Network *fitted = read_network("run/model.cfg", "run/model_initial.weights");
    const float *from = old->layers[HEAD].parameters[1].values;
    const float *to = fitted->layers[HEAD].parameters[1].values;
    CHECK(network_class_count(fitted) == 3);
    CHECK_ALL_NEAR(fitted->parameter_values, old->parameter_values,
                   (size_t)(old->layers[HEAD].parameters[0].values - old->parameter_values), 0);
    CHECK_ALL_NEAR(to, from, (size_t)FIRST_CLASS * INPUTS, 0);
    CHECK_ALL_NEAR(to + (size_t)FIRST_CLASS * INPUTS, from + (size_t)(FIRST_CLASS + 1) * INPUTS,
                   INPUTS, 0);
    network_free(old);
    network_free(fitted);
}

// As an ONNX file has it: no batch norm, and a [detect] head, here with keypoints.
TEST(a_folded_network_gets_batch_norm_back_and_computes_the_same) {
    write_toy_data();
    write_text("toy.cfg",
               "[net]\nwidth=32\nheight=32\nchannels=3\nbatch=4\nmax_batches=2\n"
               "[conv]\nfilters=8\nsize=3\nstride=2\npad=1\nactivation=swish\n"
               "[conv]\nname=body\nfilters=8\nsize=3\nstride=4\npad=1\nactivation=linear\n"
               "[conv]\nname=box\nfilters=4\nactivation=linear\n[route]\nlayers=body\n"
               "[conv]\nname=class\nfilters=2\nactivation=linear\n[route]\nlayers=body\n"
               "[conv]\nname=pose\nfilters=3\nactivation=linear\n"
               "[detect]\nclasses=2\nboxes=box\nscores=class\nkeypoints=pose\n");
    CHECK_STATUS(NN("train", "toy.data", "toy.cfg", "--out=old", ON_ONE_THREAD), 0);
    CHECK_CONTAINS(CHECK_STATUS(FINE_TUNE("--epochs=1"), 0).err, "boxes alone");
    CHECK(occurrences(read_text("run/model.cfg"), "batch_normalize=1") == 2);
    Network *old = read_network("toy.cfg", "old/toy_best.weights");
    Network *fitted = read_network("run/model.cfg", "run/model_initial.weights");
    for (int i = 0; i < 2; i++) {
        const Parameter *own = fitted->layers[i].parameters; // bias, scale, mean, variance, weights
        const Parameter *folded = old->layers[i].parameters; // bias, weights
        size_t size = parameter_size(&folded[1]) / 8;
        for (size_t c = 0; c < 8; c++) {
            float factor = own[1].values[c] / sqrtf(own[3].values[c] + BATCH_NORM_EPSILON);
            CHECK(own[3].values[c] > 1e-5);
            CHECK_NEAR(own[0].values[c] - factor * own[2].values[c], folded[0].values[c], 1e-5);
            for (size_t j = c * size; j < (c + 1) * size; j++)
                CHECK_NEAR(factor * own[4].values[j], folded[1].values[j], 1e-5);
        }
    }
    network_free(old);
    network_free(fitted);
}

TEST(it_learns_from_an_onnx_file) {
    pretrain("max_batches=60\nbatch_norm_momentum=.2\n"); // the export folds the statistics in
    CHECK_STATUS(NN("export", "--model=old", "--onnx=old.onnx", "--layout=ultralytics"), 0);
    CHECK_STATUS(NN("train", "toy.data", "old.onnx", "--size=32", "--epochs=60",
                    "--set=net.learning_rate=.01", ON_ONE_THREAD),
                 0);
    CHECK(occurrences(read_text("run/model.cfg"), "batch_normalize=1") == 4);
    CHECK(evaluated("run") > 0.7);
}

TEST(its_cfg_runs_again_to_the_same_weights) {
    pretrain("");
    CHECK_STATUS(FINE_TUNE("--epochs=4"), 0);
    CHECK_STATUS(NN("train", "toy.data", "run/model.cfg", "run/model_initial.weights",
                    "--out=again", ON_ONE_THREAD),
                 0);
    CHECK_STATUS(RUN("cmp", "run/model_final.weights", "again/model_final.weights"), 0);
}

TEST(it_resumes_to_the_same_bytes) {
    pretrain("");
    CHECK_STATUS(FINE_TUNE("--epochs=5", "--out=unbroken"), 0);
    CHECK_STATUS(FINE_TUNE("--epochs=5", "--stop-at=8"), 0);
    CHECK_STATUS(NN("train", "toy.data", "--resume", "--stop-at=18", ON_ONE_THREAD), 0);
    CHECK_STATUS(FINE_TUNE("--epochs=5", "--resume"), 0);
    CHECK_STATUS(RUN("diff", "-r", "run", "unbroken"), 0);
}

TEST(two_ranks_agree_with_one) {
    pretrain("");
    CHECK_STATUS(
        FINE_TUNE("--epochs=2", "--set=net.eps=.01", "--set=net.subdivisions=2", "--out=one"), 0);
    CHECK_STATUS(FINE_TUNE("--epochs=2", "--set=net.eps=.01", "--device=cpu,cpu"), 0);
    Network *one = read_network("one/model.cfg", "one/model_final.weights");
    Network *two = read_network("run/model.cfg", "run/model_final.weights");
    CHECK_ALL_NEAR(two->parameter_values, one->parameter_values, network_parameter_size(one), 1e-4);
    network_free(one);
    network_free(two);
}

TEST(an_edited_cfg_outlives_a_resume_and_a_new_run) {
    pretrain("");
    CHECK_STATUS(FINE_TUNE("--epochs=1"), 0);
    write_text("run/model.cfg", text_of("# mine\n%s", read_text("run/model.cfg")));
    CHECK_STATUS(FINE_TUNE("--epochs=1", "--resume"), 0);
    CHECK_STATUS(FINE_TUNE("--epochs=1"), 0);
    CHECK_CONTAINS(read_text("run/earlier/model.1.cfg"), "# mine");
}

TEST(a_folder_never_serves_the_weights_of_an_earlier_run) {
    pretrain("");
    CHECK_STATUS(FINE_TUNE("--epochs=1"), 0);
    CHECK_CONTAINS(read_text("run/run.json"), "model_best.weights");
    CHECK_CONTAINS(CHECK_STATUS(FINE_TUNE("--epochs=1", "--stop-at=1"), 0).err, "stopped");
    CHECK_CONTAINS(read_text("run/run.json"), "model_last.weights");
    CHECK_STATUS(FINE_TUNE("--epochs=1", "--no-validation"), 0);
    CHECK_CONTAINS(read_text("run/run.json"), "model_final.weights");
}

TEST(a_folder_that_is_no_run_is_refused) {
    write_toy_data();
    CHECK_CONTAINS(CHECK_STATUS(NN("detect", "--model=images", "images/1.png"), 1).err,
                   "no run.json");
    write_text("images/run.json", "{\"version\":2}");
    CHECK_CONTAINS(CHECK_STATUS(NN("detect", "--model=images", "images/1.png"), 1).err,
                   "update nn");
}
