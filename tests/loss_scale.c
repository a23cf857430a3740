// The rule of dynamic loss scaling. tests/trainer.c trains with it.
#include "ops/loss_scale.h"

#include "support/test.h"

TEST(an_overflow_counts_as_zero_and_halves_the_scale) {
    LossScale scale = {.exponent = 3, .clean_steps = LOSS_SCALE_PATIENCE - 1};
    float overflowed = 0;
    CHECK(unscaled_gradient(-20, &scale, &overflowed) == -2.5F && overflowed == 0);
    CHECK(unscaled_gradient(INFINITY, &scale, &overflowed) == 0);
    CHECK(unscaled_gradient(NAN, &scale, &overflowed) == 0);
    adjust_loss_scale(&scale, &overflowed);
    CHECK(scale_factor(&scale) == 4 && scale.clean_steps == 0 && overflowed == 0);
}

TEST(the_scale_doubles_after_clean_steps_up_to_its_limit) {
    LossScale scale = {0};
    float overflowed = 0;
    for (int step = 0; step < (MOST_LOSS_EXPONENT + 2) * LOSS_SCALE_PATIENCE; step++) {
        assert_int_equal((int)scale.exponent,
                         min_int(step / LOSS_SCALE_PATIENCE, MOST_LOSS_EXPONENT));
        adjust_loss_scale(&scale, &overflowed);
    }
}

TEST(a_gradient_that_no_scale_makes_finite_is_passed_on) {
    LossScale scale = {0};
    float overflowed = 0;
    for (int step = 0; step < -LEAST_LOSS_EXPONENT; step++) {
        CHECK(unscaled_gradient(NAN, &scale, &overflowed) == 0);
        adjust_loss_scale(&scale, &overflowed);
    }
    CHECK(isnan(unscaled_gradient(NAN, &scale, &overflowed)));
}
