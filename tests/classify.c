// Classifiers: nn classify, labels, augmentation, nn train and nn eval.
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "classify/classifier.h"
#include "data/class_labels.h"
#include "image/decode.h"
#include "image/encode.h"
#include "model/network.h"
#include "model/weights.h"
#include "support/cases.h"
#include "support/fake_device.h"
#include "support/spawn.h"
#include "train/augmentation.h"

static double number_in(const char *json, const char *key, int skipped) {
    const char *quoted = text_of("\"%s\":", key);
    for (; skipped >= 0; skipped--) {
        CHECK_CONTAINS(json, quoted);
        json = strstr(json, quoted) + strlen(quoted);
    }
    return strtod(json, NULL);
}

static void check_tiny(const char *device, const char *precision, double tolerance) {
    static const struct {
        const char *picture, *names[3];
        double confidences[3];
    } darknet[] = {
        {"dog", {"dogsled", "malamute", "Afghan hound"}, {0.450668, 0.120055, 0.060672}},
        {"eagle", {"ruddy turnstone", "kite", "bald eagle"}, {0.279295, 0.269368, 0.168404}},
        {"horses", {"ram", "bighorn", "Arabian camel"}, {0.314531, 0.261848, 0.113346}}};
    for (int i = 0; i < COUNT_OF(darknet); i++) {
        const char *out =
            CHECK_STATUS(NN("classify", shared_path("models/tiny.cfg"),
                            shared_path("models/tiny.weights"),
                            shared_path(text_of("images/%s.png", darknet[i].picture)), "--top=3",
                            "--format=jsonl", "--device", device, "--precision", precision),
                         0)
                .out;
        for (int j = 0; j < 3; j++) {
            const char *name = text_of("\"name\":\"%s\"", darknet[i].names[j]);
            CHECK_CONTAINS(out, name);
            CHECK_NEAR(number_in(strstr(out, name), "confidence", 0), darknet[i].confidences[j],
                       tolerance);
        }
    }
}

TEST(tiny_gives_darknets_probabilities) {
    check_tiny("cpu", "fp32", 0.002);
}

TEST(a_wrong_input_row_moves_tinys_probabilities_past_those_tolerances) {
    Image image;
    MUST(image_load(shared_path("images/dog.png"), 3, &image, &failure));
    Blend rows = blend_at(112, 224, image.height); // what the middle row of the input is made from
    memset(image_at(&image, 0, rows.first), 0, (size_t)2 * 3 * image.width);
    MUST(image_save(&image, "dog.png", &failure));
    image_free(&image);
    Outcome outcome =
        NN("classify", shared_path("models/tiny.cfg"), shared_path("models/tiny.weights"),
           "dog.png", "--format=jsonl", "--device=cpu");
    const char *dogsled = strstr(CHECK_STATUS(outcome, 0).out, "\"dogsled\"");
    CHECK(!dogsled || fabs(number_in(dogsled, "confidence", 0) - 0.450668) > 0.01);
}

TEST(gpu_tiny_gives_darknets_probabilities) {
    test_gpu();
    check_tiny("gpu", "fp32", 0.002);
    check_tiny("gpu", "fp16", 0.01);
}

static const char *const colours[] = {"red", "green", "blue"};

static const char *write_colour(const char *path, int colour, int width) {
    Image image;
    MUST(image_create(&image, width, 10, 3, &failure) && make_folders_above(path, &failure));
    for (size_t i = 0; i < image_bytes(&image); i++)
        image.pixels[i] = (uint8_t)((int)(i % 3) == colour ? 200 + width : (int)i * 7 % 50);
    MUST(image_save(&image, path, &failure));
    image_free(&image);
    return path;
}

// Its classes are the mean red, green and blue, times `gain`.
static Network *colour_network(float gain) {
    Network *network = network_from_text(cfg_text(
        (Shape){3, 8, 8},
        text_of("[upsample]\nstride=1\nscale=%g\n[avgpool]\n[batchnorm]\n[softmax]\n", gain)));
    Parameter *parameters = network->layers[2].parameters;
    for (int i = 0; i < 4; i++)
        for (int c = 0; c < 3; c++)
            parameters[i].values[c] = (float)(i % 2); // bias, scale, mean, variance
    return network;
}

static void write_colour_model(void) {
    Network *network = colour_network(5);
    MUST(weights_save(network, network->layer_count, "test.weights", &failure));
    network_free(network);
    write_text("test.names", "red\ngreen\nblue\n");
}

#define CLASSIFY "classify", "test.cfg", "test.weights", "--device=cpu"

TEST(classify_answers_in_order_and_goes_on_after_a_bad_picture) {
    write_colour_model();
    write_text("bad.png", "not a picture");
    Outcome outcome =
        CHECK_STATUS(NN(CLASSIFY, write_colour("a.png", 2, 10), "bad.png",
                        write_colour("b.png", 1, 30), "--top=2", "--format=jsonl", "--batch=2"),
                     1);
    CHECK_CONTAINS(outcome.out,
                   "{\"file\":\"a.png\",\"classes\":[{\"class_id\":2,\"name\":\"blue\"");
    CHECK_CONTAINS(outcome.out, "}]}\n{\"file\":\"bad.png\",\"error\":");
    CHECK_CONTAINS(outcome.out, "}\n{\"file\":\"b.png\",\"classes\":[{\"class_id\":1,");
    CHECK(number_in(outcome.out, "confidence", 0) > 0.9 &&
          number_in(outcome.out, "confidence", 1) < 0.1);
    CHECK_CONTAINS(outcome.err, "1 of 3 failed");
}

TEST(classify_resumes_a_run_that_was_cut) {
    write_colour_model();
    const char *first = write_colour("a.png", 0, 10), *second = write_colour("b.png", 1, 10);
    const char *whole = CHECK_STATUS(NN(CLASSIFY, first, second, "--format=csv"), 0).out;
    write_text("out.csv", text_of("%.*s", (int)strlen(whole) - 5, whole));
    write_text(first, "it is not read again");
    CHECK_STATUS(NN(CLASSIFY, first, second, "--format=csv", "--out=out.csv", "--resume"), 0);
    assert_string_equal(read_text("out.csv"), whole);
}

TEST(classify_takes_piped_paths_and_keeps_layers) {
    write_colour_model();
    write_colour("a.png", 0, 10);
    const char *out = CHECK_STATUS(NN_WITH_INPUT("a.png\n", CLASSIFY, "-", "--top=99",
                                                 "--format=csv", "--keep=1", "--keep-dir=kept"),
                                   0)
                          .out;
    CHECK_CONTAINS(out, "file,class_id,name,confidence,frame,time\n\"a.png\",0,\"red\",0.9");
    CHECK(path_exists("kept/a.1.npy"));
    CHECK_CONTAINS(CHECK_STATUS(NN(CLASSIFY, "a.png", "--out=test.cfg"), 2).err, "is an input");
}

TEST(an_overflow_in_a_classifier_is_reported_with_its_cure) {
    Network *network = colour_network(1e5F);
    ProgramOptions options = {.compile.precision = PRECISION_FP16, .batch = 1};
    Classifier *classifier =
        classifier_create(network, &fake_device(1)->device, &options, false, &failure);
    MUST(classifier);
    MUST(classifier_run(classifier, &(Image){(uint8_t[]){255, 0, 0}, 1, 1, 3}, 1, &failure));
    CHECK(!classifier_scores(classifier, 0, &failure));
    CHECK_CONTAINS(failure.message, "--precision bf16");
    classifier_free(classifier);
    network_free(network);
}

TEST(a_class_comes_from_the_folder_or_else_from_the_whole_path) {
    static const struct {
        const char *path;
        int class_id;
        const char *fault;
    } cases[] = {
        {"set/12_dog.png", 2, NULL},
        {"cats_and_dogs/bobcat//1.png", 1, NULL},
        {"cat/cat_with_dog.png", 0, NULL},
        {"cat/dog_7.png", 0, "counts as \"cat\" by its folder, though its name says \"dog\""},
        {"set/bobcat_1.png", -1, "ambiguous: its path holds both \"cat\" and \"bobcat\""},
        {"set/1.png", -1, "has no class"}};
    Names labels = {(char *[]){"cat", "bobcat", "dog"}, 3};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i].path);
        Faults faults = {0};
        Dataset dataset = dataset_read_list(write_text("list.txt", cases[i].path), &faults);
        dataset_read_classes(&dataset, &labels, &faults);
        assert_int_equal(dataset.samples->truths.count ? sample_class(dataset.samples) : -1,
                         cases[i].class_id);
        assert_int_equal(faults.errors, cases[i].class_id < 0);
        assert_int_equal(faults.count, cases[i].fault != NULL);
        if (cases[i].fault)
            CHECK_CONTAINS(faults.items[0].message, cases[i].fault);
        faults_free(&faults);
        dataset_free(&dataset);
    }
}

static PicturePlan planned(NetSettings settings, uint64_t seed, float *targets) {
    Sample samples[3];
    Truth truths[] = {{.class_id = 0}, {.class_id = 1}, {.class_id = 2}};
    for (int i = 0; i < 3; i++)
        samples[i] = (Sample){.truths = {&truths[i], 1}, .width = 200, .height = 100};
    Planner planner = {&settings, .dataset = &(Dataset){"", samples, 3}, .input = {3, 20, 20}};
    PicturePlan plan;
    plan_classification(&planner, random_seeded(seed), &plan, targets, 3);
    return plan;
}

TEST(crops_are_squares_of_the_drawn_scale_inside_the_picture) {
    float targets[3], least = 1, most = 0;
    int flips = 0;
    for (uint64_t seed = 0; seed < 300; seed++) {
        Patch patch = planned((NetSettings){.flip = 1, .aspect = 1}, seed, targets).patches[0];
        CHECK_NEAR(2 * fabsf(patch.map[0][0]), patch.map[1][1], 1e-5);
        for (int axis = 0; axis < 2; axis++) {
            float start = patch.map[axis][2], end = start + patch.map[axis][axis];
            CHECK(fminf(start, end) > -1e-5 && fmaxf(start, end) < 1 + 1e-5);
        }
        least = fminf(least, patch.map[1][1]);
        most = fmaxf(most, patch.map[1][1]);
        flips += patch.map[0][0] < 0;
    }
    CHECK_NEAR(least, 0.5, 1e-5); // max_crop is twice the width
    CHECK_NEAR(most, 1, 1e-5);
    CHECK_NEAR(flips, 150, 30);
}

TEST(a_turned_crop_stays_square_and_within_its_angle) {
    float targets[3], widest = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        Patch patch = planned((NetSettings){.angle = 30, .aspect = 1}, seed, targets).patches[0];
        CHECK_NEAR(200 * patch.map[0][0], 100 * patch.map[1][1], 1e-3);
        CHECK_NEAR(200 * patch.map[0][1], -100 * patch.map[1][0], 1e-3);
        widest = fmaxf(widest, fabsf(atan2f(patch.map[1][0], 2 * patch.map[0][0])));
    }
    CHECK_NEAR(widest * 180 / M_PI, 29, 1);
}

TEST(targets_are_the_smoothed_shares_of_the_pixels) {
    const NetSettings mixings[] = {{.mixup = 1}, {.cutmix = 1}, {.mosaic = 1}};
    int mixed = 0;
    for (uint64_t seed = 0; seed < 120; seed++) {
        NetSettings settings = mixings[seed % 3];
        settings.label_smooth_eps = 0.1F;
        float targets[3], expected[3] = {0};
        PicturePlan plan = planned(settings, seed, targets);
        mixed += plan.patch_count > 1;
        for (int pixel = 0; pixel < 400; pixel++) {
            float hidden = 0;
            for (const Patch *patch = plan.patches + plan.patch_count; patch-- > plan.patches;) {
                int x = pixel % 20 - patch->area.left, y = pixel / 20 - patch->area.top;
                bool covers = x >= 0 && x < patch->area.width && y >= 0 && y < patch->area.height;
                float share = covers ? patch->opacity * (1 - hidden) : 0;
                hidden += share;
                for (int c = 0; c < 3; c++)
                    expected[c] += share * (c == patch->sample ? 0.9F : 0.05F) / 400;
            }
        }
        CHECK_ALL_NEAR(targets, expected, 3, 1e-4);
    }
    CHECK_NEAR(mixed, 60, 20);
}

static void check_training(const char *training_devices, const char *device) {
    for (int i = 0; i < 18; i++)
        write_colour(text_of("%s/%s/%d.png", i < 12 ? "train" : "valid", colours[i % 3], i), i % 3,
                     10 + i);
    write_text("set.data", "train=train\nvalid=valid\n");
    write_text("small.cfg", "[net]\nwidth=8\nheight=8\nchannels=3\nbatch=8\nmax_batches=60\n"
                            "learning_rate=.05\nangle=10\ncutmix=1\n"
                            "[conv]\nfilters=8\nbatch_normalize=0\nactivation=leaky\n"
                            "[local_response_norm]\n[maxpool]\nstride=4\n"
                            "[connected]\noutput=3\nactivation=linear\n[softmax]\n");
    CHECK_CONTAINS(
        CHECK_STATUS(NN("train", "set.data", "small.cfg", "--out=run", training_devices), 0).err,
        "top1 1.0000");
    assert_string_equal(read_text("run/classes.names"), "blue\ngreen\nred\n");
    const char *out = CHECK_STATUS(NN("eval", "set.data", "small.cfg", "run/small_final.weights",
                                      "--format=json", device),
                                   0)
                          .out;
    CHECK_CONTAINS(out, "{\"top1\":1,\"top5\":1,\"pictures\":6,");
    CHECK_CONTAINS(out, "\"class_id\":2,\"name\":\"red\"");
}

TEST(a_classifier_trains_from_a_folder_for_each_class) {
    check_training("--device=cpu", "--device=cpu");
}

TEST(a_classifier_trains_on_two_ranks) {
    check_training("--device=cpu,cpu", "--device=cpu");
}

TEST(gpu_classifier_trains_from_a_folder_for_each_class) {
    test_gpu();
    check_training("--device=gpu", "--device=gpu");
}

TEST(eval_counts_wrong_and_unreadable_pictures_by_darknets_labels) {
    write_colour_model();
    write_colour("1_n01.png", 0, 10);
    write_colour("2_n02.png", 0, 10);
    write_colour("3_n03.png", 2, 10);
    write_text("4_n03.png", "");
    write_text("list.txt", "1_n01.png\n2_n02.png\n4_n03.png\n3_n03.png\n");
    write_text("ids.txt", "n01\nn02\nn03\n");
    write_text("set.data", "classes=3\nvalid=list.txt\nlabels=ids.txt\nnames=test.names\ntop=2\n");
    Outcome outcome =
        CHECK_STATUS(NN("eval", "set.data", "test.cfg", "test.weights", "--device=cpu"), 1);
    CHECK_CONTAINS(outcome.out, "1  0.0000  1.0000  green\n");
    CHECK_CONTAINS(outcome.out, "4  0.5000  0.7500  (all)\n");
    CHECK_CONTAINS(outcome.err, "1 of 4 pictures failed, and count as wrong: 4_n03.png");
}

TEST(an_ambiguous_label_stops_training_before_it_starts) {
    write_colour_model();
    write_text("list.txt", text_of("%s\n%s\n", write_colour("red_1.png", 0, 10),
                                   write_colour("bored_blue.png", 2, 10)));
    write_text("set.data", "train=list.txt\nlabels=test.names\n");
    Outcome outcome = CHECK_STATUS(
        NN("train", "set.data", "test.cfg", "--out=run", "--device=cpu", "--set=net.max_batches=1"),
        1);
    CHECK_CONTAINS(outcome.err, "list.txt:2: the class of bored_blue.png is ambiguous");
    CHECK(!path_exists("run"));
}
