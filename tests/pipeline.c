// The pipeline from inputs to results, on fake devices.
#include "detect/pipeline.h"

#include <string.h>

#include "model/network.h"
#include "model/weights.h"
#include "support/fake_device.h"
#include "support/records.h"

enum { PICTURES = 23 };

static Network *write_spots(void) {
    write_spot_model();
    for (int i = 0; i < PICTURES; i++)
        write_spot_picture(text_of("in/%02d.png", i), i % 16);
    write_text("in/07.png", "damaged");
    Network *network = network_load("spot.cfg", NULL, 0, &failure);
    MUST(network && weights_load(network, "spot.weights", &failure));
    return network;
}

// A line for each frame and each object.
static const char *detect_folder(const Network *network, Device **devices, int count,
                                 PipelineOptions options) {
    options.detector.threshold = 0.25F;
    options.detector.program.compile.precision = PRECISION_FP32;
    Inputs *inputs = inputs_open((const char *[]){"in"}, 1, &(InputOptions){.names_outputs = true});
    Frames *frames = frames_open(inputs, (FrameOptions){.channels = 3, .threads = 3}, &failure);
    Pipeline *pipeline = pipeline_create(network, devices, count, frames, &options, &failure);
    MUST(pipeline);
    const char *lines = "";
    for (FrameResult result;; frame_result_free(&result)) {
        MUST(pipeline_next(pipeline, &result, &failure));
        if (!result.frame)
            break;
        lines = text_of("%s%s\n", lines, result.frame->input.path);
        for (const Detection *at = result.objects; at < result.objects + result.count; at++)
            lines = text_of("%s%.3f %.3f\n", lines, at->box.x, at->box.y);
    }
    pipeline_free(pipeline);
    frames_close(frames);
    inputs_close(inputs);
    return lines;
}

static void check_two_devices(bool tiles) {
    Network *network = write_spots();
    PipelineOptions options = {.detector.program.batch = 1, .tiles = tiles};
    const char *expected = detect_folder(network, (Device *[]){plain_device()}, 1, options);
    CHECK_CONTAINS(expected, "in/07.png\nin/08.png\n0.");
    for (int batch = 1; batch <= 4; batch += 3) {
        FakeDevice *a = fake_device((uint64_t)batch), *b = fake_device((uint64_t)batch + 1);
        options.detector.program.batch = batch;
        assert_string_equal(
            detect_folder(network, (Device *[]){&a->device, &b->device}, 2, options), expected);
        CHECK(a->uploads >= 6 && b->uploads >= 6);
        check_all_released(a);
        check_all_released(b);
    }
    network_free(network);
}

TEST(two_devices_give_one_devices_output_in_order) {
    check_two_devices(false);
}

TEST(a_pictures_tiles_may_go_to_two_devices) {
    check_two_devices(true);
}

static void check_kept_layers(Device *device) {
    Network *network = write_spots();
    PipelineOptions options = {
        .detector.program = {.batch = 4, .kept_layers = (int[]){1}, .kept_count = 1},
        .keep_folder = "device"};
    detect_folder(network, &device, 1, options);
    options.keep_folder = "plain";
    detect_folder(network, (Device *[]){plain_device()}, 1, options);
    for (int i = 8; i < PICTURES; i++) {
        float values[2][7 * 16];
        for (int side = 0; side < 2; side++)
            memcpy(values[side],
                   read_text(text_of("%s/%02d.1.npy", side ? "plain" : "device", i)) + 128,
                   sizeof values[0]);
        CHECK_ALL_NEAR(values[0], values[1], COUNT_OF(values[0]), 1e-4);
    }
    network_free(network);
}

TEST(kept_layers_belong_to_their_own_batch) {
    check_kept_layers(&fake_device(1)->device);
}

TEST(gpu_keeps_the_layers_that_plain_c_does) {
    check_kept_layers(test_gpu());
}

TEST(a_gpu_named_twice_gives_its_own_output_in_order) {
    test_gpu();
    network_free(write_spots());
    const char *expected = CHECK_STATUS(NN(SPOT, "in"), 1).out;
    assert_string_equal(NN(SPOT, "in", "--device", "gpu:0,0", "--batch", "2").out, expected);
}
