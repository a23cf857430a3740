// nn detect: the formats and files that it writes.
#include <string.h>

#include "base/path.h"
#include "image/decode.h"
#include "image/draw.h"
#include "image/unifont.h"
#include "output/results.h"
#include "support/records.h"

static const char *tree_of(const char *folder) {
    return RUN("sh", "-c",
               "cd \"$0\" && find . -type f -printf '%P\\n' | LC_ALL=C sort | tr '\\n' ' '", folder)
        .out;
}

// It lasts until the test ends.
static Image picture_at(const char *path) {
    Image loaded;
    MUST(image_load(path, 3, &loaded, &failure));
    Image image = loaded;
    image.pixels = memcpy(scratch(image_bytes(&loaded), 1), loaded.pixels, image_bytes(&loaded));
    image_free(&loaded);
    return image;
}

TEST(coco_yolo_and_csv_hold_the_same_box) {
    write_spot_model();
    write_spot_picture("000042.png", 6);
    write_spot_picture("b7.png", 6);
    const char *coco = NN(SPOT, "000042.png", "b7.png", "--format", "coco").out;
    CHECK_CONTAINS(coco, "[\n{\"file\":\"000042.png\",\"image_id\":42,\"category_id\":1,\"name\":"
                         "\"red\",\"bbox\":[32.00,16.00,16.00,16.00],\"score\":0.9");
    CHECK_CONTAINS(coco, "}\n,{\"file\":\"b7.png\",\"image_id\":\"b7\",");
    CHECK_CONTAINS(coco, "}\n]\n");
    assert_string_equal(NN(SPOT, "b7.png", "--format", "coco", "--thresh", "1").out, "[\n]\n");
    assert_string_equal(NN(SPOT, "b7.png", "--format", "yolo").out,
                        "0 0.625000 0.375000 0.250000 0.250000\n");
    const char *csv = NN(SPOT, "b7.png", "--format", "csv").out;
    CHECK_CONTAINS(
        csv,
        "file,class_id,name,confidence,left,top,width,height,frame,time\n\"b7.png\",0,\"red\",0.9");
    CHECK_CONTAINS(csv, ",32.00,16.00,16.00,16.00,,\n");
}

TEST(cocos_80_classes_get_its_own_numbers) {
    CHECK(coco_category(0, 80) == 1 && coco_category(11, 80) == 13 && coco_category(16, 80) == 18 &&
          coco_category(79, 80) == 90 && coco_category(11, 20) == 12);
}

TEST(backslashes_in_paths_and_any_script_survive_into_json) {
    write_spot_model();
    const char *path = write_spot_picture("\"犬\" \\ \t.png", 0), *name = "كلب \"a\\b\"";
    write_text("spot.names", text_of("%s\ngreen\n", name));
    Record record = parse_records(CHECK_STATUS(NN(SPOT_JSONL, path), 0).out).items[0];
    assert_string_equal(record.file, path);
    assert_string_equal(record.objects[0].name, name);
    CHECK_CONTAINS(NN(SPOT_JSONL, write_spot_picture("\xe9.png", 0)).out, "\"\\udce9.png\"");
}

TEST(a_name_never_becomes_a_formula_in_csv) {
    write_spot_model();
    write_text("spot.names", "=SUM(\"a\",1)\ngreen\n");
    CHECK_CONTAINS(NN(SPOT, write_spot_picture("@a.png", 0), "--format", "csv").out,
                   "\n\"'@a.png\",0,\"'=SUM(\"\"a\"\",1)\",");
}

TEST(classes_are_chosen_by_name_or_number) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    CHECK_CONTAINS(NN(SPOT, "a.png", "--classes", "green").out, "0 objects");
    CHECK_CONTAINS(NN(SPOT, "a.png", "--classes", "green, 0").out, "1 object");
    write_text("spot.names", "dont_show red\ngreen\n");
    CHECK_CONTAINS(NN(SPOT, "a.png").out, "0 objects");
}

TEST(a_folder_drawn_or_cropped_gives_one_output_for_each_input) {
    write_spot_model();
    write_text("spot.names", "../red\ngreen\n");
    const char *const paths[] = {"in/a/x.png", "in/b/x.jpg", "in/b/x.png", "in/y.jfif"};
    for (int i = 0; i < COUNT_OF(paths); i++)
        write_spot_picture(paths[i], 5 + i);
    for (int run = 0; run < 2; run++)
        CHECK_STATUS(NN(SPOT, "in", "--draw", "in/drawn", "--crops", "crops", "--format", "yolo",
                        "--out", "labels"),
                     0);
    assert_string_equal(tree_of("in/drawn"), "a/x.png b/x.jpg b/x.png y.jfif.jpg ");
    assert_string_equal(tree_of("labels"), "a/x.txt b/x.png.txt b/x.txt y.txt ");
    assert_string_equal(tree_of("crops"),
                        "a/x.0..._red.jpg b/x.0..._red.jpg b/x.png.0..._red.jpg y.0..._red.jpg ");
    Image crop = picture_at("crops/a/x.0..._red.jpg");
    CHECK(crop.width == 16 && crop.height == 16);
    CHECK(image_at(&crop, 0, 0)[0] > 240 && image_at(&crop, 0, 0)[1] < 16);
}

TEST(equal_names_in_different_folders_never_collide) {
    write_spot_model();
    write_spot_picture("p/a/x.png", 0);
    write_spot_picture("p/b/x.png", 1);
    write_spot_picture("p/b/y.png", 2);
    NN(SPOT, "p/a/x.png", "p/b/y.png", "--draw", "distinct");
    assert_string_equal(tree_of("distinct"), "x.png y.png ");
    NN(SPOT, "p/a/../a/x.png", "p/b", "--draw", "equal");
    assert_string_equal(tree_of("equal"), "a/x.png b/x.png b/y.png ");
    NN_WITH_INPUT("p/a/x.png\n./p/b/x.png\n", SPOT, "-", "--draw", "piped");
    assert_string_equal(tree_of("piped"), "p/a/x.png p/b/x.png ");
}

// Black text on the label's colour, above the box.
TEST(boxes_are_drawn_without_a_glyph_folder_or_a_display) {
    write_spot_model();
    CHECK_STATUS(
        RUN("env", "-i", nn_program(), SPOT, write_spot_picture("a.png", 8), "--draw", "out"), 0);
    Image drawn = picture_at("out/a.png");
    CHECK(image_at(&drawn, 0, 40)[1] == 255 && image_at(&drawn, 8, 40)[1] == 0);
    int ink = 0;
    for (int x = 0; x < 30; x++)
        for (int y = 20; y < 32; y++)
            ink += image_at(&drawn, x, y)[1] == 0;
    CHECK(ink > 30 && ink < 150);
}

// The ideograph for "one" is a single stroke across its cell.
TEST(labels_are_drawn_in_any_script) {
    if (!unifont_is_installed())
        skip_test("it needs the unifont package");
    Image image = {scratch((size_t)32 * 16, 3), 32, 16, 3};
    Area area = draw_text(&image, 0, 0, "一", 1, (Colour){255, 0, 0});
    int longest = 0;
    for (int y = 0; y < image.height; y++) {
        int ink = 0;
        for (int x = 0; x < image.width; x++)
            ink += image_at(&image, x, y)[0] == 255;
        longest = max_int(longest, ink);
    }
    CHECK(area.width == 16 && area.height == 16 && longest >= 13);
    CHECK(text_area("я\xff", 1).width == 16);
}

TEST(nothing_is_written_unless_asked) {
    write_spot_model();
    CHECK_STATUS(NN(SPOT, write_spot_picture("in/a.png", 0), "--format", "yolo"), 0);
    assert_string_equal(tree_of("in"), "a.png ");
    CHECK(!path_exists("predictions.jpg"));
}

TEST(an_input_or_a_persons_file_is_replaced_only_when_asked) {
    write_spot_model();
    write_spot_picture("in/a.png", 0);
    const char *mine = "1 0.5 0.5 0.2 0.2\n";
    CHECK_CONTAINS(CHECK_STATUS(NN(SPOT, "in", "--draw", "./in"), 1).err, "is an input");
    CHECK(picture_at("in/a.png").pixels[1] == 0);
    write_text("other/a.png", mine);
    CHECK_CONTAINS(CHECK_STATUS(NN(SPOT, "in", "--draw", "other"), 1).err, "--overwrite");
    write_text("in/a.txt", mine);
    CHECK_STATUS(NN(SPOT, "in", "--format", "yolo", "--out", "in"), 1);
    assert_string_equal(read_text("other/a.png"), mine);
    assert_string_equal(read_text("in/a.txt"), mine);
    write_text("list.txt", "in/a.png\n");
    const char *const inputs[] = {"./list.txt",   "in/a.png",   "spot.cfg",
                                  "spot.weights", "spot.names", "in/a.txt"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        CHECK_STATUS(NN(SPOT, "list.txt", "--out", inputs[i]), 2);
    CHECK_STATUS(
        NN(SPOT, "in", "--format", "yolo", "--out", "in", "--draw", "other", "--overwrite"), 0);
    CHECK(read_text("in/a.txt")[0] == '0' && picture_at("other/a.png").width == 64);
}

// At this size each picture has four objects, so that a cut can fall within one.
#define FOUR_SPOTS SPOT, "in", "--set", "net.width=64", "--set", "net.height=64"

TEST(a_run_that_is_cut_anywhere_resumes_to_the_same_file) {
    write_spot_model();
    for (int i = 0; i < 3; i++)
        write_spot_picture(text_of("in/\"%d\n\\.png", i), i);
    const char *const formats[] = {"jsonl", "csv", "coco"};
    for (int i = 0; i < COUNT_OF(formats); i++) {
        const char *whole = CHECK_STATUS(NN(FOUR_SPOTS, "--format", formats[i]), 0).out;
        for (int fifths = 0; fifths <= 5; fifths++) {
            set_case("%s, %d fifths", formats[i], fifths);
            write_text("out", text_of("%.*s", (int)strlen(whole) * fifths / 5, whole));
            CHECK_STATUS(NN(FOUR_SPOTS, "--format", formats[i], "--out", "out", "--resume"), 0);
            assert_string_equal(read_text("out"), whole);
        }
    }
    CHECK_CONTAINS(
        CHECK_STATUS(NN(FOUR_SPOTS, "--format", "csv", "--out", "out", "--resume"), 1).err,
        "out:1: ");
}

TEST(resuming_passes_over_what_is_done_and_remembers_failures) {
    write_spot_model();
    write_text("in/a.png", "damaged");
    write_spot_picture("in/b.png", 0);
    write_spot_picture("in/c.png", 0);
    CHECK_STATUS(NN(SPOT_JSONL, "in", "--out", "out", "--resume"), 1);
    write_spot_picture("in/d.png", 0);
    Outcome outcome = NN(SPOT_JSONL, "in", "--out", "out", "--resume", "--draw", "drawn");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "1 failed before");
    CHECK(parse_records(read_text("out")).count == 4);
    assert_string_equal(tree_of("drawn"), "b.png c.png d.png ");
    write_text("labels/a.txt", "");
    CHECK_STATUS(NN(SPOT, "in", "--format", "yolo", "--out", "labels", "--resume"), 0);
    assert_string_equal(tree_of("labels"), "a.txt b.txt c.txt d.txt ");
}

TEST(kept_layers_are_saved_by_channel_for_each_picture) {
    enum { HEADER = 128, CELLS = 16 };
    write_spot_model();
    for (int i = 0; i < 3; i++)
        write_spot_picture(text_of("in/%d.png", i), 5 * i);
    CHECK_STATUS(NN(SPOT, "in", "--keep", "0,1", "--keep-dir", "kept", "--batch", "2"), 0);
    assert_string_equal(tree_of("kept"), "0.0.npy 0.1.npy 1.0.npy 1.1.npy 2.0.npy 2.1.npy ");
    for (int i = 0; i < 3; i++) {
        const char *bytes = read_text(text_of("kept/%d.0.npy", i));
        assert_memory_equal(bytes, "\x93NUMPY\x01\x00\x76\x00", 10);
        CHECK_CONTAINS(bytes + 10, "'shape': (3, 4, 4)");
        float values[3 * CELLS], expected[3 * CELLS] = {0};
        memcpy(values, bytes + HEADER, sizeof values);
        expected[5 * i] = 1;
        CHECK_ALL_NEAR(values, expected, COUNT_OF(values), 0.05);
    }
}
