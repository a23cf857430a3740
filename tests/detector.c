// The detector's pipeline, on the fake device.
#include "detect/detector.h"

#include "model/network.h"
#include "support/fake_device.h"
#include "support/networks.h"
#include "support/test.h"

// It has 16 x 16 x 2 boxes of 3 classes: more candidates than a detector first has room for.
static const char cfg[] = "[net]\nwidth=16\nheight=16\nchannels=3\n"
                          "[conv]\nfilters=8\nsize=3\npad=1\nactivation=leaky\n"
                          "[conv]\nfilters=16\nactivation=linear\n"
                          "[yolo]\nclasses=3\nnum=2\nanchors=1,1,2,3\n";

enum { PICTURES = 9, ALL_CANDIDATES = 16 * 16 * 2 * 3 };

static Image *seeded_pictures(void) {
    Image *images = scratch(PICTURES, sizeof *images);
    Random random = random_seeded(3);
    for (Image *image = images; image < images + PICTURES; image++) {
        *image = (Image){NULL, 5 + random_below(&random, 40), 5 + random_below(&random, 40), 3};
        image->pixels = scratch(image_bytes(image), 1);
        for (size_t i = 0; i < image_bytes(image); i++)
            image->pixels[i] = (uint8_t)random_bits(&random);
    }
    return images;
}

static DetectorOptions options_for(int batch, float threshold) {
    return (DetectorOptions){.program = {.batch = batch, .compile.precision = PRECISION_FP32},
                             .letterbox = true,
                             .threshold = threshold};
}

static Detector *create(const Network *network, Device *device, DetectorOptions options) {
    Detector *detector = detector_create(network, device, &options, &failure);
    MUST(detector);
    return detector;
}

static const Detections *detect(Detector *detector, const Image *image) {
    MUST(detector_submit(detector, image, 1, &failure));
    const Detections *found = detector_collect(detector, &failure);
    MUST(found);
    return found;
}

// Keeps the pipeline full, and compares each picture with what plain C finds in it alone.
static void check_pipeline(Detector *detector, Detector *plain, int least_count) {
    const Image *images = seeded_pictures();
    int batch = detector_batch(detector), submitted = 0;
    for (int collected = 0; collected < PICTURES; collected += batch) {
        for (; submitted < PICTURES && detector_pending(detector) < DETECTOR_DEPTH;
             submitted += batch)
            MUST(detector_submit(detector, images + submitted, min_int(batch, PICTURES - submitted),
                                 &failure));
        const Detections *found = detector_collect(detector, &failure);
        MUST(found);
        for (int i = 0; i < batch && collected + i < PICTURES; i++) {
            const Detections *expected = detect(plain, &images[collected + i]);
            CHECK(expected->count >= least_count && found[i].count == expected->count);
            assert_memory_equal(found[i].items, expected->items,
                                sizeof(Detection) * expected->count);
        }
    }
}

static void check_against_plain_detector(int seed, float threshold, int least_count) {
    set_case("seed %d", seed);
    Network *network = network_from_text(cfg);
    FakeDevice *fake = fake_device(seed);
    Detector *detector = create(network, &fake->device, options_for(1 + seed % 4, threshold));
    Detector *plain = create(network, plain_device(), options_for(1, threshold));
    check_pipeline(detector, plain, least_count);
    detector_free(detector);
    detector_free(plain);
    check_all_released(fake);
    network_free(network);
}

TEST(overlapping_batches_keep_their_own_results) {
    for (int seed = 0; seed < 24; seed++)
        check_against_plain_detector(seed, 0.012F, 1);
}

TEST(room_for_candidates_grows_while_another_batch_is_in_flight) {
    for (int seed = 0; seed < 8; seed++)
        check_against_plain_detector(seed, 0, ALL_CANDIDATES);
}

TEST(submitting_does_not_wait_for_the_batch_before) {
    Network *network = network_from_text(cfg);
    FakeDevice *fake = fake_device(1);
    Detector *detector = create(network, &fake->device, options_for(1, 0.5F));
    const Image *images = seeded_pictures();
    MUST(detector_submit(detector, images, 1, &failure));
    int waits = fake->host_waits;
    MUST(detector_submit(detector, images, 1, &failure));
    assert_int_equal(fake->host_waits, waits);
    CHECK(!detector_submit(detector, images, 1, &failure));
    detector_free(detector);
    check_all_released(fake);
    network_free(network);
}

TEST(an_automatic_batch_shrinks_and_a_named_one_fails) {
    Network *network = network_from_text(cfg);
    FakeDevice *fake = fake_device(1);
    fake->device.memory_bytes = 1500000;
    DetectorOptions options = options_for(256, 0.5F);
    CHECK(!detector_create(network, &fake->device, &options, &failure));
    CHECK_CONTAINS(failure.message, "test.cfg needs 7 MiB at batch 256");
    CHECK_CONTAINS(failure.message, "are free; try a smaller --batch");
    options.batch_may_shrink = true;
    Detector *detector = create(network, &fake->device, options);
    assert_int_equal(detector_batch(detector), 32);
    CHECK_CONTAINS(messages(), "using a batch of 32");
    detector_free(detector);
    fake->device.memory_bytes = 1000;
    CHECK(!detector_create(network, &fake->device, &options, &failure));
    CHECK_CONTAINS(failure.message, "at batch 1:");
    check_all_released(fake);
    network_free(network);
}

TEST(a_failed_allocation_in_a_batch_leaves_the_detector_usable) {
    Network *network = network_from_text(cfg);
    const Image *images = seeded_pictures();
    bool failed = true;
    for (int failing = 1; failed; failing++) {
        set_case("allocation %d", failing);
        FakeDevice *fake = fake_device(failing);
        Detector *detector = create(network, &fake->device, options_for(1, 0));
        fake->failing_allocation = fake->allocations + failing;
        failed = !detector_submit(detector, images, 1, &failure) ||
                 !detector_collect(detector, &failure);
        CHECK(failed ? failure.kind == ERROR_MEMORY : failing > 4);
        fake->failing_allocation = 0;
        assert_int_equal(detect(detector, images)->count, ALL_CANDIDATES);
        detector_free(detector);
        check_all_released(fake);
    }
    network_free(network);
}

TEST(an_overflow_of_half_precision_is_reported_with_its_cure) {
    Network *network = network_from_text(cfg);
    network->layers[0].parameters[0].values[0] = 1e5F;
    DetectorOptions options = options_for(1, 0.25F);
    options.program.compile.precision = PRECISION_FP16;
    Detector *detector = create(network, &fake_device(1)->device, options);
    const Detections *found = detect(detector, seeded_pictures());
    CHECK(found->not_finite && found->count == 0);
    program_explain_overflow(detector_program(detector), &failure);
    CHECK_CONTAINS(failure.message, "--precision bf16");
    detector_free(detector);
    network_free(network);
}

// Sums in another order may swap neighbours, so objects are matched by their box and class.
static void check_same_objects(const Detections *found, const Detections *expected) {
    assert_int_equal(found->count, expected->count);
    for (const Detection *at = found->items; at < found->items + found->count; at++) {
        const Detection *twin = expected->items, *end = twin + expected->count;
        while (twin < end && (twin->slot != at->slot || twin->class_id != at->class_id))
            twin++;
        CHECK(twin < end);
        CHECK_NEAR(at->confidence, twin->confidence, 1e-5);
        CHECK_ALL_NEAR((const float *)&at->box, (const float *)&twin->box, 4, 1e-4);
    }
}

TEST(gpu_resizes_decodes_and_suppresses_as_plain_c_does) {
    Device *gpu = test_gpu();
    Network *network = network_from_text(cfg);
    const Image *images = seeded_pictures();
    for (int variant = 0; variant < 4; variant++) {
        set_case("variant %d", variant);
        DetectorOptions options = options_for(PICTURES, variant == 0 ? 0 : 0.012F);
        options.letterbox = variant % 2;
        options.nms_threshold = variant < 2 ? 0 : 0.3F;
        Detector *detector = create(network, gpu, options),
                 *plain = create(network, plain_device(), options);
        MUST(detector_submit(detector, images, PICTURES, &failure));
        const Detections *found = detector_collect(detector, &failure);
        MUST(found);
        for (int i = 0; i < PICTURES; i++)
            check_same_objects(&found[i], detect(plain, &images[i]));
        detector_free(detector);
        detector_free(plain);
    }
    network_free(network);
}
