// Networks as JSON documents.
#include "model/network_json.h"

#include <string.h>

#include "model/network.h"
#include "support/cases.h"
#include "support/stock.h"

static void check_same_settings(const Key *keys, const void *first, const void *second) {
    for (const Key *key = keys; key->name; key++) {
        const void *a = (const char *)first + key->offset, *b = (const char *)second + key->offset;
        if (key->type == KEY_INTS || key->type == KEY_FLOATS) {
            const IntList *list = a, *other = b;
            assert_int_equal(list->count, other->count);
            assert_memory_equal(list->items, other->items, sizeof(int) * list->count);
        } else if (key->type == KEY_TEXT) {
            const char *text = *(const char *const *)a, *other = *(const char *const *)b;
            assert_string_equal(text ? text : "", other ? other : "");
        } else if (key->type == KEY_INT || key->type == KEY_FLOAT || key->type == KEY_CHOICE) {
            assert_memory_equal(a, b, sizeof(int));
        }
    }
}

static void check_same_network(const Network *first, const Network *second) {
    assert_int_equal(first->layer_count, second->layer_count);
    check_same_settings(net_keys, &first->settings, &second->settings);
    for (int i = 0; i < first->layer_count; i++) {
        const Layer *a = &first->layers[i], *b = &second->layers[i];
        CHECK(a->kind == b->kind && same_shape(a->shape, b->shape));
        assert_int_equal(a->input_count, b->input_count);
        assert_memory_equal(a->inputs, b->inputs, sizeof(int) * a->input_count);
        assert_int_equal(a->section->entry_count, b->section->entry_count);
        check_same_settings(a->kind->keys, a->settings, b->settings);
        check_same_settings(common_keys, &a->common, &b->common);
    }
}

static Network *load(const char *path) {
    Network *network = network_load(path, NULL, 0, &failure);
    MUST(network);
    return network;
}

static void check_round_trip(const char *path) {
    Network *original = load(path);
    MUST(network_json_write(original, "net.json", &failure));
    Network *from_json = load("net.json");
    MUST(cfg_write(from_json->cfg, "back.cfg", &failure));
    Network *back = load("back.cfg");
    check_same_network(original, from_json);
    check_same_network(original, back);
    network_free(original);
    network_free(from_json);
    network_free(back);
}

TEST(stock_cfgs_come_back_the_same) {
    for (const char **path = stock_cfgs(true); *path; path++) {
        set_case("%s", *path);
        check_round_trip(*path);
    }
}

TEST(devices_precisions_and_odd_numbers_come_back_the_same) {
    check_round_trip(write_text(
        "a.cfg", cfg_text((Shape){3, 8, 8}, "learning_rate=1e-7\nscales=.1,.3,\nsteps=100000000,2\n"
                                            "[conv]\nfilters=4e2\ndevice=gpu:1\nprecision=bf16\n"
                                            "remark=\"a\\b:\"\n"
                                            "[route]\nlayers=-1\ndevice=cpu\nstream=2")));
    const char *json = read_text("net.json");
    CHECK_CONTAINS(json, "\"filters\":\t\"4e2\"");
    CHECK_CONTAINS(json, "\"width\":\t8,");
    CHECK_CONTAINS(json, "\"layers\":\t[-1]");
    CHECK_CONTAINS(json, "\"device\":\t\"gpu:1\"");
    CHECK_CONTAINS(json, "\"type\":\t\"convolutional\"");
}

#define HEADER "{\"format\": \"nn-network\", \"version\": 1,\n"
#define NET "\"net\": {\"width\": 8, \"height\": 8, \"channels\": 3}"

TEST(a_document_may_be_written_by_hand_in_any_order) {
    Network *network = load(write_text(
        "A.JSON",
        "\xef\xbb\xbf{\"layers\": [\r\n"
        "{\"keys\": {\"filters\": 4.0, \"size\": 3, \"pad\": true}, \"type\": \"conv\"},\r\n"
        "{\"type\": \"avgpool\"},\r\n"
        "{\"type\": \"route\", \"keys\": {\"layers\": \"0, -2\"}}],\r\n" NET
        ", \"version\": 1, \"format\": \"nn-network\"}\r\n"));
    CHECK(same_shape(network_shape(network, 2), (Shape){8, 8, 8}));
    assert_int_equal(network->layers[2].section->line, 4);
    assert_string_equal(messages(), "");
    network_free(network);
}

TEST(faults_get_their_line) {
    static const char *const cases[][2] = {
        {"", ":1: this is not valid JSON"},
        {HEADER NET ",\n\"layers\": [}", ":3: this is not valid JSON"},
        {"[1, 2]", ":1: this is not a network"},
        {"{\"format\": \"nn-network\", \"version\": 2}", "version 2, and this nn reads version 1"},
        {HEADER NET "}", ":2: no layer follows [net]"},
        {HEADER NET ",\n\"layer\": []}", ":3: unknown member \"layer\""},
        {HEADER NET ",\n\"layers\": {}}", ":3: \"layers\" must be an array"},
        {HEADER NET ", \"layers\": [\n{\"keys\": {}}]}", ":3: layer 0 needs a type"},
        {HEADER NET ", \"layers\": [\n{\"type\": \"maxpol\"}]}", ":3: unknown section [maxpol]"},
        {HEADER NET ", \"layers\": [{\"type\": \"max\",\n\"size\": 2}]}", ":3: a layer has only"},
        {HEADER NET
         ", \"layers\": [{\"type\": \"max\", \"keys\": {\"x\": \"\\\":\",\n\n\"size\": 0}}]}",
         ":4: size must be"},
        {HEADER NET ", \"layers\": [{\"type\": \"max\", \"keys\": {\n\"size\": null}}]}",
         ":3: size must be a number, a string or a flat array"},
        {HEADER NET ", \"layers\": [{\"type\": \"max\", \"keys\": {\n\"[a\": \"b]\"}}]}",
         ":3: \"[a\" is not the name of a key"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i][0]);
        CHECK(!network_load(write_text("bad.json", cases[i][0]), NULL, 0, &failure));
        CHECK_CONTAINS(failure.message, cases[i][1]);
    }
}
