// The layers that detectors are made of, against values worked by hand.
#include "ops/activation.h"
#include "support/cases.h"

#define LINEAR "[conv]\nactivation=linear\n"
#define NO_WEIGHTS ((Values){0})
#define BOX_FILTER VALUES(0, 1, 1, 1, 1, 1, 1, 1, 1, 1)
// Layer 0 is the input, and layer 1 is ten times that.
#define TWO_SOURCES "[dropout]\n[upsample]\nstride=1\nscale=10\n"

// The input is 1 to 9, in three rows.
static void check_square(const char *layers, Values weights, Values output) {
    check_case((Case){{1, 3, 3}, layers, weights, VALUES(1, 2, 3, 4, 5, 6, 7, 8, 9), output});
}

// The input is the channels of one pixel.
static void check_pixel(const char *layers, Values weights, Values input, Values output) {
    check_case((Case){{(int)input.count, 1, 1}, layers, weights, input, output});
}

// The input has two pixels: 1 and 2 in one channel, 3 and 4 in the other.
static void check_pair(const char *layers, Values output) {
    check_case((Case){{2, 1, 2}, layers, NO_WEIGHTS, VALUES(1, 2, 3, 4), output});
}

TEST(a_convolution_correlates_and_adds_its_bias) {
    check_square(LINEAR "size=2\n", VALUES(0.5F, 1, 10, 100, 1000),
                 VALUES(5421.5F, 6532.5F, 8754.5F, 9865.5F));
}

TEST(a_filter_is_stored_by_channel_then_row) {
    check_case((Case){
        {2, 2, 2}, LINEAR "size=2\n", VALUES(0, 0, 1, 0, 0, 0, 0, 10, 0), counting(8), VALUES(61)});
}

TEST(pad_is_a_flag_that_overrides_padding) {
    check_square(LINEAR "size=3\npad=7\npadding=2\n", BOX_FILTER,
                 VALUES(12, 21, 16, 27, 45, 33, 24, 39, 28));
    check_pixel(LINEAR "padding=1\n", VALUES(1, 2), VALUES(3), VALUES(1, 1, 1, 1, 7, 1, 1, 1, 1));
}

TEST(strides_may_differ) {
    check_square(LINEAR "stride=2\nstride_y=1\n", VALUES(0, 1), VALUES(1, 3, 4, 6, 7, 9));
}

TEST(dilation_spreads_the_taps_and_keeps_the_size) {
    check_square(LINEAR "size=3\npad=1\ndilation=2\n", BOX_FILTER,
                 VALUES(20, 10, 20, 10, 5, 10, 20, 10, 20));
}

TEST(groups_are_contiguous_blocks) {
    check_pixel(LINEAR "filters=4\ngroups=2\n", VALUES(0, 0, 0, 0, 1, 10, 10, 1, 1, 10, 10, 1),
                VALUES(1, 2, 3, 4), VALUES(21, 12, 43, 34));
}

// 3 (2 x 2 - 1) / sqrt(0.00009 + 0.00001) + 5
TEST(batch_norm_has_epsilon_inside_the_root) {
    check_pixel(LINEAR "batch_normalize=1\n", VALUES(5, 3, 1, 9e-5F, 2), VALUES(2), VALUES(905));
}

TEST(the_default_activation_is_logistic) {
    check_pixel("[conv]\n", VALUES(0, 1), VALUES(0), VALUES(0.5F));
}

TEST(maxpool_pads_in_total_and_ignores_the_outside) {
    check_square("[maxpool]\nsize=2\nstride=1\n", NO_WEIGHTS, VALUES(5, 6, 6, 8, 9, 9, 8, 9, 9));
    check_square("[maxpool]\nstride=2\n", NO_WEIGHTS, VALUES(5, 6, 8, 9));
    check_square("[maxpool]\nstride=2\npadding=0\n", NO_WEIGHTS, VALUES(5));
    check_case((Case){{1, 1, 4},
                      "[maxpool]\nsize=3\n",
                      NO_WEIGHTS,
                      VALUES(-1, -5, -4, -3),
                      VALUES(-1, -1, -3, -3)});
}

TEST(avgpool_is_global) {
    check_pair("[avgpool]\n", VALUES(1.5F, 3.5F));
}

TEST(a_route_takes_a_group_of_each_source) {
    check_pixel(TWO_SOURCES "[route]\nlayers=-1,0\ngroups=2\ngroup_id=1\n", NO_WEIGHTS,
                VALUES(1, 2, 3, 4), VALUES(30, 40, 3, 4));
}

TEST(a_shortcut_activates_its_sum) {
    check_pixel(TWO_SOURCES "[shortcut]\nfrom=-2\nactivation=leaky\n", NO_WEIGHTS, VALUES(-1, 2),
                VALUES(-1.1F, 22));
}

TEST(sam_and_scale_channels_multiply) {
    check_pair(TWO_SOURCES "[sam]\nfrom=0\n", VALUES(10, 40, 90, 160));
    check_pair("[dropout]\n[avgpool]\n[scale_channels]\nfrom=0\n", VALUES(1.5F, 3, 10.5F, 14));
    check_pair("[dropout]\n[maxpool]\nmaxpool_depth=1\n[scale_channels]\nfrom=0\nscale_wh=1\n",
               VALUES(3, 8, 9, 16));
}

TEST(upsample_repeats_or_sums) {
    check_pair("[upsample]\nscale=2\n", VALUES(2, 2, 4, 4, 2, 2, 4, 4, 6, 6, 8, 8, 6, 6, 8, 8));
    check_square("[upsample]\nstride=-2\nscale=.5\n", NO_WEIGHTS, VALUES(6));
}

// The logistic function of ln 3 is 0.75.
TEST(a_yolo_layer_outputs_what_darknet_does) {
    float ln3 = logf(3);
    check_pixel("[yolo]\nclasses=1\nanchors=1,1\nscale_x_y=2\n", NO_WEIGHTS,
                VALUES(ln3, 0, 5, 6, ln3, -ln3), VALUES(1, 0.5F, 5, 6, 0.75F, 0.25F));
    check_pixel("[yolo]\nclasses=1\nanchors=1,1\nscale_x_y=2\nnew_coords=1\n", NO_WEIGHTS,
                VALUES(0.75F, 0, 5, 6, 0.1F, 0.2F), VALUES(1, -0.5F, 5, 6, 0.1F, 0.2F));
}

static void check_activation(const char *name, Values input, Values output) {
    check_pixel(text_of("[activation]\nactivation=%s\n", name), NO_WEIGHTS, input, output);
}

TEST(each_activation_has_its_formula) {
    static struct {
        const char *name;
        float values[5];
    } cases[] = {
        {"linear", {-5, -0.5F, 0.5F, 1.5F, 7}},
        {"relu", {0, 0, 0.5F, 1.5F, 7}},
        {"relu6", {0, 0, 0.5F, 1.5F, 6}},
        {"leaky", {-0.5F, -0.05F, 0.5F, 1.5F, 7}},
        {"revleaky", {-0.5F, -0.05F, 0.5F, 1.5F, 7}},
        {"relie", {-0.05F, -0.005F, 0.5F, 1.5F, 7}},
        {"ramp", {-0.5F, -0.05F, 0.55F, 1.65F, 7.7F}},
        {"elu", {-0.993262F, -0.393469F, 0.5F, 1.5F, 7}},
        {"selu", {-1.746186F, -0.691731F, 0.52535F, 1.57605F, 7.3549F}},
        {"logistic", {0.006693F, 0.377541F, 0.622459F, 0.817574F, 0.999089F}},
        {"loggy", {-0.986614F, -0.244919F, 0.244919F, 0.635149F, 0.998178F}},
        {"tanh", {-0.999909F, -0.462117F, 0.462117F, 0.905148F, 0.999998F}},
        {"hardtan", {-1, -0.5F, 0.5F, 1, 1}},
        {"lhtan", {-0.005F, -0.0005F, 0.5F, 1.0005F, 1.006F}},
        {"plse", {-0.01F, 0.4375F, 0.5625F, 0.6875F, 1.03F}},
        {"swish", {-0.033464F, -0.188770F, 0.311230F, 1.226362F, 6.993623F}},
        {"silu", {-0.033464F, -0.188770F, 0.311230F, 1.226362F, 6.993623F}},
        {"mish", {-0.033576F, -0.220744F, 0.375245F, 1.403378F, 6.999988F}},
        {"gelu", {0, -0.154286F, 0.345714F, 1.399572F, 7}},
        {"hard_mish", {0, -0.375F, 0.5F, 1.5F, 7}},
        {"gelu_erf", {-0.000001F, -0.154269F, 0.345731F, 1.399789F, 7}},
        {"hard_sigmoid", {0, 0.416667F, 0.583333F, 0.75F, 1}},
        {"hardswish", {0, -0.208333F, 0.291667F, 1.125F, 7}},
        {"stair", {-3, -0.5F, 0, 0.5F, 3}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        check_activation(cases[i].name, VALUES(-5, -0.5F, 0.5F, 1.5F, 7),
                         (Values){cases[i].values, 5});
}

TEST(three_activations_work_across_channels) {
    check_activation("normalize_channels", VALUES(-1, 1, 3), VALUES(0, 1 / 4.0001F, 3 / 4.0001F));
    check_activation("normalize_channels_softmax", VALUES(0, logf(3)),
                     VALUES(1 / 4.0001F, 3 / 4.0001F));
    check_activation("normalize_channels_softmax_maxval", VALUES(200, 200),
                     VALUES(1 / 2.0001F, 1 / 2.0001F));
}

TEST(activations_stay_finite_far_out_and_pass_a_nan_on) {
    for (Activation activation = 0; activation_is_fusable(activation); activation++) {
        set_case("%s", activation_names[activation]);
        CHECK(isfinite(activate(activation, 6e4F)) && isfinite(activate(activation, -6e4F)));
        CHECK(isnan(activate(activation, NAN)));
    }
}
