// Each op's backward against differences of a cost, and the passes against none.
#include "graph/tape.h"
#include "model/network.h"
#include "ops/activation.h"
#include "ops/layers.h"
#include "support/cases.h"
#include "support/fake_device.h"
#include "support/gradients.h"

#define LINEAR(filters) "[conv]\nfilters=" #filters "\nactivation=linear\n"

// The first convolution's gradient stands for that of the layers' input.
static void check_layers(const char *layers) {
    set_case("%s", layers);
    check_gradients(cfg_text((Shape){3, 6, 7}, text_of(LINEAR(4) "%s", layers)));
}

TEST(each_activation_has_its_slope) {
    for (Activation activation = 0; activation_is_fusable(activation); activation++) {
        for (int i = -100; i < 100; i++) {
            float x = ((float)i + 0.5F) / 4, step = 0.01F;
            set_case("%s at %g", activation_names[activation], x);
            float rise = activate(activation, x + step) - activate(activation, x - step);
            CHECK_NEAR(activation_slope(activation, x), rise / (2 * step), 5e-4);
        }
    }
}

TEST(activations_pass_the_gradient_check) {
    for (int i = 0; activation_names[i]; i++) {
        const char *name =
            text_of("%.*s", (int)strcspn(activation_names[i], "|"), activation_names[i]);
        check_layers(text_of("[maxpool]\nsize=1\n[activation]\nactivation=%s\n", name));
        check_layers(text_of("[conv]\nfilters=3\nbatch_normalize=1\nactivation=%s\n", name));
    }
}

TEST(convolutions_pass_the_gradient_check) {
    static const char *const keys[] = {"size=3\npad=1",
                                       "size=3\nstride=2",
                                       "size=2\npadding=1",
                                       "size=3\npad=1\nstride_x=2\nstride_y=3",
                                       "size=3\npad=1\ngroups=2",
                                       "size=5\npad=1\ngroups=4\nstride=2",
                                       "size=3\ndilation=2",
                                       "size=3\npad=1\nstride=2\nantialiasing=1",
                                       "stride=2\nbatch_normalize=1"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        check_layers(text_of("[conv]\nfilters=4\nactivation=tanh\n%s\n", keys[i]));
}

TEST(shared_weights_pass_the_gradient_check) {
    const char *layer = "[conv]\nfilters=4\nsize=3\npad=1\nbatch_normalize=1\nactivation=swish\n";
    check_layers(text_of("%s%sshare_index=1\n%sshare_index=-1\nstride=2\n", layer, layer, layer));
}

TEST(layers_without_weights_pass_the_gradient_check) {
    static const char *const layers[] = {
        "[maxpool]\nsize=2\nstride=2\n",
        "[maxpool]\nsize=5\nstride=1\n",
        "[maxpool]\nsize=3\nstride=2\npadding=0\n",
        "[maxpool]\nmaxpool_depth=1\nout_channels=3\n",
        "[avgpool]\n",
        "[upsample]\nstride=3\nscale=.5\n",
        "[upsample]\nstride=-2\n",
        "[dropout]\nprobability=.4\n",
        "[dropout]\nprobability=.9\ndropblock=1\ndropblock_size_abs=2\n",
        "[activation]\nactivation=tanh\n[batchnorm]\n",
        LINEAR(4) "[sam]\nfrom=0\n",
        "[avgpool]\n" LINEAR(4) "[scale_channels]\nfrom=0\n",
        LINEAR(1) "[scale_channels]\nfrom=0\nscale_wh=1\n",
        "[route]\nlayers=0\ngroups=2\ngroup_id=1\n",
        "[route]\nlayers=0\ngroups=4\ngroup_id=1\n" LINEAR(2) "[route]\nlayers=0,-1,0\n",
    };
    for (int i = 0; i < COUNT_OF(layers); i++)
        check_layers(layers[i]);
}

TEST(shortcuts_pass_the_gradient_check) {
    static const char *const sources[] = {LINEAR(4), LINEAR(2), LINEAR(6),
                                          LINEAR(3) "stride=2\nsize=2\n", LINEAR(5) "[upsample]\n"};
    static const char *const keys[] = {"activation=tanh", "weights_type=per_feature",
                                       "weights_type=per_channel\nweights_normalization=relu",
                                       "weights_type=per_feature\nweights_normalization=softmax"};
    for (int i = 0; i < COUNT_OF(sources); i++)
        for (int j = 0; j < COUNT_OF(keys); j++)
            check_layers(text_of("%s[shortcut]\nfrom=0,-1\n%s\n", sources[i], keys[j]));
}

// As in yolov4-tiny, one half of layer 0 has a reader that the other lacks.
TEST(gradients_of_a_split_tensor_add_up_with_no_sum_or_copy) {
    Network *network = network_from_text(
        cfg_text((Shape){3, 6, 8},
                 LINEAR(16) "[route]\nlayers=0\ngroups=2\ngroup_id=1\n" LINEAR(
                     8) "[route]\nlayers=0,-1\n" LINEAR(6) "[yolo]\nclasses=1\nanchors=2,3\n"));
    ProgramOptions options = {.compile.precision = PRECISION_FP32, .batch = 2};
    Device *device = &fake_device(1)->device;
    Program *program = gradient_program(network, device, options);
    for (int i = 0; i < program->graph->node_count; i++)
        CHECK(program->graph->nodes[i].op != &copy_op &&
              program->graph->nodes[i].op != &gradient_sum_op);
    program_free(program);
    check_gradients_against_plain(network, device, options, 1e-4);
    network_free(network);
}

static void check_random_graphs(Device *gpu, uint64_t count) {
    for (uint64_t seed = 0; seed < count; seed++) {
        set_case("seed %d:\n%s", (int)seed, random_cfg(seed, 12));
        Network *network = network_from_text(random_cfg(seed, 12));
        ProgramOptions options = {.compile.precision = PRECISION_FP32, .batch = 3};
        check_gradients_against_plain(network, gpu ? gpu : &fake_device(seed)->device, options,
                                      1e-3);
        network_free(network);
    }
}

TEST(random_graphs_give_the_same_gradients_compiled) {
    check_random_graphs(NULL, 60);
}

TEST(gpu_gives_the_gradients_of_random_graphs) {
    check_random_graphs(test_gpu(), 12);
}
