// .data, list and label files, as people save them.
#include "data/data_file.h"
#include "data/dataset.h"
#include "input/list.h"

#include "base/file.h"
#include "support/test.h"

static void check_two_labels(const char *path) {
    static const Truth expected[] = {{{0.5F, 0.25F, 0.125F, 1}, 1},
                                     {{0.75F, 0.5F, 0.5F, 0.25F}, 0}};
    Faults faults = {0};
    Truths truths = labels_read(path, 2, &faults);
    if (faults.count > 0)
        FAIL_TEST("%s", faults.items[0].message);
    CHECK(truths.count == 2);
    assert_memory_equal(truths.items, expected, sizeof expected);
    free(truths.items);
}

TEST(labels_are_read_however_they_were_saved) {
    static const char *const forms[] = {
        "1 0.5 0.25 0.125 1\n0 0.75 0.5 0.5 0.25\n",
        "\ufeff1 0.5 0.25 0.125 1\r\n\r\n0 0.75 0.5 0.5 0.25",
        "1 0.5 0.25 0.125 1\r0 0.75 0.5 0.5 0.25\r",
        "  1\t.5\t.25\t.125\t1.  \n0\xc2\xa0 0.75  0.5 0.5 0.25 # a cat\n",
        "1 0,5 0,25 0,125 1\n0 0,75 0,5 0,5 0,25\n",
        "1;0,5;0,25;0,125;1\n0;0,75;0,5;0,5;0,25;;\n;;;;\n",
        "class,x,y,w,h\n1,0.5,0.25,0.125,1\n0, 0.75, 0.5, 0.5, 0.25\n",
        "1,\"0,5\",\"0,25\",\"0,125\",1\n\"0\",\"0.75\",\"0.5\",\"0.5\",\"0.25\"\n",
        "1.000000e+00 5.0e-01 2.5E-01 1.25e-01 1e0\n0.0 0.75 0.5 0.5 0.25\n",
        "1 0.5 0.25 0.125 1 0 0.75 0.5 0.5 0.25\n",
    };
    for (int i = 0; i < COUNT_OF(forms); i++) {
        set_case("%s", forms[i]);
        check_two_labels(write_text("a.txt", forms[i]));
    }
    char utf16[128] = "\xff\xfe";
    for (size_t i = 0; forms[0][i]; i++)
        utf16[2 + 2 * i] = forms[0][i];
    MUST(file_write("a.txt", utf16, 2 + 2 * strlen(forms[0]), &failure));
    check_two_labels("a.txt");
}

TEST(a_bad_label_gets_its_line_and_its_fix) {
    static const char *const cases[][2] = {
        {"0 120 80 30 40", "looks like pixels"},
        {"0 0.5 1.5 0.1 0.1", "y is 1.5, outside 0 to 1"},
        {"0 -0.3 0.5 0.1 0.1", "x is -0.3, outside 0 to 1"},
        {"0 0.5 0.5 -0.1 0.1", "give the box a size"},
        {"2 0.5 0.5 0.1 0.1", "numbered 0 to 1"},
        {"0.5 0.5 0.5 0.1 0.1", "whole number"},
        {"cat 0.5 0.5 0.1 0.1", "starts with the class's number"},
        {"0 nan 0.5 0.1 0.1", "not a number"},
        {"0 0.5 0.5 0.1", "has 4 numbers"},
        {"0 0.5 0.5 0.1 0.1 0.98", "remove the confidence"},
        {"0 0.1 0.1 0.2 0.1 0.2 0.2 0.1 0.2 0.9", "a polygon's x y pairs"},
        {"0,0,5,0,5,0,1,0,1", "commas both as decimals"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Faults faults = {0};
        const char *text = text_of("1 0.5 0.5 0.2 0.2\n%s\n", cases[i][0]);
        Truths truths = labels_read(write_text("a.txt", text), 2, &faults);
        set_case("%s", cases[i][0]);
        CHECK(truths.count == 1 && faults.errors == 1 && faults.items[0].line == 2);
        CHECK_CONTAINS(faults.items[0].message, cases[i][1]);
        free(truths.items);
        faults_free(&faults);
    }
}

TEST(a_polygon_on_the_edge_is_not_three_boxes) {
    Faults faults = {0};
    const char *line = "0 0.4 0.5 0.2 0.6 0 0.4 0.05 0.15 0.2 0 0.45 0.1 0.5 0.3";
    Truths truths = labels_read(write_text("a.txt", line), 1, &faults);
    CHECK(truths.count == 1 && faults.warnings == 1 && faults.errors == 0);
    CHECK_NEAR(truths.items[0].box.width, 0.5, 1e-6);
    CHECK_NEAR(truths.items[0].box.height, 0.6, 1e-6);
    free(truths.items);
    faults_free(&faults);
}

TEST(labels_lie_beside_their_pictures_or_in_a_sibling_folder) {
    static const char *const layouts[][2] = {
        {"a/my images/images_1.JPG", "a/my images/images_1.txt"},
        {"b/images/x.y.png", "b/images/x.y.txt"},
        {"images/c/images/train/x.jpg", "images/c/labels/train/x.txt"},
        {"d/JPEGImages/x.jpg", "d/labels/x.txt"},
        {"e/images/val2017/x.jpg", "e/labels/val2017/x.txt"},
    };
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        set_case("%s", layouts[i][0]);
        write_text(layouts[i][0], "");
        write_text(layouts[i][1], "0 0.5 0.5 0.2 0.2\n");
        Faults faults = {0};
        Dataset dataset = dataset_read_list(write_text("list.txt", layouts[i][0]), &faults);
        dataset_read_boxes(&dataset, 1, &faults);
        CHECK(faults.count == 0 && dataset.samples[0].truths.count == 1);
        dataset_free(&dataset);
    }
}

TEST(lists_are_read_however_they_were_saved) {
    const char *picture = write_text("set/мои фото/a, b.jpg", "");
    static const char *const forms[] = {
        "set/мои фото/a, b.jpg\n",
        "\ufeffset/мои фото/a, b.jpg \r\n\r\n",
        "# pictures\nset\\мои фото\\a, b.jpg",
        "\"set/мои фото/a, b.jpg\",,\n,,\n",
        "мои фото/a, b.jpg\n",
    };
    for (int i = 0; i < COUNT_OF(forms); i++) {
        set_case("%s", forms[i]);
        List list;
        MUST(list_read(&list, write_text("set/list.txt", forms[i]), &failure));
        CHECK(list.count == 1);
        assert_string_equal(list.entries[0].path, picture);
        list_free(&list);
    }
}

TEST(data_files_are_read_however_they_were_saved) {
    const char *list = write_text("set/my lists/train#1.txt", "");
    static const char *const forms[] = {
        "classes=3\ntrain=set/my lists/train#1.txt\n",
        "\ufeffclasses = 3 \r\n\r\n; lists\r\n  train\t=  set\\my lists\\train#1.txt",
        "classes= 3 # cells\ntrain = \"set/my lists/train#1.txt\" # new\nvalid=\n",
        "classes=3\ntrain=my lists/train#1.txt\n",
    };
    for (int i = 0; i < COUNT_OF(forms); i++) {
        set_case("%s", forms[i]);
        DataFile *data = data_file_read(write_text("set/a.data", forms[i]), &failure);
        MUST(data);
        CHECK(data->classes == 3 && !data->valid);
        assert_string_equal(data->train, list);
        data_file_free(data);
    }
    assert_string_equal(messages(), "");
}

TEST(a_cfg_in_place_of_the_data_file_is_named) {
    CHECK(!data_file_read(write_text("a.cfg", "[net]\nwidth=32\n"), &failure));
    CHECK_CONTAINS(failure.message, "a.cfg:1: ");
    CHECK_CONTAINS(failure.message, "order of the arguments");
}
