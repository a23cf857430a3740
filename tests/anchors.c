// nn anchors.
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"

TEST(it_finds_the_clusters_in_network_pixels) {
    write_toy_data();
    for (int i = 0; i < TOY_TRAIN; i++)
        write_text(text_of("images/%d.txt", i),
                   i % 3 ? i % 3 == 1 ? "0 .5 .5 .5 .7\n" : "0 .5 .5 .5 .8\n"
                         : "1 .5 .5 .125 .25\n");
    Outcome outcome = NN("anchors", "toy.data", write_toy_cfg("width=64\n", ""), "--count", "2");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 0).out, "anchors = 8,8, 32,24\n");
    CHECK_STATUS(NN("anchors", "toy.data", "toy.cfg", "--count", "25"), 1);
}
