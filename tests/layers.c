// Each layer against a case worked by hand.
#include "model/network.h"
#include "support/cases.h"

TEST(connected_reads_its_input_by_channel_then_row) {
    // Bias, then a row of weights for each output.
    check_case((Case){{2, 1, 2},
                      "[connected]\noutput=2\nactivation=linear",
                      .weights = VALUES(0.5F, -1, 1, 10, 100, 1000, 1, 0, 0, -1),
                      .input = VALUES(1, 2, 3, 4),
                      .output = VALUES(4321.5F, -4)});
}

TEST(connected_stores_its_batch_norm_after_its_weights) {
    // Bias 1, weights (1, 2), scale 3, mean 4, variance 4: 3 * (8 - 4) / 2 + 1.
    check_case((Case){{2, 1, 1},
                      "[conn]\nbatch_normalize=1\nactivation=relu",
                      .weights = VALUES(1, 1, 2, 3, 4, 4),
                      .input = VALUES(2, 3),
                      .output = VALUES(7)});
}

TEST(softmax_groups_are_parts_of_the_flat_array) {
    // The first group is channel 0 and half of channel 1.
    float two = 2 * logf(2), five = 2 * logf(5);
    check_case((Case){{3, 1, 2},
                      "[softmax]\ngroups=2\ntemperature=2",
                      .input = VALUES(0, two, five, 500, 500, -500),
                      .output = VALUES(0.125F, 0.25F, 0.625F, 0.5F, 0.5F, 0)});
}

TEST(cost_empty_and_dropout_pass_their_input_on) {
    check_case(
        (Case){{2, 1, 1},
               "[activation]\nactivation=leaky\n[empty]\n[silence]\n[dropout]\n[cost]\nscale=3",
               .input = VALUES(-10, 2),
               .output = VALUES(-1, 2)});
}

TEST(crop_takes_the_centre_and_maps_it_to_plus_and_minus_one) {
    Values input = counting(15);
    check_case((Case){{1, 3, 5},
                      "[crop]\ncrop_width=2\ncrop_height=1\nflip=1",
                      .input = input,
                      .output = VALUES(11, 13)});
    check_case((Case){{1, 3, 5},
                      "[crop]\ncrop_width=2\ncrop_height=2\nnoadjust=1",
                      .input = input,
                      .output = VALUES(1, 2, 6, 7)});
}

TEST(batchnorm_has_bias_scale_mean_and_variance) {
    check_case((Case){{2, 1, 2},
                      "[batchnorm]",
                      .weights = VALUES(1, -1, 2, 3, 1, 0, 4, 9),
                      .input = VALUES(1, 5, 3, 6),
                      .output = VALUES(1, 5, 2, 5)});
}

TEST(local_avgpool_leaves_out_cells_beyond_the_edge) {
    check_case((Case){{1, 3, 3},
                      "[local_avgpool]\nsize=2\nstride=2",
                      .input = counting(9),
                      .output = VALUES(2, 3.5F, 6.5F, 8)});
    check_case((Case){
        {1, 1, 3}, "[local_avg]\nsize=3", .input = VALUES(3, 6, 12), .output = VALUES(4.5F, 7, 9)});
}

TEST(maxpool_depth_takes_every_nth_channel) {
    check_case((Case){{5, 1, 1},
                      "[maxpool]\nmaxpool_depth=1\nout_channels=2",
                      .input = VALUES(1, -2, 3, -4, 5),
                      .output = VALUES(5, -2)});
}

TEST(reorg3d_is_space_to_depth_and_reorg_reverses_it) {
    Values deep = VALUES(0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15);
    check_case((Case){{2, 2, 4}, "[reorg3d]\nstride=2", .input = counting(16), .output = deep});
    check_case(
        (Case){{8, 1, 2}, "[reorg]\nstride=2\nreverse=1", .input = deep, .output = counting(16)});
}

TEST(reorg_scrambles_as_yolov2_does_and_reorg3d_reverses_it) {
    Values scrambled = VALUES(0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15);
    check_case((Case){{4, 2, 2}, "[reorg]\nstride=2", .input = counting(16), .output = scrambled});
    check_case((Case){
        {16, 1, 1}, "[reorg3d]\nstride=2\nreverse=1", .input = scrambled, .output = counting(16)});
}

TEST(implicit_gives_its_weights) {
    check_case((Case){{1, 1, 1},
                      "[implicit]\nfilters=2\natoms=3",
                      .weights = counting(6),
                      .input = VALUES(9),
                      .output = counting(6)});
}

TEST(local_response_norm_divides_alpha_by_the_size) {
    check_case((Case){{4, 1, 1},
                      "[local_response_norm]\nsize=3\nalpha=3\nbeta=1\nk=2",
                      .input = VALUES(1, 2, 3, 4),
                      .output = VALUES(1.F / 7, 2.F / 16, 3.F / 31, 4.F / 27)});
    // An even window reaches further up than down.
    check_case((Case){{3, 1, 1},
                      "[local_response_norm]\nsize=2\nalpha=2\nbeta=.5\nk=11",
                      .input = VALUES(3, 4, 5),
                      .output = VALUES(0.5F, 4 / sqrtf(52), 5.F / 6)});
}

TEST(normalization_subtracts_one_fixed_channel) {
    // The sums are 5, 14, 29 and 25, each less the square of channel 1.
    check_case((Case){{4, 1, 1},
                      "[lrn]\nsize=3\nalpha=1\nbeta=1",
                      .input = VALUES(1, 2, 3, 4),
                      .output = VALUES(1.F / 2, 2.F / 11, 3.F / 26, 4.F / 22)});
}

// Layer 0 is the input, and layer 1 ten times it.
#define TWO_TERMS "[empty]\n[upsample]\nstride=1\nscale=10\n"

TEST(a_shortcut_adds_several_inputs) {
    check_case((Case){{2, 1, 1},
                      TWO_TERMS "[shortcut]\nfrom=0,0,1",
                      .input = VALUES(1, 2),
                      .output = VALUES(22, 44)});
}

TEST(a_shortcut_weighs_the_previous_layer_first) {
    check_case((Case){{2, 1, 1},
                      TWO_TERMS "[shortcut]\nfrom=0\nweights_type=per_channel",
                      .weights = VALUES(1, 2, 3, 4),
                      .input = VALUES(1, 2),
                      .output = VALUES(13, 48)});
    check_case((Case){{1, 1, 1},
                      TWO_TERMS "[shortcut]\nfrom=0\nweights_type=per_feature\n"
                                "weights_normalization=relu",
                      .weights = VALUES(-5, 3),
                      .input = VALUES(1),
                      .output = VALUES(3.01F / 3.0011F)});
    check_case((Case){{1, 1, 1},
                      TWO_TERMS "[shortcut]\nfrom=0\nweights_type=per_layer\n"
                                "weights_normalization=softmax",
                      .weights = VALUES(1, 1 + logf(4)),
                      .input = VALUES(1),
                      .output = VALUES(3.5F / 1.2501F)});
}

TEST(a_shortcut_adds_the_channels_that_both_have) {
    check_case((Case){{2, 1, 1},
                      "[empty]\n[route]\nlayers=0,0\n[shortcut]\nfrom=0",
                      .input = VALUES(1, 2),
                      .output = VALUES(2, 4, 1, 2)});
}

TEST(a_shortcut_samples_a_larger_source_and_spreads_a_smaller_one) {
    check_case((Case){{1, 2, 4},
                      "[empty]\n[maxpool]\nstride=2\n[shortcut]\nfrom=0",
                      .input = counting(8),
                      .output = VALUES(5, 9)});
    check_case((Case){{1, 1, 2},
                      "[empty]\n[upsample]\n[shortcut]\nfrom=0",
                      .input = VALUES(1, 2),
                      .output = VALUES(2, 1, 4, 2, 1, 1, 2, 2)});
}

TEST(share_index_uses_the_weights_of_another_layer) {
    check_case(
        (Case){{1, 1, 3},
               "[conv]\nactivation=linear\n[conv]\nshare_index=0\nstride=2\nactivation=linear",
               .weights = VALUES(1, 3),
               .input = VALUES(1, 0, 2),
               .output = VALUES(13, 22)});
}

TEST(antialiasing_blurs_at_the_stride) {
    check_case((Case){{1, 1, 3},
                      "[conv]\nstride=2\nantialiasing=1\nactivation=linear",
                      .weights = VALUES(0, 1),
                      .input = VALUES(8, 16, 32),
                      .output = VALUES(4, 10)});
    check_case((Case){{1, 2, 2},
                      "[maxpool]\nsize=1\nstride=2\nantialiasing=2",
                      .input = VALUES(1, 2, 3, 6),
                      .output = VALUES(3)});
}

TEST(region_gives_probabilities_and_leaves_sizes) {
    check_case((Case){{7, 1, 1},
                      "[region]\nclasses=2\nanchors=1,1\nsoftmax=1",
                      .input = VALUES(0, logf(3), 2, 3, 0, 1, 1 + logf(4)),
                      .output = VALUES(0.5F, 0.75F, 2, 3, 0.5F, 0.2F, 0.8F)});
}

TEST(gaussian_yolo_gives_probabilities_and_leaves_sizes) {
    float three = logf(3);
    check_case((Case){{10, 1, 1},
                      "[Gaussian_yolo]\nclasses=1\nanchors=1,1\nscale_x_y=2",
                      .input = VALUES(three, three, 0, 0, 2, three, 3, 0, three, 0),
                      .output = VALUES(1, 0.75F, 0.5F, 0.5F, 2, 0.75F, 3, 0.5F, 0.75F, 0.5F)});
}

TEST(region_anchors_are_in_cells_and_gaussian_ones_in_pixels) {
    Network *network = network_from_text(cfg_text(
        (Shape){60, 8, 16}, "[maxpool]\nstride=4\n"
                            "[region]\nclasses=55\nanchors=1,1\n"
                            "[conv]\nfilters=64\n"
                            "[Gaussian_yolo]\nclasses=55\nanchors=1,1\nyolo_point=left_top"));
    const Head *region = network->layers[1].head, *gaussian = network->layers[3].head;
    CHECK(region->anchors[0][0] == 0.25F && region->anchors[0][1] == 0.5F);
    CHECK(gaussian->anchors[0][0] == 0.0625F && gaussian->anchors[0][1] == 0.125F);
    CHECK(gaussian->centre_shift == 0.5F);
    network_free(network);
}

TEST(bad_settings_get_their_line_and_the_fix) {
    static const char *const cases[][2] = {
        {"[local_response_norm]\nsize=17", ":6: size=17 is outside cuDNN's range, 1 to 16"},
        {"[local_response_norm]\nsize=0", ":6: size=0 is outside cuDNN's range, 1 to 16"},
        {"[local_response_norm]\nk=0", ":6: k=0 is outside cuDNN's range, 1e-05 or more"},
        {"[local_response_norm]\nbeta=.001", ":6: beta=0.001 is outside cuDNN's range, 0.01 or"},
        {"[softmax]\ngroups=5", ":6: groups=5 must divide the 108 values"},
        {"[softmax]\ntree=a.tree", ":6: nn does not support tree in [softmax]"},
        {"[crop]\ncrop_width=7", ":6: a crop of 7x1 does not fit in its input of 6x6"},
        {"[reorg]\nstride=2", ":6: with stride=2 this layer needs a multiple of 4 channels"},
        {"[reorg3d]\nstride=4", ":6: stride=4 must divide the input's width and height, 6x6"},
        {"[region]\ncoords=5", ":6: coords must be"},
        {"[local]", ":5: [local] is not supported"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i][0]);
        write_text("bad.cfg", cfg_text((Shape){3, 6, 6}, cases[i][0]));
        CHECK(!network_load("bad.cfg", NULL, 0, &failure));
        CHECK_CONTAINS(failure.message, cases[i][1]);
    }
}

TEST(training_warns_of_the_colour_keys_of_crop_unless_they_do_nothing) {
    Network *network =
        network_from_text(cfg_text((Shape){3, 2, 2}, "[crop]\nexposure=1\nsaturation=2"));
    MUST(network_check_training_keys(network, &failure));
    CHECK_CONTAINS(messages(), "test.cfg:7: nn trains without saturation");
    assert_int_equal(occurrences(messages(), "\n"), 1);
    network_free(network);
}
