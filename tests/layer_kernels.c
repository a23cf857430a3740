// The layers that YOLO's own networks do without: their gradients against differences of a cost,
// and their kernels against plain C.
#include "model/network.h"
#include "support/cases.h"
#include "support/fake_device.h"
#include "support/gradients.h"

#define LINEAR(filters) "[conv]\nfilters=" #filters "\nactivation=linear\n"
#define CONNECTED(outputs) "[connected]\noutput=" #outputs "\nactivation=linear\n"
#define REGION LINEAR(16) "[region]\nclasses=3\nnum=2\nanchors=1,2,4,3\n"

// Each list ends with NULL. A convolution of 12 filters, layer 0, comes before each case.
static const char *const connected_cases[] = {
    CONNECTED(7), CONNECTED(64) CONNECTED(24),
    "[avgpool]\n[connected]\noutput=9\nactivation=tanh\n",
    "[avgpool]\n[route]\nlayers=-1\ngroups=4\ngroup_id=1\n" CONNECTED(16) "[route]\nlayers=-1,1\n",
    NULL};

static const char *const lrn_cases[] = {
    LINEAR(32) "[local_response_norm]\nalpha=3\n",
    "[local_response_norm]\nsize=3\nalpha=2\nbeta=1.5\nk=1\n",
    LINEAR(16) "[local_response_norm]\nsize=7\nalpha=3\n[route]\nlayers=-1,-2\n",
    LINEAR(8) "[local_response_norm]\nalpha=3\n[route]\nlayers=-1,0\n",
    LINEAR(3) "[local_response_norm]\nsize=9\nalpha=5\n",
    "[local_response_norm]\nsize=1\nalpha=1\n",
    NULL};

static const char *const even_lrn_cases[] = {"[local_response_norm]\nsize=4\nalpha=3\n",
                                             LINEAR(21) "[local_response_norm]\nsize=2\nalpha=3\n",
                                             LINEAR(40) "[local_response_norm]\nsize=16\nalpha=3\n",
                                             NULL};

static const char *const element_cases[] = {
    "[normalization]\nsize=4\nalpha=.1\nkappa=3\n",
    "[crop]\ncrop_width=5\ncrop_height=3\nflip=1\n",
    "[crop]\ncrop_width=8\ncrop_height=5\nnoadjust=1\n",
    "[local_avgpool]\nsize=3\nstride=2\n",
    "[local_avgpool]\nsize=2\nstride_x=3\nstride_y=1\npadding=0\n",
    "[maxpool]\nmaxpool_depth=1\nout_channels=10\n",
    "[reorg]\nstride=2\n",
    "[reorg]\nstride=2\nreverse=1\n",
    "[reorg3d]\nstride=2\n",
    LINEAR(16) "[reorg3d]\nstride=2\nreverse=1\n",
    "[avgpool]\n[implicit]\nfilters=12\n[sam]\nfrom=1\n",
    "[maxpool]\nsize=1\nstride_x=8\nstride_y=2\n[implicit]\nfilters=12\natoms=3\n[sam]\nfrom=1\n",
    "[softmax]\ngroups=4\ntemperature=2\nnoloss=1\n" LINEAR(3),
    LINEAR(9) "[shortcut]\nfrom=0\nweights_type=per_channel\nweights_normalization=softmax\n",
    LINEAR(20) "stride=2\n[shortcut]\nfrom=0,-1\nweights_type=per_feature\n",
    "[upsample]\n[shortcut]\nfrom=0\nweights_type=per_channel\nweights_normalization=relu\n",
    "[maxpool]\nsize=1\nstride=2\nantialiasing=1\n",
    LINEAR(12) "size=3\n" LINEAR(12) "size=3\nshare_index=1\nstride=2\nantialiasing=2\npad=1\n",
    CONNECTED(300) "[softmax]\n",
    "[attention]\nheads=2\n",
    LINEAR(32) "[attention]\nheads=2\nkey_channels=4\nareas=2\n",
    "[deconvolutional]\nfilters=5\n",
    "[deconvolutional]\nfilters=8\nsize=3\nstride=2\npadding=1\nactivation=swish\n",
    NULL};

// Darknet's deltas for these are not the gradients of the costs that it reports.
static const char *const loss_cases[] = {CONNECTED(5) "[softmax]\n[cost]\n",
                                         CONNECTED(5) "[softmax]\nnoloss=1\n[cost]\nscale=3\n",
                                         "[cost]\ntype=smooth\n",
                                         REGION
                                         "softmax=1\nbias_match=1\nrescore=1\nobject_scale=5\n",
                                         REGION "focal_loss=1\nsoftmax=1\nbias_match=1\n",
                                         NULL};

static const char *cfg_with(const char *layers) {
    return cfg_text((Shape){3, 6, 8}, text_of(LINEAR(12) "%s", layers));
}

static void check_against_differences(const char *const *cases) {
    for (; *cases; cases++) {
        set_case("%s", *cases);
        check_gradients(cfg_with(*cases));
    }
}

TEST(connected_passes_the_gradient_check) {
    check_against_differences(connected_cases);
    check_gradients(cfg_with("[connected]\noutput=3\nbatch_normalize=1\nactivation=tanh\n"));
}

TEST(local_response_norm_passes_the_gradient_check) {
    check_against_differences(lrn_cases);
    check_against_differences(even_lrn_cases);
}

TEST(the_small_layers_pass_the_gradient_check) {
    check_against_differences(element_cases);
}

// Darknet's delta is half the gradient of the cost that it reports.
TEST(cost_passes_the_gradient_check) {
    check_gradients(cfg_with(CONNECTED(5) "[cost]\nscale=2\n"));
    check_gradients(cfg_with(CONNECTED(5) "[upsample]\nscale=4\n[cost]\ntype=smooth\nscale=2\n"));
}

static void check_on(Device *device, const char *const *cases) {
    static const Precision precisions[] = {PRECISION_FP32, PRECISION_FP16, PRECISION_BF16};
    for (; *cases; cases++) {
        Network *network = network_from_text(cfg_with(*cases));
        for (int i = 0; i < COUNT_OF(precisions); i++) {
            ProgramOptions options = {.compile.precision = precisions[i], .batch = 3};
            double tolerance = precision_tolerance(precisions[i]);
            set_case("the output, in %s, of\n%s", precision_names[precisions[i]], *cases);
            check_against_plain(network, device, options, 2 * tolerance);
            set_case("the gradients, in %s, of\n%s", precision_names[precisions[i]], *cases);
            check_gradients_against_plain(network, device, options, 8 * tolerance);
        }
        network_free(network);
    }
    // Only the tests' own loss may have fallen back to the CPU.
    assert_int_equal(occurrences(messages(), "has no GPU kernel"),
                     occurrences(messages(), "probe has no GPU kernel"));
}

TEST(they_agree_with_plain_c_on_a_fake_device) {
    const char *const *lists[] = {connected_cases, lrn_cases, element_cases, loss_cases};
    for (int i = 0; i < COUNT_OF(lists); i++)
        check_on(&fake_device(1)->device, lists[i]);
}

TEST(gpu_connected_agrees_with_plain_c) {
    check_on(test_gpu(), connected_cases);
}

TEST(gpu_local_response_norm_agrees_with_plain_c) {
    check_on(test_gpu(), lrn_cases);
}

TEST(gpu_local_response_norm_of_even_size_agrees_with_plain_c) {
    check_on(test_gpu(), even_lrn_cases);
}

TEST(gpu_small_layers_agree_with_plain_c) {
    check_on(test_gpu(), element_cases);
}

TEST(gpu_classifier_and_region_losses_agree_with_plain_c) {
    check_on(test_gpu(), loss_cases);
}

TEST(gpu_head_outputs_agree_with_plain_c) {
    static const char *const heads[] = {
        REGION "softmax=1\n", LINEAR(22) "[Gaussian_yolo]\nclasses=2\nnum=2\nanchors=1,2,4,3\n"};
    Device *gpu = test_gpu();
    for (int i = 0; i < COUNT_OF(heads); i++) {
        Network *network = network_from_text(cfg_with(heads[i]));
        ProgramOptions options = {.compile.precision = PRECISION_FP32,
                                  .batch = 2,
                                  .kept_layers = (int[]){2},
                                  .kept_count = 1};
        check_against_plain(network, gpu, options, precision_tolerance(PRECISION_FP32));
        network_free(network);
    }
    assert_string_equal(messages(), "");
}
