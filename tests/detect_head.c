// [detect]: its decodings against values worked by hand, and devices against plain C.
#include "detect/detector.h"
#include "detect/tiles.h"
#include "model/network.h"
#include "support/cases.h"
#include "support/fake_device.h"

#define LN3 1.0986123F // its logistic function is 0.75

// A part of a head that gives these values in every cell.
static const char *constant(const char *name, int stride, Values values, FloatList *biases) {
    for (size_t i = 0; i < values.count; i++)
        APPEND(biases->items, biases->count, values.values[i]);
    return text_of(
        "[route]\nlayers=input\n[conv]\nname=%s\nfilters=%zu\nstride=%d\nactivation=linear\n", name,
        values.count, stride);
}

typedef struct {
    const char *keys;
    Values boxes, scores, other; // `other` is a layer of that name
} Worked;

// The network's input is 16 x 8, with two cells side by side. The picture is twice as large.
static Detections detect_worked(Worked worked, float nms_threshold) {
    FloatList biases = {0};
    const char *boxes = constant("b", 8, worked.boxes, &biases),
               *scores = constant("s", 8, worked.scores, &biases);
    const char *other =
        constant("other", 8, worked.other.count ? worked.other : VALUES(0), &biases);
    Network *network = network_from_text(
        cfg_text((Shape){3, 8, 16}, text_of("%s%s%s[detect]\nclasses=2\nboxes=b\nscores=s\n%s",
                                            boxes, scores, other, worked.keys)));
    for (int layer = 1, next = 0; layer < 6; layer += 2)
        for (int i = 0; i < network->layers[layer].shape.channels; i++)
            network->layers[layer].parameters[0].values[i] = biases.items[next++];
    free(biases.items);
    DetectorOptions options = {
        .program.batch = 1, .threshold = 0.25F, .nms_threshold = nms_threshold};
    Detector *detector = detector_create(network, plain_device(), &options, &failure);
    MUST(detector);
    Image black = {.pixels = scratch(512, 3), .width = 32, .height = 16, .channels = 3};
    MUST(detector_submit(detector, &black, 1, &failure));
    const Detections *found = detector_collect(detector, &failure);
    MUST(found);
    Detection *items = scratch(4, sizeof *items);
    for (int i = 0; i < found->count; i++) {
        const Geometry *geometry = found->items[i].geometry;
        items[i] = found->items[i];
        if (geometry)
            items[i].geometry =
                memcpy(scratch(geometry_bytes(geometry), 1), geometry, geometry_bytes(geometry));
    }
    Detections result = {items, found->count, found->not_finite};
    detector_free(detector);
    network_free(network);
    return result;
}

static void check_second_cell(Worked worked, float confidence, Box box) {
    Detections found = detect_worked(worked, 0);
    assert_int_equal(found.count, 2);
    assert_int_equal(found.items[1].class_id, 1);
    CHECK_NEAR(found.items[1].confidence, confidence, 1e-6);
    CHECK_ALL_NEAR((const float *)&found.items[1].box, (const float *)&box, 4, 1e-6);
}

TEST(each_decoding_gives_its_box_and_the_best_class) {
    Values scores = VALUES(0, LN3), none = {0}, bins = VALUES(0, LN3, LN3, 0, 0, 0, 0, LN3);
    check_second_cell((Worked){"", VALUES(1, 0.25F, 0, 0.5F), scores, none}, 0.75F,
                      (Box){0.5F, 0.625F, 0.5F, 0.75F});
    check_second_cell((Worked){"bins=2", bins, scores, none}, 0.75F,
                      (Box){0.6875F, 0.75F, 0.625F, 1});
    check_second_cell((Worked){"bins=2\nbin_values=0,2", bins, scores, none}, 0.75F,
                      (Box){0.625F, 1, 1.25F, 2});
    check_second_cell((Worked){"decoding=yolox\nobjectness=other", VALUES(0.5F, 0.25F, LN3, 0),
                               scores, VALUES(LN3)},
                      0.5625F, (Box){0.75F, 0.25F, 1.5F, 1});
    check_second_cell((Worked){"decoding=yolov5\nanchors=1,1,4,2",
                               VALUES(0, 0, 0, 0, LN3, 0, LN3, 0), VALUES(-9, -9, 0, LN3), none},
                      0.75F, (Box){1, 0.5F, 0.5625F, 0.25F});
}

// The two cells' boxes have an IoU of 0.6.
TEST(the_keys_choose_which_objects_are_kept) {
    static const struct {
        const char *keys;
        int count;
    } cases[] = {{"", 1},
                 {"best_class=0", 2},
                 {"best_class=0\nagnostic_nms=1", 1},
                 {"end_to_end=1", 4},
                 {"end_to_end=1\nmax_objects=3", 3},
                 {"end_to_end=1\nmin_confidence=.6", 2}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i].keys);
        Detections found =
            detect_worked((Worked){cases[i].keys, VALUES(2, 2, 2, 2), VALUES(0, LN3), {0}}, 0.45F);
        assert_int_equal(found.count, cases[i].count);
        assert_int_equal(found.items[0].class_id, 1);
    }
}

TEST(a_value_that_is_not_finite_is_reported) {
    Values ones = VALUES(1, 1, 1, 1), scores = VALUES(1, 1);
    CHECK(detect_worked((Worked){"", ones, VALUES(-9, NAN), {0}}, 0).not_finite);
    CHECK(detect_worked((Worked){"", ones, VALUES(-9, -INFINITY), {0}}, 0).not_finite);
    CHECK(detect_worked((Worked){"", VALUES(1, 1, NAN, 1), scores, {0}}, 0).not_finite);
    CHECK(
        detect_worked((Worked){"objectness=other", ones, scores, VALUES(INFINITY)}, 0).not_finite);
    CHECK(
        detect_worked((Worked){"keypoints=other", ones, scores, VALUES(0, NAN, 0)}, 0).not_finite);
}

static void check_point(GeometryPoint point, float x, float y, float confidence) {
    CHECK_ALL_NEAR(((float[]){point.x, point.y, point.confidence}), ((float[]){x, y, confidence}),
                   3, 1e-6);
}

TEST(keypoints_decode_from_their_cell_and_follow_their_tile) {
    Values boxes = VALUES(0.25F, 0.25F, 0.25F, 0.25F), scores = VALUES(0, 1);
    Detections found = detect_worked(
        (Worked){"keypoints=other\nkeypoint_values=2\nkeypoint_scale=1\nkeypoint_offset=.5", boxes,
                 scores, VALUES(0, 0, 1, 2)},
        0);
    check_point(geometry_keypoints(found.items[1].geometry)[1], 1.25F, 2.5F, 1);
    found =
        detect_worked((Worked){"keypoints=other", boxes, scores, VALUES(0.25F, 0.125F, LN3)}, 0);
    check_point(geometry_keypoints(found.items[1].geometry)[0], 0.75F, 0.25F, 0.75F);

    Tiling tiling = tiling_create(64, 16, 32, 16);
    tiling_add(&tiling, 2, &found.items[1], 1);
    int count;
    Detection *merged = tiling_merge(&tiling, &count);
    tiling_free(&tiling);
    check_point(geometry_keypoints(merged->geometry)[0], 0.875F, 0.25F, 0.75F);
    free(merged);
}

// The box runs from 1.6 to 6.4 both ways, so it has the pixels 2 to 6.
TEST(a_mask_is_cropped_to_its_box) {
    Detections found =
        detect_worked((Worked){"masks=other\nprototypes=other", VALUES(0.3F, 0.3F, 0.3F, 0.3F),
                               VALUES(0, 1), VALUES(1, -2)},
                      0);
    const Geometry *geometry = found.items[0].geometry;
    assert_int_equal(geometry->vertex_count, 8);
    for (const GeometryPoint *at = geometry_vertices(geometry);
         at < geometry_vertices(geometry) + 8; at++)
        CHECK_NEAR(fmaxf(fabsf(16 * at->x - 4.5F), fabsf(8 * at->y - 4.5F)), 2.45, 1e-5);
}

TEST(random_weights_leave_most_cells_empty) {
    Network *network = network_from_text(cfg_text(
        (Shape){3, 8, 8}, "[conv]\nfilters=4\nactivation=linear\n[conv]\nfilters=2\nactivation="
                          "linear\n[route]\nlayers=1\n[detect]\nclasses=2\nboxes=0\nscores=2"));
    for (int i = 0; i < 2; i++)
        CHECK(network->layers[1].parameters[0].values[i] < -3 &&
              network->layers[0].parameters[0].values[i] > -1);
    network_free(network);
}

TEST(faults_get_their_line_and_cure) {
    static const char *const cases[][2] = {
        {"", ":11: [detect] needs boxes and scores"},
        {"boxes=a,b\nscores=a", ":13: scores has 1 layers and boxes has 2"},
        {"boxes=a\nscores=b\nclasses=4", ":13: layer 1 is 2x2, and the boxes of its scale are 4x4"},
        {"boxes=a\nscores=a", ":13: layer 0, on line 5, gives 4 channels, and scores needs 80"},
        {"boxes=a\nscores=a\nclasses=4\nkeypoints=a", "keypoints needs 6"},
        {"boxes=a\nscores=a\nmasks=a", "masks and prototypes go together"},
        {"boxes=a\nscores=a\ndecoding=yolov5", "anchors has 0 numbers"},
        {"boxes=a\nscores=a\nbins=2\nbin_values=1", ":15: bin_values has 1 numbers"},
        {"boxes=a\nscores=a\n[yolo]", "must be the only head; remove the [yolo] on line 14"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i][0]);
        const char *layers =
            text_of("[empty]\nname=a\n[max]\nname=b\nstride=2\n\n[detect]\n%s", cases[i][0]);
        CHECK(!network_load(write_text("a.cfg", cfg_text((Shape){4, 4, 4}, layers)), NULL, 0,
                            &failure));
        CHECK_CONTAINS(failure.message, cases[i][1]);
    }
}

#define PART(name, filters, stride)                                                                \
    "[route]\nlayers=0\n[conv]\nname=" name "\nfilters=" #filters "\nstride=" #stride              \
    "\nactivation=linear\n"
#define PARTS(name, filters) PART(name "0", filters, 1) PART(name "1", filters, 2)
#define HEAD(boxes, scores)                                                                        \
    PARTS("b", boxes) PARTS("s", scores) "[detect]\nboxes=b0,b1\nscores=s0,s1\n"

static const char *const heads[] = {
    "[net]\ninterpolation=opencv\nletter_box_style=ultralytics\n%s" PARTS("k", 15)
        HEAD(16, 11) "classes=11\nbins=4\nkeypoints=k0,k1",
    "[net]\ninterpolation=opencv\nletter_box_style=yolox\nchannel_order=bgr\n%s" PARTS("o", 1)
        HEAD(4, 3) "classes=3\ndecoding=yolox\nobjectness=o0,o1\nbest_class=0",
    "[net]\nmean=.5,.4,.3\nstd=.5\n%s" HEAD(4, 9) "classes=9\nend_to_end=1\nmax_objects=50",
    "[net]\n%s" PARTS("m", 12) PART("p", 12, 2)
        HEAD(32, 2) "classes=2\nbins=8\nmasks=m0,m1\nprototypes=p\nagnostic_nms=1",
    "[net]\n%s" PARTS("m", 6) PART("p", 3, 4)
        HEAD(8, 6) "classes=3\ndecoding=yolov5\nanchors=2,3,4,2,5,5,9,7\nmasks=m0,m1\nprototypes=p",
    "[net]\n%s" PART("y", 16, 1) "[yolo]\nclasses=3\nnum=2\nanchors=1,1,2,3\nbest_class=1"};

static bool is_near(float a, float b) {
    return fabsf(a - b) <= 1e-4F * fmaxf(fabsf(b), 1);
}

static bool same_object(const Detection *a, const Detection *b) {
    bool same = a->slot == b->slot && a->class_id == b->class_id &&
                is_near(a->confidence, b->confidence) && is_near(a->box.x, b->box.x) &&
                is_near(a->box.y, b->box.y) && is_near(a->box.width, b->box.width) &&
                is_near(a->box.height, b->box.height) &&
                geometry_bytes(a->geometry) == geometry_bytes(b->geometry);
    for (int i = 0;
         same && a->geometry && i < a->geometry->keypoint_count + a->geometry->vertex_count; i++) {
        GeometryPoint own = geometry_keypoints(a->geometry)[i],
                      other = geometry_keypoints(b->geometry)[i];
        same = is_near(own.x, other.x) && is_near(own.y, other.y) &&
               is_near(own.confidence, other.confidence);
    }
    return same;
}

// Rounding may turn a rare close decision of NMS or of a mask, so 1 object in 200 may differ.
static void check_same_objects(const Detections *found, const Detections *expected) {
    int matches = 0;
    for (int i = 0; i < found->count; i++)
        for (int j = 0; j < expected->count; j++)
            matches += same_object(&found->items[i], &expected->items[j]);
    CHECK(expected->count > 0);
    CHECK_NEAR(matches, expected->count, expected->count / 200.0);
    CHECK_NEAR(found->count, expected->count, expected->count / 200.0);
}

static void check_on(Device *device, const char *head, int side) {
    enum { PICTURES = 2 };
    set_case("at %d: %s", side, head);
    const char *mark = strstr(head, "%s");
    Network *network = network_from_text(text_of("%.*swidth=%d\nheight=%d\nchannels=3\n[conv]"
                                                 "\nfilters=8\nsize=3\npad=1\nactivation=silu\n%s",
                                                 (int)(mark - head), head, side, side, mark + 2));
    Image images[PICTURES];
    Random random = random_seeded(5);
    for (int i = 0; i < PICTURES; i++) {
        images[i] = (Image){.width = 2 * side + 1, .height = 2 * side + 1 - i, .channels = 3};
        images[i].pixels = scratch(image_bytes(&images[i]), 1);
        for (size_t j = 0; j < image_bytes(&images[i]); j++)
            images[i].pixels[j] = (uint8_t)random_bits(&random);
    }
    DetectorOptions options = {.program = {.batch = PICTURES, .compile.precision = PRECISION_FP32},
                               .letterbox = true,
                               .nms_threshold = 0.6F};
    Detector *detectors[2];
    const Detections *found[2];
    for (int i = 0; i < 2; i++) {
        MUST(detectors[i] =
                 detector_create(network, i ? plain_device() : device, &options, &failure));
        MUST(detector_submit(detectors[i], images, PICTURES, &failure));
        MUST(found[i] = detector_collect(detectors[i], &failure));
    }
    for (int i = 0; i < PICTURES; i++)
        check_same_objects(&found[0][i], &found[1][i]);
    detector_free(detectors[0]);
    detector_free(detectors[1]);
    network_free(network);
}

TEST(a_fake_device_agrees_with_plain_c) {
    for (int i = 0; i < COUNT_OF(heads); i++)
        check_on(&fake_device(i)->device, heads[i], 24);
}

// The larger size has several runs to merge, and classes that are left to the host's NMS.
TEST(gpu_agrees_with_plain_c) {
    for (int i = 0; i < 2 * COUNT_OF(heads); i++)
        check_on(test_gpu(), heads[i / 2], i % 2 ? 72 : 24);
}
