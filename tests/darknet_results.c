// Darknet's printed lines and result files, to the byte.
#include "output/submission.h"
#include "support/test.h"

static const Names names = {(char *[]){"cat", "dog", "a/\"b\""}, 3};

// The first and the last share a box, which sticks out at the top.
static const Detection objects[] = {
    {{0.5F, 0.25F, 0.25F, 0.75F}, 0.875F, 1, 7, 0, NULL},
    {{0.25F, 0.5F, 0.5F, 0.5F}, 0.5F, 2, 9, 0, NULL},
    {{0.5F, 0.25F, 0.25F, 0.75F}, 0.3125F, 0, 7, 0, NULL},
};
static const PictureObjects found = {"in\\out/042.x.jpg", 200, 80, objects, 3, &names};

#define CHECK_PRINTED(expected, print, ...)                                                        \
    do {                                                                                           \
        FILE *stream = fopen("printed", "w");                                                      \
        print(stream, __VA_ARGS__);                                                                \
        fclose(stream);                                                                            \
        assert_string_equal(read_text("printed"), expected);                                       \
    } while (0)

TEST(boxes_come_from_left_to_right_with_their_best_class_first) {
    CHECK_PRINTED("a/\"b\": 50%\t(left_x:    0   top_y:   20   width:  100   height:   40)\n"
                  "dog: 88%\t(left_x:   75   top_y:  -10   width:   50   height:   60)\n"
                  "cat: 31%\t(left_x:   75   top_y:  -10   width:   50   height:   60)\n",
                  darknet_print_objects, &found, true);
    CHECK_PRINTED("a/\"b\": 50%\ndog: 88%\ncat: 31%\n", darknet_print_objects, &found, false);
    CHECK_PRINTED("a/\"b\": 50% \ndog: 88% , cat: 31% \n", darknet_print_frame, &found, false);
    CHECK_PRINTED("2 0.2500 0.5000 0.5000 0.5000\n1 0.5000 0.2500 0.2500 0.7500\n",
                  darknet_print_labels, &found);
}

TEST(a_label_that_is_wider_than_its_picture_is_clipped) {
    PictureObjects wide = {
        "a.jpg", 8, 8, &(Detection){{0.25F, 0.5F, 1.25F, 0.5F}, 1, 0, 0, 0, NULL}, 1, &names};
    CHECK_PRINTED("0 0.4375 0.5000 0.8750 0.5000\n", darknet_print_labels, &wide);
}

TEST(json_is_darknets_but_escaped) {
    PictureObjects one = {found.path, 200, 80, objects + 1, 1, &names}, none = {.names = &names};
    CHECK_PRINTED(
        "{\n \"frame_id\":3, \n \"filename\":\"in\\\\out/042.x.jpg\", \n \"objects\": [ \n"
        "  {\"class_id\":2, \"name\":\"a/\\\"b\\\"\", \"relative_coordinates\":"
        "{\"center_x\":0.250000, \"center_y\":0.500000, \"width\":0.500000, "
        "\"height\":0.500000}, \"confidence\":0.500000}\n ] \n}",
        darknet_print_json, &one, 3);
    CHECK_PRINTED("{\n \"frame_id\":1, \n \"objects\": [ \n\n ] \n}", darknet_print_json, &none, 1);
}

static void submit(const char *kind, const char *stem, int count) {
    PictureObjects some = found;
    some.count = count;
    Submission *submission = submission_open(kind, "out", stem, &names, &failure);
    MUST(submission);
    MUST(submission_add(submission, &some, 5, &failure));
    MUST(submission_commit(submission, &failure));
    submission_free(submission);
}

TEST(voc_has_a_file_for_each_class_and_counts_pixels_from_1) {
    submit(NULL, NULL, 2);
    assert_string_equal(read_text("out/comp4_det_test_cat.txt"), "");
    assert_string_equal(read_text("out/comp4_det_test_dog.txt"),
                        "042 0.875000 76.000000 1.000000 126.000000 51.000000\n");
    CHECK_CONTAINS(read_text("out/comp4_det_test_a_\"b\".txt"), "042 0.500000 1.000000 21.0");
    Names twins = {(char *[]){"crane", "crane"}, 2};
    CHECK(!submission_open("voc", "out", NULL, &twins, &failure));
    CHECK_CONTAINS(failure.message, "two classes would share");
}

TEST(the_other_benchmarks_get_their_own_records) {
    submit("coco", "mine", 2);
    assert_string_equal(read_text("out/mine.json"),
                        "[\n{\"image_id\":42, \"category_id\":2, \"bbox\":[75.000000, 0.000000, "
                        "50.000000, 50.000000], \"score\":0.875000},\n"
                        "{\"image_id\":42, \"category_id\":3, \"bbox\":[0.000000, 20.000000, "
                        "100.000000, 40.000000], \"score\":0.500000}\n]\n");
    submit("imagenet", NULL, 1);
    assert_string_equal(read_text("out/imagenet-detection.txt"),
                        "5 2 0.875000 75.000000 0.000000 125.000000 50.000000\n");
    submit("kitti", NULL, 1);
    assert_string_equal(read_text("out/kitti_results/data/042.txt"),
                        "dog -1 -1 -10 75.000000 0.000000 125.000000 50.000000 -1 -1 -1 -1000 "
                        "-1000 -1000 -10 0.875000\n");
    submit("bdd", NULL, 1);
    assert_string_equal(read_text("out/bdd_results.json"),
                        "[\n\t{\n\t\t\"name\":\"in\\\\out/042.x.jpg\",\n\t\t\"category\":\"dog\",\n"
                        "\t\t\"bbox\":[75.000000, 0.000000, 125.000000, 50.000000],\n"
                        "\t\t\"score\":0.875000\n\t}\n]\n");
    assert_string_equal(messages(), "");
}
