// nn detect beside Darknet's own detections for real models.
#include "image/decode.h"
#include "image/encode.h"
#include "model/network.h"
#include "support/records.h"

#define THRESHOLD 0.25

static const char *const detectors[] = {"yolo-fastest-1.1", "yolo-fastest-1.1-xl", "nano-voc",
                                        "yoloface-500k-v2"};

static Records detect_with(const char *model, const char *input, const char *device,
                           const char *precision) {
    Outcome outcome = NN("detect", shared_path(text_of("models/%s.cfg", model)),
                         shared_path(text_of("models/%s.weights", model)), input, "--format",
                         "jsonl", "--device", device, "--precision", precision);
    return parse_records(CHECK_STATUS(outcome, 0).out);
}

static Box clipped_to(Box box, const Record *record) {
    float width = (float)record->width, height = (float)record->height;
    box = box_clipped((Box){box.x / width, box.y / height, box.width / width, box.height / height});
    return (Box){box.x * width, box.y * height, box.width * width, box.height * height};
}

static bool agree(const FoundObject *a, const FoundObject *b, const Record *record, bool half) {
    Box p = clipped_to(a->box, record), q = clipped_to(b->box, record);
    if (a->class_id != b->class_id)
        return false;
    if (half)
        return fabs(a->confidence - b->confidence) <= 0.03 && box_iou(p, q) >= 0.9;
    return fabs(a->confidence - b->confidence) <= 0.002 && fabsf(p.x - q.x) <= 0.25 &&
           fabsf(p.y - q.y) <= 0.25 && fabsf(p.width - q.width) <= 0.5 &&
           fabsf(p.height - q.height) <= 0.5;
}

// In half precision an object that is close to the threshold may come or go.
static const FoundObject *first_unmatched(const Record *these, const Record *those, bool half) {
    for (const FoundObject *a = these->objects; a < these->objects + these->count; a++) {
        bool matched = half && a->confidence <= THRESHOLD + 0.03;
        for (int i = 0; i < those->count; i++)
            matched |= agree(a, &those->objects[i], these, half);
        if (!matched)
            return a;
    }
    return NULL;
}

static void check_each_has_a_match(const Record *these, const Record *those, bool half) {
    const FoundObject *a = first_unmatched(these, those, half);
    if (a)
        FAIL_TEST("%s: no match for %s, %f, centred at %.1f, %.1f", these->file, a->name,
                  a->confidence, a->box.x, a->box.y);
}

static void check_detectors(const char *device, const char *precision, bool half) {
    for (int i = 0; i < COUNT_OF(detectors); i++) {
        set_case("%s on %s in %s", detectors[i], device, precision);
        Records expected =
            parse_records(read_text(shared_path(text_of("expected/%s.jsonl", detectors[i]))));
        const char *list = "";
        for (int j = 0; j < expected.count; j++)
            list = text_of("%s%s/%s\n", list, shared_path("images"), expected.items[j].file);
        Records found = detect_with(detectors[i], write_text("list.txt", list), device, precision);
        CHECK(expected.count > 0 && found.count == expected.count);
        for (int j = 0; j < expected.count; j++) {
            const Record *ours = &found.items[j], *darknet = &expected.items[j];
            CHECK(ours->width == darknet->width && ours->height == darknet->height);
            CHECK(half || ours->count == darknet->count);
            check_each_has_a_match(darknet, ours, half);
            check_each_has_a_match(ours, darknet, half);
        }
    }
}

// Inverts the rows of a picture that the middle row of the network's input is made from.
static const char *with_wrong_row(const char *file, int input_height) {
    Image image;
    MUST(image_load(shared_path(text_of("images/%s", file)), 3, &image, &failure));
    Blend rows = blend_at(input_height / 2, input_height, image.height);
    for (uint8_t *at = image_at(&image, 0, rows.first); at < image_at(&image, 0, rows.second + 1);
         at++)
        *at = 255 - *at;
    MUST(image_save(&image, file, &failure));
    image_free(&image);
    return file;
}

static bool notices_wrong_row(const char *model, bool half) {
    Network *network =
        network_load(shared_path(text_of("models/%s.cfg", model)), NULL, 0, &failure);
    MUST(network);
    int height = network->input.height;
    network_free(network);
    Records expected = parse_records(read_text(shared_path(text_of("expected/%s.jsonl", model))));
    for (const Record *at = expected.items; at < expected.items + expected.count; at++) {
        Records found = detect_with(model, with_wrong_row(at->file, height), "cpu", "fp32");
        if (first_unmatched(at, found.items, half) || first_unmatched(found.items, at, half))
            return true;
    }
    return false;
}

TEST(a_wrong_input_row_fails_these_comparisons) {
    skip_under_sanitizers();
    for (int i = 0; i < COUNT_OF(detectors); i++) {
        set_case("%s", detectors[i]);
        CHECK(notices_wrong_row(detectors[i], false));
    }
    CHECK(notices_wrong_row(detectors[0], true));
}

TEST(plain_c_gives_darknets_boxes) {
    skip_under_sanitizers();
    check_detectors("cpu:plain", "fp32", false);
}

TEST(the_fast_cpu_path_gives_darknets_boxes) {
    check_detectors("cpu", "fp32", false);
}

TEST(the_gpu_gives_darknets_boxes_in_fp32) {
    test_gpu();
    check_detectors("gpu", "fp32", false);
}

TEST(the_gpu_gives_darknets_boxes_in_fp16) {
    test_gpu();
    check_detectors("gpu", "fp16", true);
}
