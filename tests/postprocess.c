// Decoding and suppression, against values worked by hand.
#include "ops/postprocess.h"

#include <string.h>

#include "model/network.h"
#include "support/networks.h"
#include "support/test.h"

enum { CAPACITY = 8 };

typedef struct {
    DetectionCounts counts;
    Detection items[CAPACITY];
} Found;

// The head has two cells side by side, two classes and one anchor: half the network's width by a
// quarter of its height.
static Found decode_head(const char *keys, const float values[14], float threshold) {
    Network *network =
        network_from_text(text_of("[net]\nwidth=64\nheight=32\nchannels=7\n[maxpool]\nstride=32\n"
                                  "[yolo]\nclasses=2\nnum=2\nanchors=1,1, 32,8\nmask=1\n%s",
                                  keys));
    Placement placement = place_picture(640, 480, network->input, FIT_STRETCH);
    HeadView head = {network->layers[1].head, {(void *)values, VALUE_FP32, 1, 1, 2, 7, 7}};
    Found found;
    postprocess(&(Postprocessing){&head,
                                  1,
                                  &placement,
                                  1,
                                  threshold,
                                  head.head->best_class,
                                  {0.45F, head.head->nms_kind, head.head->nms_beta, false},
                                  0,
                                  CAPACITY,
                                  NULL,
                                  &found.counts,
                                  found.items,
                                  0,
                                  NULL});
    sort_by_confidence(found.items, found.counts.kept);
    network_free(network);
    return found;
}

static void check_detection(Detection found, int class_id, float confidence, Box box) {
    assert_int_equal(found.class_id, class_id);
    CHECK_NEAR(found.confidence, confidence, 1e-6);
    CHECK_ALL_NEAR(((float[]){found.box.x, found.box.y, found.box.width, found.box.height}),
                   ((float[]){box.x, box.y, box.width, box.height}), 4, 1e-6);
}

// The logistic function of ln 3 is 0.75.
TEST(a_box_decodes_from_its_cell_and_anchor) {
    float ln3 = logf(3);
    const float values[] = {0, 0, 0, 0, -9, 9, 9, ln3, -ln3, logf(2), 0, ln3, 0, ln3};
    Found found = decode_head("", values, 0.25F);
    assert_int_equal(found.counts.kept, 2);
    check_detection(found.items[0], 1, 0.5625F, (Box){0.875F, 0.25F, 1, 0.25F});
    check_detection(found.items[1], 0, 0.375F, (Box){0.875F, 0.25F, 1, 0.25F});
    found = decode_head("scale_x_y=1.2\n", values, 0.5F);
    assert_int_equal(found.counts.kept, 1);
    check_detection(found.items[0], 1, 0.5625F, (Box){0.9F, 0.2F, 1, 0.25F});
}

TEST(new_coords_square_the_size_and_a_score_must_exceed_the_threshold) {
    const float values[14] = {0.75F, 0.5F, 0.25F, 1, 0.5F, 0.75F, 0.5F};
    Found found = decode_head("new_coords=1\nscale_x_y=2\n", values, 0.25F);
    assert_int_equal(found.counts.kept, 1);
    check_detection(found.items[0], 0, 0.375F, (Box){0.5F, 0.5F, 0.125F, 1});
}

TEST(a_value_that_is_not_finite_is_reported) {
    for (int i = 0; i < 7; i++) {
        float values[14] = {0, 0, 0, 0, 5, 5, 5};
        CHECK(!decode_head("", values, 0.25F).counts.not_finite);
        values[i] = NAN;
        CHECK(decode_head("", values, 0.25F).counts.not_finite);
    }
}

// Two unit boxes a quarter apart: the IoU is 0.6, and distance over diagonal, squared, is 1/41.
TEST(each_kind_of_nms_has_its_overlap) {
    Box a = {0.5F, 0.5F, 1, 1}, b = {0.75F, 0.5F, 1, 1};
    CHECK_NEAR(box_overlap(a, b, NMS_IOU, 1), 0.6, 1e-6);
    CHECK_NEAR(box_overlap(a, b, NMS_GREEDY, 1), 0.6 - 0.107728, 1e-6);
    CHECK_NEAR(box_overlap(a, b, NMS_DIOU, 1), 0.6 - 1. / 41, 1e-6);
    CHECK_NEAR(box_overlap((Box){0}, (Box){0}, NMS_DIOU, 1), 0, 0);
}

// The cells predict boxes of 1.5 by 0.25 that lie 0.5 apart: the IoU is 0.5, and distance over
// diagonal, squared, is 4/65.
TEST(the_head_chooses_the_kind_of_nms) {
    float ln3 = logf(3);
    const float values[] = {0, 0, ln3, 0, 9, 9, -9, 0, 0, ln3, 0, 9, 8, -9};
    assert_int_equal(decode_head("", values, 0.25F).counts.kept, 1);
    assert_int_equal(decode_head("nms_kind=cornersnms\n", values, 0.25F).counts.kept, 1);
    assert_int_equal(decode_head("nms_kind=greedynms\nbeta_nms=2\n", values, 0.25F).counts.kept, 2);
    assert_int_equal(decode_head("nms_kind=diounms\nbeta_nms=2\n", values, 0.25F).counts.kept, 1);
    assert_int_equal(decode_head("nms_kind=diounms\n", values, 0.25F).counts.kept, 2);
}

TEST(only_a_surviving_box_of_the_same_class_suppresses) {
    const Detection row[] = {{{0.5F, 0, 1, 1}, 0.7F, 0, 0, 0, NULL},
                             {{0.25F, 0, 1, 1}, 0.8F, 0, 1, 0, NULL},
                             {{0, 0, 1, 1}, 0.9F, 0, 2, 0, NULL},
                             {{0, 0, 1, 1}, 0.1F, 1, 2, 0, NULL}};
    Detection found[COUNT_OF(row)];
    memcpy(found, row, sizeof row);
    assert_int_equal(suppress_overlaps(found, COUNT_OF(row), &(Nms){0}), 4);
    assert_int_equal(suppress_overlaps(found, COUNT_OF(row), &(Nms){.threshold = 0.45F}), 3);
    sort_by_confidence(found, 3);
    CHECK(found[0].slot == 2 && found[1].slot == 0 && found[2].class_id == 1);
}
