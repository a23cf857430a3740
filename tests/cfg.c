// Reading cfg files: Darknet's quirks, files as people save them, faults and limits.
#include <iconv.h>
#include <string.h>

#include "base/file.h"
#include "model/network.h"
#include "ops/convolutional.h"
#include "support/networks.h"
#include "support/stock.h"
#include "support/test.h"

// It takes lines 1 to 4.
#define NET "[net]\nwidth=64\nheight=64\nchannels=3\n"
#define HEAD "[conv]\nfilters=6\n[yolo]\nclasses=1\nanchors=1,2\n"

static Network *load(const char *cfg) {
    set_case("%.1000s", cfg);
    return network_load(write_text("a.cfg", cfg), NULL, 0, &failure);
}

static const char *fault_of(const char *cfg) {
    CHECK(!load(cfg));
    return failure.message;
}

static const char *warnings_of(const char *cfg, int expected_channels) {
    size_t before = strlen(messages());
    Network *network = load(cfg);
    MUST(network);
    assert_int_equal(network_shape(network, network->layer_count - 1).channels, expected_channels);
    network_free(network);
    return messages() + before;
}

TEST(blanks_comments_and_aliases_mean_what_they_do_in_darknet) {
    assert_string_equal(warnings_of("# title\n; more\n [ network ] \nwidth = 6 4\nheight=64.0\n"
                                    "channels\t=3\n\n[conv] # first\nfilters=+4\nfilters=+4\n"
                                    "activation=leaky # slope 0.1\n[max]\n"
                                    "[route]\nlayers = -1, 0, ###S4\n",
                                    8),
                        "");
}

TEST(what_darknet_passes_over_in_silence_gets_a_warning) {
    static const char *const cases[][2] = {
        {"filters=4\nfilters=5\n", "a.cfg:7: duplicate filters=5 is ignored; as in Darknet, "
                                   "filters=4 on line 6 counts"},
        {"filters=4e3\n", "a.cfg:6: \"4e3\" is not a whole number; as in Darknet, filters takes "
                          "it as 4"},
        {"filters=4 (was 255)\n", "a.cfg:6: \"4(was255)\" is not a whole number"},
        {"filters=\nfilters=4\n", "a.cfg:6: \"filters=\" sets nothing"},
        {"filters=4\nsize 3\n", "a.cfg:7: \"size3\" sets nothing"},
        {"filters=4\n=3\n", "a.cfg:7: \"=3\" sets nothing"},
        {"filters=4\nbatch_normalise=1\n", "a.cfg:7: unknown key \"batch_normalise\" in [conv] is "
                                           "ignored; did you mean batch_normalize?"},
        {"filters=4\nz=1\n", "unknown key \"z\" in [conv] is ignored\n"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        CHECK_CONTAINS(warnings_of(text_of(NET "[conv]\n%s", cases[i][0]), 4), cases[i][1]);
}

TEST(a_fault_gets_its_line_and_its_fix) {
    static const char *const cases[][2] = {
        {"", "a.cfg:1: the file has no sections"},
        {"width=1\n", "a.cfg:1: width is set before any section"},
        {"<!DOCTYPE html>\n", "a.cfg:1: a cfg starts with [net]; check the path"},
        {"[conv]\n", "a.cfg:1: a cfg starts with [net], not [conv]"},
        {NET, "a.cfg:1: no layer follows [net]"},
        {"[net]\nwidth=8\nheight=8\n[conv]\n", "a.cfg:1: [net] needs channels"},
        {NET "subdivisions=0\n[conv]\n", "a.cfg:5: subdivisions must be at least 1, not 0"},
        {NET "[conv]\n[net]\n", "a.cfg:6: a cfg has one [net]"},
        {NET "[conv\n", "a.cfg:5: \"[conv\" must be a name in brackets"},
        {NET "[convolution]\n", "a.cfg:5: unknown section [convolution]; did you mean "
                                "[convolutional]?"},
        {NET "[conv]\nactivation=Leaky\n", "a.cfg:6: unknown activation \"Leaky\"; did you mean "
                                           "leaky?"},
        {NET "[conv]\nstride=0\n", "a.cfg:6: stride must be at least 1, not 0"},
        {NET "[conv]\nfilters=(classes+5)*3\n", "a.cfg:6: filters needs a number"},
        {NET "[conv]\nfilters=1,024\n", "a.cfg:6: filters=1,024 has a comma"},
        {NET "[conv]\nfilters=99999999999999999999\n", "a.cfg:6: filters must be at most"},
        {NET "[conv]\ngroups=2\n", "a.cfg:6: groups=2 must divide both the 3 input channels"},
        {NET "[conv]\ndevice=cuda\n", "a.cfg:6: unknown device \"cuda\""},
        {NET "[conv]\nstream=16\n", "a.cfg:6: stream must be at most 15"},
        {NET "[conv]\n[route]\n", "a.cfg:6: [route] needs its sources"},
        {NET "[conv]\n[route]\nlayers=-2\n", "a.cfg:7: layers=-2 names no earlier layer"},
        {NET "[conv]\n[shortcut]\nfrom=1\n", "a.cfg:7: from=1 names no earlier layer"},
        {NET "[conv]\n[route]\nlayers=0\ngroup_id=1\n", "a.cfg:8: with groups=1, group_id must"},
        {NET "[conv]\nfilters=255\n[yolo]\nclasses=7\nnum=3\nanchors=1,1,2,2,3,3\n",
         "a.cfg:6: filters must be 36 for 7 classes, not 255"},
        {NET HEAD "scale_x_y=1,05\n", "a.cfg:10: scale_x_y=1,05 has a comma"},
        {NET HEAD "scale_x_y=nan\n", "a.cfg:10: scale_x_y needs a number"},
        {NET HEAD "mask=1\n", "a.cfg:10: mask names anchor 1, and num=1 has only 0 to 0"},
        {NET HEAD "num=2\nmask=1\n", "a.cfg:9: anchors has 2 numbers, and num=2 needs 4"},
        {NET HEAD "[conv]\nfilters=7\n[yolo]\nclasses=2\nanchors=1,2\n",
         "a.cfg:13: this head has 2 classes and the one on line 7 has 1"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        CHECK_CONTAINS(fault_of(cases[i][0]), cases[i][1]);
}

#define PYRAMID "[max]\nstride=16\n[max]\nstride=2\n[upsample]\n[route]\nlayers=0,2\n"

TEST(a_size_that_does_not_fit_gets_the_nearest_that_do) {
    const char *fault = fault_of("[net]\nwidth=400\nheight=416\nchannels=3\n" PYRAMID);
    CHECK_CONTAINS(fault, "a.cfg:11: layer 0 is 25x26 and layer 2 is 26x26");
    CHECK_CONTAINS(fault, "a.cfg:2: width=400 does not fit this network; the nearest valid width "
                          "is 384 or 416");
    CHECK(!strstr(fault, "height"));
}

TEST(a_failed_resize_leaves_the_old_size) {
    Network *network = load(NET PYRAMID);
    MUST(network && network_resize(network, 96, 32, &failure));
    CHECK(!network_resize(network, 48, 32, &failure));
    CHECK(same_shape(network->layers[3].shape, (Shape){6, 2, 6}));
    network_free(network);
}

TEST(a_fault_that_only_training_meets_stops_only_training) {
    static const char *const cases[][2] = {
        {NET "policy=cosine\n" HEAD, "a.cfg:5: unknown policy \"cosine\""},
        {NET "learning_rate=0,001\n" HEAD, "a.cfg:5: learning_rate=0,001 has a comma"},
        {NET "steps=4800,TODO\n" HEAD, "a.cfg:5: steps needs a number, not \"TODO\""},
        {NET HEAD "iou_loss=siou\n", "a.cfg:10: unknown iou_loss \"siou\""},
        {NET HEAD "stopbackward=-1\n", "a.cfg:10: stopbackward must be at least 0"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Network *network = load(cases[i][0]);
        MUST(network);
        CHECK_CONTAINS(messages(), cases[i][1]);
        CHECK(network->settings.policy == POLICY_CONSTANT && network->settings.steps.count == 0);
        CHECK(!network_check_training_keys(network, &failure));
        CHECK_CONTAINS(failure.message, cases[i][1]);
        network_free(network);
    }
}

TEST(a_key_that_nn_trains_without_is_named_only_in_training) {
    Network *network = load(NET "adversarial_lr=.05\nattention=0\n[conv]\nsway=1\nangle=15\n");
    MUST(network);
    assert_string_equal(messages(), "");
    MUST(network_check_training_keys(network, &failure));
    assert_string_equal(
        messages(),
        "a.cfg:5: nn trains without adversarial_lr; the result may differ from Darknet's\n"
        "a.cfg:8: nn trains without sway; the result may differ from Darknet's\n");
    network_free(network);
}

TEST(num_may_exceed_the_anchors_if_the_mask_does_not) {
    assert_string_equal(warnings_of(NET HEAD "num=9\nmask=0\n", 6),
                        "a.cfg:10: num=9, but anchors has 1 pairs; nn takes num=1\n");
}

TEST(set_overrides_by_net_index_and_type) {
    const char *sets[] = {"net.width=32", "convolutional.filters=5", "1.filters=7"};
    const char *path = write_text("a.cfg", NET "[conv]\nfilters=2\n[conv]\n[convolutional]\n");
    Network *network = network_load(path, sets, COUNT_OF(sets), &failure);
    MUST(network);
    for (int i = 0; i < 3; i++)
        CHECK(same_shape(network->layers[i].shape, (Shape){i == 1 ? 7 : 5, 64, 32}));
    network_free(network);
    const char *wrong[] = {"width=32", "net.width", "net.=1", "3.filters=1", "yolo.classes=1"};
    for (int i = 0; i < COUNT_OF(wrong); i++)
        CHECK(!network_load(path, &wrong[i], 1, &failure) && failure.kind == ERROR_USAGE);
    CHECK(!network_load(path, (const char *[]){"0.size=0"}, 1, &failure));
    CHECK_CONTAINS(failure.message, "a.cfg:5 (with --set): size must be at least 1");
}

static void check_saved_as(const char *encoding, const char *start, const char *newline,
                           const char *end) {
    set_case("%s, starting \"%s\"", encoding, start);
    char *text =
        text_of("%1$s[net]%2$swidth=\u00a064%2$sheight=64 %2$schannels=3%2$s# caf\u00e9%2$s"
                "[conv]%2$sactivation=mish%3$s",
                start, newline, end);
    size_t size = strlen(text), room = 4 * size;
    char *bytes = scratch(room, 1), *to = bytes;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    CHECK(iconv(converter, &text, &size, &to, &room) == 0);
    iconv_close(converter);
    MUST(file_write("a.cfg", bytes, (size_t)(to - bytes), &failure));
    Network *network = network_load("a.cfg", NULL, 0, &failure);
    MUST(network);
    const ConvolutionalSettings *settings = network->layers[0].settings;
    CHECK(network->input.width == 64 && settings->activation == ACTIVATION_MISH);
    assert_int_equal(network->layers[0].section->line, 6);
    assert_string_equal(messages(), "");
    network_free(network);
}

TEST(any_systems_line_ends_and_byte_order_marks_read_alike) {
    check_saved_as("UTF-8", "", "\n", "");
    check_saved_as("UTF-8", "\ufeff", "\r\n", "\r\n\x1a");
    check_saved_as("UTF-8", "", "\r", "\r");
    check_saved_as("UTF-8", "", "\r\r\n", "");
    check_saved_as("UTF-16LE", "\ufeff", "\r\n", "\r\n");
    check_saved_as("UTF-16BE", "\ufeff", "\n", "");
}

TEST(a_file_that_is_no_text_is_named_as_such) {
    MUST(file_write("a.weights", "\0\0\0\0\2\0\0\0", 8, &failure));
    CHECK(!cfg_read("a.weights", &failure));
    CHECK_CONTAINS(failure.message, "a.weights:1: this is not UTF-8 text");
    CHECK(!cfg_read(".", &failure));
    CHECK_CONTAINS(failure.message, "Is a directory");
    CHECK(!cfg_read("/dev/zero", &failure));
    CHECK_CONTAINS(failure.message, "/dev/zero:1: this is not UTF-8 text");
}

TEST(stock_cfgs_warn_of_nothing_but_their_duplicates) {
    for (const char **path = stock_cfgs(true); *path; path++)
        network_free(network_load(*path, NULL, 0, &failure));
    char *rest = text_of("%s", messages());
    for (const char *line; *(line = strsep(&rest, "\n"));) {
        CHECK_CONTAINS(line, ": duplicate ");
        CHECK(strstr(line, "openimages") || strstr(line, "efficientnet"));
    }
}
