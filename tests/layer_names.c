// name= on a layer, and slices in [route].
#include "model/network.h"
#include "support/cases.h"

TEST(keys_take_names_and_routes_take_slices) {
    check_case((Case){{4, 1, 1},
                      "[activation]\nname=c2f.in\nactivation=relu\n"
                      "[route]\nname=low\nlayers=input[0:2]\n"
                      "[route]\nlayers=c2f.in[2:4]\n[shortcut]\nfrom=low\n[sam]\nfrom=low\n"
                      "[route]\nlayers=-1, 0[3:4], c2f.in[0:1], c2f.in[1:3]",
                      .input = VALUES(-1, 2, 3, 4),
                      .output = VALUES(-2, 12, 4, 0, 2, 3)});
}

static Network *load(const char *layers, const char *override) {
    const char *path = write_text("a.cfg", cfg_text((Shape){4, 2, 2}, layers));
    return network_load(path, &override, override != NULL, &failure);
}

TEST(set_finds_a_layer_by_a_name_with_dots) {
    Network *network = load("[conv]\n[conv]\nname=a.b\n[conv]\nname=a", "a.b.filters=7");
    MUST(network);
    for (int i = 0; i < 3; i++)
        assert_int_equal(network->layers[i].shape.channels, i == 1 ? 7 : 1);
    network_free(network);
}

TEST(names_that_nothing_uses_cannot_break_a_cfg) {
    Network *network = load("[conv]\nname=a\n[conv]\nname=a\n[conv]\nname=3/x", NULL);
    MUST(network);
    CHECK_CONTAINS(messages(), ":10: name=3/x is ignored");
    network_free(network);
}

TEST(faults_get_their_line_and_cure) {
    static const char *const cases[][2] = {
        {"[route]\nlayers=stme", ":8: no layer has name=stme; did you mean stem?"},
        {"[route]\nlayers=later\n[empty]\nname=later", ":8: later is the layer on line 9"},
        {"[empty]\nname=stem\n[route]\nlayers=stem", "lines 5 and 7 both have name=stem"},
        {"[route]\nlayers=stem[2:5]", ":8: the slice [2:5] reaches past the 4 channels"},
        {"[route]\nlayers=stem[2:2]", ":8: [2:2] is not a slice"},
        {"[route]\nlayers=stem[2]", ":8: [2] is not a slice"},
        {"[route]\nlayers=stem[1:2]x", "is not a slice"},
        {"[route]\nlayers=stem[0:99999999999]", "is not a slice"},
        {"[shortcut]\nfrom=stem[0:2]", ":8: from takes whole layers"},
        {"[sam]\nfrom=stem,stem", ":8: [sam] takes one layer"},
        {"[conv]\nshare_index=input", ":8: share_index must name a convolution"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i][0]);
        CHECK(!load(text_of("[empty]\nname=stem\n%s", cases[i][0]), NULL));
        CHECK_CONTAINS(failure.message, cases[i][1]);
    }
}
