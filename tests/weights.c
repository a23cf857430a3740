// Weights files: both headers, backbones, and files that do not fit.
#include "model/weights.h"

#include "base/file.h"
#include "model/network.h"
#include "support/cases.h"
#include "support/spawn.h"

// Layer 1 holds 2 + 2 values, and layer 2 holds 4 * 6 + 12.
#define LAYERS(keys)                                                                               \
    "[max]\n[conv]\nfilters=2\n[conv]\nfilters=6\nbatch_normalize=1\n" keys                        \
    "[yolo]\nclasses=1\nanchors=1,1\n"
enum { FIRST_VALUES = 4, ALL_VALUES = 40 };

static Network *network_of(const char *layers) {
    return network_from_text(cfg_text((Shape){1, 2, 2}, layers));
}

// A minor version of 1 has the short header.
static const char *write_weights(int minor, Values values) {
    const int32_t header[] = {0, minor, 0, 7, 1};
    AtomicFile file;
    MUST(atomic_file_open(&file, "a.weights", &failure));
    fwrite(header, sizeof *header, minor < 2 ? 4 : 5, file.stream);
    fwrite(values.values, sizeof(float), values.count, file.stream);
    MUST(atomic_file_commit(&file, FILE_ORDINARY, &failure));
    return "a.weights";
}

static const char *fault_of(const char *path) {
    Network *network = network_of(LAYERS(""));
    CHECK(!weights_load(network, path, &failure));
    network_free(network);
    return failure.message;
}

TEST(seen_has_32_or_64_bits_by_version) {
    for (int minor = 1; minor <= 2; minor++) {
        Network *network = network_of(LAYERS(""));
        MUST(weights_load(network, write_weights(minor, counting(ALL_VALUES)), &failure));
        assert_int_equal(network->seen, minor == 1 ? 7 : 7 + (1ULL << 32));
        CHECK_ALL_NEAR(network->parameter_values, counting(ALL_VALUES).values, ALL_VALUES, 0);
        network_free(network);
    }
}

TEST(saved_weights_load_again) {
    Network *saved = network_from_text(random_cfg(1, 20)), *loaded = network_from_file("test.cfg");
    MUST(weights_randomize(saved, 5, &failure));
    saved->seen = 1ULL << 40;
    MUST(weights_save(saved, saved->layer_count, "a.weights", &failure));
    MUST(weights_load(loaded, "a.weights", &failure));
    assert_int_equal(loaded->seen, saved->seen);
    CHECK_ALL_NEAR(loaded->parameter_values, saved->parameter_values, network_parameter_size(saved),
                   0);
    network_free(saved);
    network_free(loaded);
}

TEST(a_file_of_the_wrong_size_gets_both_sizes_and_the_layer) {
    CHECK_CONTAINS(fault_of(write_weights(2, counting(3))),
                   "a.weights: the file is too short for test.cfg: it has 32 bytes and the cfg "
                   "needs 180. It runs out at layer 1 ([convolutional], line 6)");
    CHECK_CONTAINS(fault_of(write_weights(2, counting(FIRST_VALUES))), "runs out at layer 2 ");
    CHECK_CONTAINS(fault_of(write_weights(1, counting(ALL_VALUES + 1))),
                   "too long for test.cfg: it has 180 bytes and the cfg needs 176. It goes on "
                   "after the last weights, in layer 2 ");
    CHECK_CONTAINS(fault_of(write_text("empty.weights", "")),
                   "it has 0 bytes and the cfg needs 180. It runs out at layer 1 ");
}

TEST(a_file_of_another_kind_is_named_as_such) {
    CHECK_CONTAINS(fault_of(write_text("page.weights", "<!DOCTYPE html><html>Not found</html>")),
                   "page.weights: this is not a Darknet weights file");
    CHECK_CONTAINS(fault_of("."), "must be a regular file");
    CHECK_CONTAINS(fault_of("absent.weights"), "absent.weights: cannot open it: No such file");
}

TEST(a_value_that_no_training_gives_names_its_layer) {
    const int variance = FIRST_VALUES + 3 * 6;
    const float bad[] = {NAN, INFINITY, -1};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        Values values = counting(ALL_VALUES);
        values.values[variance] = bad[i];
        CHECK_CONTAINS(fault_of(write_weights(2, values)),
                       "layer 2 ([convolutional], line 8 of the cfg) has a NaN");
    }
}

TEST(a_backbone_ends_after_a_whole_layer) {
    Network *network = network_of(LAYERS(""));
    float untouched = network->parameter_values[FIRST_VALUES];
    int layers;
    MUST(weights_load_backbone(network, write_weights(2, counting(FIRST_VALUES)), &layers,
                               &failure));
    assert_int_equal(layers, 2);
    CHECK_ALL_NEAR(network->parameter_values, ((float[]){0, 1, 2, 3, untouched}), 5, 0);
    MUST(weights_load_backbone(network, write_weights(2, counting(ALL_VALUES)), &layers, &failure));
    assert_int_equal(layers, 4);
    const int wrong[] = {0, FIRST_VALUES + 1, ALL_VALUES + 1};
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        CHECK(!weights_load_backbone(network, write_weights(2, counting(wrong[i])), &layers,
                                     &failure));
        CHECK(!strstr(failure.message, "nn partial"));
    }
    const char *two_classes = write_weights(2, counting(ALL_VALUES + 6));
    CHECK(!weights_load_backbone(network, two_classes, &layers, &failure));
    CHECK_CONTAINS(failure.message, "nn partial test.cfg a.weights backbone.weights 2");
    MUST(weights_load_first(network, two_classes, 2, &layers, &failure));
    assert_int_equal(layers, 2);
    CHECK(!weights_load_first(network, two_classes, 3, &layers, &failure));
    network_free(network);
}

static const float *weights_of(const Network *network) {
    return network->layers[0].parameters[1].values;
}

TEST(flipped_filters_are_read_and_saved_transposed) {
    Network *network =
        network_from_text(cfg_text((Shape){2, 2, 2}, "[conv]\nfilters=2\nsize=2\nflipped=1\n"));
    MUST(weights_load(network, write_weights(2, counting(2 + 16)), &failure));
    CHECK_ALL_NEAR(weights_of(network), ((float[]){2, 10, 4, 12, 6, 14, 8, 16, 3, 11}), 10, 0);
    MUST(weights_save(network, 1, "b.weights", &failure));
    CHECK_STATUS(RUN("cmp", "-i", "20", "a.weights", "b.weights"), 0);
    network_free(network);
}

TEST(the_oldest_files_hold_connected_layers_transposed) {
    Network *network = network_of("[connected]\noutput=2\n");
    const float rows[] = {2, 4, 6, 8, 3, 5, 7, 9};
    MUST(weights_load(network, write_weights(1001, counting(2 + 8)), &failure));
    CHECK_ALL_NEAR(weights_of(network), rows, 8, 0);
    const float file[] = {.001F, .9F, .0005F, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    MUST(file_write("b.weights", file, sizeof file, &failure));
    MUST(weights_load(network, "b.weights", &failure));
    CHECK_ALL_NEAR(weights_of(network), rows, 8, 0);
    network_free(network);
}

TEST(dontload_on_the_last_layer_leaves_the_rest_of_the_file_unread) {
    Network *network = network_of(LAYERS("dontload=1\n"));
    MUST(weights_load(network, write_weights(2, counting(ALL_VALUES + 7)), &failure));
    CHECK_ALL_NEAR(network->parameter_values, counting(FIRST_VALUES).values, FIRST_VALUES, 0);
    assert_int_equal(occurrences(messages(), "told not to load"), 1);
    network_free(network);
}

TEST(weights_trained_with_dontload_load_whole_but_start_training_without_that_layer) {
    Network *network = network_of(LAYERS("dontload=1\n"));
    const char *path = write_weights(2, counting(ALL_VALUES));
    MUST(weights_load(network, path, &failure));
    CHECK(network->layers[2].parameters[0].values[0] == FIRST_VALUES && !*messages());
    int layers;
    MUST(weights_load_backbone(network, path, &layers, &failure));
    CHECK(network->layers[2].parameters[0].values[0] == 0);
    CHECK_CONTAINS(messages(), "layer 2 is told not to load");
    network_free(network);
}

TEST(dontload_keys_consume_no_bytes) {
    Network *network = network_of(LAYERS("dontloadscales=1\n"));
    MUST(weights_load(network, write_weights(2, counting(ALL_VALUES - 3 * 6)), &failure));
    const Parameter *parameters = network->layers[2].parameters;
    CHECK(parameters[1].values[0] == 1 && parameters[4].values[0] == FIRST_VALUES + 6);
    network_free(network);
    network = network_of(LAYERS("dontload=1\n"));
    MUST(weights_load(network, write_weights(2, counting(FIRST_VALUES)), &failure));
    CHECK_CONTAINS(messages(), "test.cfg:8: layer 2 is told not to load its weights");
    network_free(network);
}
