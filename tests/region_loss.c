// The loss of [region], on two cells with two anchors each and one labelled box.
#include "ops/region_loss.h"

#include "model/network.h"
#include "support/cases.h"

enum { SLOT = 7, SLOTS = 4, VALUE_COUNT = SLOT * SLOTS, OWN_SLOT = 3 };

// In the second cell, and the shape of the second anchor: 1.5 x 0.8 cells against 2 x 1.
static const Truth truths[] = {{{0.6F, 0.45F, 0.75F, 0.8F}, 1}, {.class_id = NO_MORE_TRUTHS}};

static float *deltas_for(const char *keys, float *values, uint64_t seen) {
    Network *network = network_from_text(
        cfg_text((Shape){2 * SLOT, 1, 2}, text_of("[region]\nclasses=2\nnum=2\nanchors=.2,.2,2,1\n"
                                                  "softmax=1\nbias_match=1\n%s",
                                                  keys)));
    float *deltas = scratch(VALUE_COUNT, sizeof *deltas), cost;
    Progress progress = {.seen = seen};
    View inputs[] = {{values, VALUE_FP32, 1, 1, 2, 2 * SLOT, 2 * SLOT},
                     {.data = (void *)truths},
                     {.data = &progress}};
    View outputs[] = {inputs[0], {.data = &cost}};
    outputs[LOSS_DELTA].data = deltas;
    region_loss_op.run(&(Step){NULL, network->layers[0].settings, inputs, outputs, NULL});
    network_free(network);
    return deltas;
}

static double half_square(double x) {
    return x * x / 2;
}

// What the deltas are the negative gradient of, for the scales below. Darknet reports the sum of
// their squares instead.
static double penalty(const float *values) {
    double sum = 0;
    for (const float *at = values; at < values + OWN_SLOT * SLOT; at += SLOT)
        sum += 0.5 * half_square(logistic(at[4])) +
               0.01 * (half_square(logistic(at[0]) - 0.5) + half_square(logistic(at[1]) - 0.5) +
                       half_square(at[2]) + half_square(at[3]));
    const float *own = values + OWN_SLOT * SLOT;
    return sum + 5 * half_square(logistic(own[4]) - 1) + 3 * log(1 + exp((double)own[5] - own[6])) +
           2 * (half_square(logistic(own[0]) - 0.2) + half_square(logistic(own[1]) - 0.45) +
                half_square(own[2] - log(0.75)) + half_square(own[3] - log(0.8)));
}

TEST(the_deltas_pass_the_gradient_check) {
    float values[VALUE_COUNT];
    Random random = random_seeded(1);
    for (int i = 0; i < VALUE_COUNT; i++)
        values[i] = random_uniform(&random, -1, 1);
    const float *deltas = deltas_for(
        "thresh=1\ncoord_scale=2\nobject_scale=5\nnoobject_scale=.5\nclass_scale=3", values, 0);
    for (int i = 0; i < VALUE_COUNT; i++) {
        set_case("value %d", i);
        values[i] += 0.01F;
        double above = penalty(values);
        values[i] -= 0.02F;
        CHECK_NEAR(deltas[i], (penalty(values) - above) / 0.02, 2e-4);
        values[i] += 0.01F;
    }
}

TEST(late_in_training_only_objectness_moves_in_a_slot_with_no_label) {
    float values[VALUE_COUNT] = {1, 1, 1, 1};
    const float expected[SLOT] = {[4] = -0.125F};
    CHECK_ALL_NEAR(deltas_for("", values, REGION_PRIOR_PICTURES), expected, SLOT, 1e-6);
}

// Slot 1 predicts x from -0.25 to 0.75, and its own slot from 0.25 to 1.25. Both are as high as
// the picture, and the label spans 0.225 to 0.975.
TEST(overlap_spares_a_near_miss_and_rescores_a_hit) {
    float values[VALUE_COUNT] = {0};
    CHECK_NEAR(deltas_for("thresh=.36", values, 0)[SLOT + 4], -0.125, 1e-6); // 0.42 / 1.18
    const float *deltas = deltas_for("thresh=.35\nrescore=1", values, 0);
    CHECK_NEAR(deltas[SLOT + 4], 0, 0);
    CHECK_NEAR(deltas[OWN_SLOT * SLOT + 4], (0.58 / 1.02 - 0.5) / 4, 1e-6);
}
