// A key that will not do what it seems to is named, with its line, before training starts.
#include "model/network.h"
#include "support/cases.h"
#include "support/test.h"
#include "train/settings.h"

#define HEAD(activation, keys)                                                                     \
    "[conv]\nfilters=6\nactivation=" activation "\n[yolo]\nclasses=1\nanchors=4,4\n" keys
#define DETECTOR HEAD("linear", "")
#define CLASSIFIER "[connected]\noutput=3\n[softmax]\n"

// The lines of [net] start at line 2.
static const char *warnings_of(const char *net_lines, const char *layers) {
    size_t earlier = strlen(messages());
    Network *network = network_from_text(text_of(
        "[net]\n%swidth=8\nheight=8\nchannels=3\nbatch=8\nmax_batches=100\n%s", net_lines, layers));
    MUST(check_training_settings(network, &failure));
    network_free(network);
    return messages() + earlier;
}

TEST(each_is_warned_of_once) {
    const struct {
        const char *net_lines, *layers, *warning;
    } cases[] = {
        {"cutmix=1\n", DETECTOR, ":2: cutmix has no effect here; it is for classifiers"},
        {"angle=7\n", DETECTOR, ":2: angle has no effect"},
        {"aspect=.75\n", DETECTOR, ":2: aspect has no effect"},
        {"min_crop=8\n", DETECTOR, ":2: min_crop has no effect"},
        {"max_crop=8\n", DETECTOR, ":2: max_crop has no effect"},
        {"label_smooth_eps=.1\n", DETECTOR, "move it to each [yolo]"},
        {"blur=1\n", CLASSIFIER, ":2: blur has no effect here; it is for detectors"},
        {"gaussian_noise=9\n", CLASSIFIER, ":2: gaussian_noise has no effect"},
        {"letter_box=1\n", CLASSIFIER, ":2: letter_box has no effect"},
        {"mixup=1\ncutmix=1\n", CLASSIFIER, ":2: mixup has no effect"},
        {"steps=80\nscales=.1\n", DETECTOR, ":2: steps has no effect here; it needs policy=steps"},
        {"steps=80,900\nscales=.1,.1\npolicy=steps\n", DETECTOR, ":2: step 900 is past"},
        {"burn_in=1000\n", DETECTOR, ":2: burn_in=1000 is past max_batches=100"},
        {"subdivisions=3\n", DETECTOR, "an iteration has 6 pictures"},
        {"time_steps=2\n", DETECTOR, ":2: nn trains without time_steps"},
        {"subdivisions=2\n", "[conv]\ncbn=1\n[conv]\ncbn=1\n" DETECTOR, ":9: nn trains cbn as"},
        {"", HEAD("logistic", ""), ":9: the head that follows does not have new_coords=1"},
        {"", HEAD("linear", "new_coords=1\n"), "needs activation=logistic"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *warnings = warnings_of(cases[i].net_lines, cases[i].layers);
        CHECK_CONTAINS(warnings, cases[i].warning);
        assert_int_equal(occurrences(warnings, "\n"), 1);
    }
}

TEST(keys_that_take_effect_or_ask_for_nothing_are_not) {
    assert_string_equal(warnings_of("angle=0\naspect=1\ntime_steps=1\nblur=1\nmixup=1\nmosaic=1\n",
                                    HEAD("logistic", "new_coords=1\n")),
                        "");
    assert_string_equal(
        warnings_of("angle=7\ncutmix=1\npolicy=steps\nsteps=80\nscales=.1\n", CLASSIFIER), "");
}

TEST(batch_norm_over_one_value_is_warned_of) {
    Network *network = network_from_text(
        cfg_text((Shape){3, 4, 4}, "[conv]\nbatch_normalize=1\n[connected]\nbatch_normalize=1\n"));
    warn_of_lone_values(network, 2);
    assert_string_equal(messages(), "");
    warn_of_lone_values(network, 1);
    CHECK_CONTAINS(messages(), "test.cfg:8: batch norm sees one value at a time");
    network_free(network);
}
