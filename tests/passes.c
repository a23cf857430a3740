// The passes must change no result.
#include "support/networks.h"
#include "support/test.h"

TEST(random_graphs_give_the_same_outputs_compiled) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        set_case("seed %d:\n%s", (int)seed, random_cfg(seed, 20));
        Network *network = network_from_text(random_cfg(seed, 20));
        check_against_plain(network, plain_device(), (ProgramOptions){.batch = 2}, 1e-5);
        network_free(network);
    }
}
