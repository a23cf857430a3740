// NMS with its spatial index, against the definition.
#include "ops/nms.h"

#include "base/random.h"
#include "support/test.h"

enum { COUNT = 1500 };

static int suppress_by_definition(Detection *found, int count, const Nms *nms) {
    sort_by_confidence(found, count);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        bool is_suppressed = false;
        for (int j = 0; j < kept; j++)
            is_suppressed |=
                (nms->is_agnostic || found[j].class_id == found[i].class_id) &&
                box_overlap(found[j].box, found[i].box, nms->kind, nms->beta) > nms->threshold;
        if (!is_suppressed)
            found[kept++] = found[i];
    }
    return kept;
}

TEST(many_boxes_of_all_sizes_are_suppressed_as_by_definition) {
    for (int seed = 0; seed < 8; seed++) {
        set_case("seed %d", seed);
        Random random = random_seeded((uint64_t)seed);
        Detection *found = scratch(COUNT, sizeof *found), *expected = scratch(COUNT, sizeof *found);
        for (int i = 0; i < COUNT; i++) {
            float size = i % 50 ? 0.12F : 1;
            Box box = {random_uniform(&random, -0.1F, 1.1F), random_uniform(&random, -0.1F, 1.1F),
                       random_uniform(&random, 0, size), random_uniform(&random, 0, size)};
            found[i] = expected[i] = (Detection){.box = box,
                                                 .confidence = (float)random_below(&random, 99),
                                                 .class_id = random_below(&random, 2),
                                                 .slot = i};
        }
        Nms nms = {seed < 4 ? 0.3F : 0.02F, (NmsKind)(seed % 3), 0.6F, seed % 2};
        int kept = suppress_overlaps(found, COUNT, &nms);
        CHECK(kept > 200 && kept < COUNT);
        assert_int_equal(kept, suppress_by_definition(expected, COUNT, &nms));
        sort_by_confidence(found, kept);
        for (int i = 0; i < kept; i++)
            assert_int_equal(found[i].slot, expected[i].slot);
    }
}
