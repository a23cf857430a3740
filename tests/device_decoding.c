// Decoding on a device gives the frames, pictures and messages that the CPU gives.
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "image/encode.h"
#include "input/frames.h"
#include "support/fake_decoders.h"
#include "support/records.h"

typedef struct {
    const char **words;
    int count;
} Paths;

#define PATHS(...)                                                                                 \
    ((Paths){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

static Image upright_copy(const Frame *frame) {
    Picture picture = frame->picture;
    Device *device = frame->device;
    if (device) {
        uint8_t *copy = scratch(picture_bytes(&picture), 1);
        MUST(device->backend->copy(device, 0, copy, picture.planes[0].start,
                                   picture_bytes(&picture), &failure) &&
             device->backend->finish(device, 0, &failure));
        picture = picture_packed_at(&picture, copy);
    }
    Image image;
    MUST(picture_to_image(&picture, 3, &image, &failure));
    return image;
}

static void check_same_pixels(const Frame *frame, const Frame *expected, int tolerance) {
    Image image = upright_copy(frame), reference = upright_copy(expected);
    CHECK(image.width == reference.width && image.height == reference.height);
    CHECK(frame->image.width == image.width && frame->image.height == image.height);
    int worst = 0;
    for (size_t i = 0; i < image_bytes(&image); i++)
        worst = max_int(worst, abs(image.pixels[i] - reference.pixels[i]));
    image_free(&image);
    image_free(&reference);
    CHECK_NEAR(worst, 0, tolerance);
}

static void check_same_text(const char *text, const char *expected) {
    assert_string_equal(text ? text : "", expected ? expected : "");
}

// Gives the number of frames. Pixels may differ by `tolerance` levels.
static int compare_frames(Device *device, DecoderChoice decoder, Paths paths, int every,
                          int tolerance) {
    Inputs *inputs[2];
    Frames *frames[2];
    for (int i = 0; i < 2; i++) {
        inputs[i] = inputs_open(paths.words, paths.count, &(InputOptions){0});
        FrameOptions options = {.channels = 3,
                                .threads = 1,
                                .device = i ? device : NULL,
                                .decoder = i ? decoder : DECODER_CPU,
                                .every = every};
        MUST(frames[i] = frames_open(inputs[i], options, &failure));
    }
    int count = 0;
    for (Frame *expected; (expected = frames_next(frames[0])); count++) {
        set_case("%s, frame %d", expected->input.path, expected->number);
        Frame *frame = frames_next(frames[1]);
        CHECK(frame && frame->number == expected->number && frame->time == expected->time);
        check_same_text(frame->input.path, expected->input.path);
        check_same_text(frame->input.problem, expected->input.problem);
        check_same_text(frame->damage, expected->damage);
        if (!frame->input.problem)
            check_same_pixels(frame, expected, tolerance);
        frame_free(frame);
        frame_free(expected);
    }
    CHECK(!frames_next(frames[1]));
    for (int i = 0; i < 2; i++) {
        frames_close(frames[i]);
        inputs_close(inputs[i]);
    }
    return count;
}

static int check_same_frames(Device *device, Paths paths, int every, int tolerance) {
    return compare_frames(device, DECODER_GPU, paths, every, tolerance);
}

// tests/clips/README.md describes them.
static const char *clip(const char *name) {
    return project_path(text_of("tests/clips/%s", name));
}

// Without bytes `from` to `to`, as shares of its size.
static const char *copy_without(const char *path, double from, double to, const char *copy) {
    size_t size;
    char *bytes = file_read(path, INT32_MAX, &size, &failure);
    MUST(bytes);
    size_t start = (size_t)(from * (double)size), end = (size_t)(to * (double)size);
    memmove(bytes + start, bytes + end, size - end);
    MUST(file_write(copy, bytes, size - (end - start), &failure));
    free(bytes);
    return copy;
}

enum { CLIP_FRAMES = 100, TRIMMED_FRAMES = 90 };

#define SOUND_CLIPS                                                                                \
    PATHS(clip("h264.ts"), clip("trimmed.mp4"), clip("hevc10.mkv"), clip("raw.h264"))
#define SOUND_FRAMES (3 * CLIP_FRAMES + TRIMMED_FRAMES)

TEST(videos_are_cut_into_segments_and_come_out_in_order) {
    DecodingDevice *fake = decoding_device();
    assert_int_equal(check_same_frames(&fake->device, SOUND_CLIPS, 1, 0), SOUND_FRAMES);
    assert_int_equal(fake->segments, 4 * 3);
    // The frames that are trimmed, and the key frames that HEVC's segments share, come on top.
    assert_int_equal(fake->frames, 4 * CLIP_FRAMES + 2);
    CHECK(fake->pictures == 0);
}

TEST(waiting_frames_stay_within_their_budget) {
    DecodingDevice *fake = decoding_device();
    fake->device.memory_bytes = 1 << 20;
    assert_int_equal(
        check_same_frames(&fake->device, PATHS(clip("h264.ts"), clip("h264.ts")), 7, 0), 2 * 15);
    CHECK(fake->most_pictures <= 24 && fake->pictures == 0);
}

static void check_unsound_videos(Device *device) {
    const char *joined = copy_without(clip("h264.ts"), 0.05, 0.2, "joined.ts");
    const char *cut = copy_without(clip("hevc10.mkv"), 0.8, 1, "cut.mkv");
    Paths paths = PATHS(joined, cut, write_text("text.mp4", "no video"),
                        write_spot_picture("between.png", 1), "missing.mp4", clip("raw.h264"));
    CHECK(check_same_frames(device, paths, 1, 255) > 2 * CLIP_FRAMES);
}

TEST(the_cpu_takes_over_where_the_device_gives_up) {
    DecodingDevice *fake = decoding_device();
    check_unsound_videos(&fake->device);
    fake->failing_frame = fake->frames + 50;
    assert_int_equal(check_same_frames(&fake->device, PATHS(clip("h264.ts")), 3, 0), 34);
    CHECK(fake->pictures == 0);
}

TEST(closing_early_releases_every_frame) {
    DecodingDevice *fake = decoding_device();
    Paths paths = SOUND_CLIPS;
    Inputs *inputs = inputs_open(paths.words, paths.count, &(InputOptions){0});
    Frames *frames = frames_open(
        inputs,
        (FrameOptions){
            .channels = 3, .threads = 2, .device = &fake->device, .decoder = DECODER_GPU},
        &failure);
    MUST(frames);
    frame_free(frames_next(frames));
    frames_close(frames);
    inputs_close(inputs);
    CHECK(fake->frames > 0 && fake->pictures == 0);
}

static const char *write_jpeg(const char *path, int width, int height, int channels) {
    Image image = {scratch((size_t)width * height, (size_t)channels), width, height, channels};
    for (size_t i = 0; i < image_bytes(&image); i++) {
        size_t pixel = i / channels;
        image.pixels[i] = (uint8_t)(pixel % width * (1 + i % channels) + pixel / width * 2);
    }
    MUST(image_save(&image, path, &failure));
    return path;
}

static const char *copy_turned(const char *path, int orientation) {
    size_t size;
    char *bytes = file_read(path, INT32_MAX, &size, &failure),
         *turned = text_of("%d.jpg", orientation);
    char exif[] = "\xff\xd8\xff\xe1\0\x22"
                  "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0?\0\0\0\0\0\0";
    *(char *)memchr(exif, '?', sizeof exif) = (char)orientation;
    FILE *stream = fopen(turned, "wb");
    MUST(bytes && stream);
    fwrite(exif, sizeof exif, 1, stream);
    fwrite(bytes + 2, size - 2, 1, stream);
    CHECK(fclose(stream) == 0);
    free(bytes);
    return turned;
}

enum { SOUND_JPEGS = 11 };

// Then `extra` small ones. The transforms of libjpeg and of a GPU round differently.
static void compare_jpegs(Device *device, DecoderChoice decoder, int extra) {
    const char *odd = write_jpeg("odd.jpg", 201, 133, 3);
    Paths paths =
        PATHS(odd, write_jpeg("even.jpg", 320, 240, 3), write_jpeg("grey.jpg", 99, 64, 1),
              write_jpeg("tiny.jpg", 5, 3, 3), copy_turned(odd, 2), copy_turned(odd, 3),
              copy_turned(odd, 4), copy_turned(odd, 5), copy_turned(odd, 6), copy_turned(odd, 7),
              copy_turned(odd, 8), copy_without(odd, 0.7, 1, "cut.jpg"),
              copy_without(odd, 0.5, 0.7, "hole.jpg"), copy_without(odd, 0.01, 1, "header.jpg"),
              write_spot_picture("a.png", 1));
    Paths all = {scratch(paths.count + extra, sizeof(char *)), paths.count + extra};
    write_jpeg("small.jpg", 16, 9, 3);
    for (int i = 0; i < all.count; i++)
        all.words[i] = i < paths.count ? paths.words[i] : "small.jpg";
    assert_int_equal(compare_frames(device, decoder, all, 1, 5), all.count);
    assert_int_equal(occurrences(messages(), "hole.jpg: the JPEG is damaged"), 2);
}

static void check_jpegs(Device *device) {
    compare_jpegs(device, DECODER_GPU, 0);
}

// The CPU begins a long job, and hands the device its pictures in YUV.
enum { JPEGS_OF_A_LONG_JOB = 4100 };

TEST(the_cpu_and_the_device_share_a_long_job) {
    DecodingDevice *fake = decoding_device();
    compare_jpegs(&fake->device, DECODER_AUTO, JPEGS_OF_A_LONG_JOB);
    CHECK(fake->jpegs > 1000 && fake->jpegs < 2000 && fake->pictures == 0);
}

TEST(gpu_and_cpu_share_a_long_job) {
    compare_jpegs(test_gpu(), DECODER_AUTO, JPEGS_OF_A_LONG_JOB);
}

TEST(the_device_gets_only_sound_jpegs) {
    DecodingDevice *fake = decoding_device();
    check_jpegs(&fake->device);
    assert_int_equal(fake->jpegs, SOUND_JPEGS);
    CHECK(fake->pictures == 0);
}

TEST(one_jpeg_that_the_device_refuses_costs_only_itself) {
    DecodingDevice *fake = decoding_device();
    Paths paths = {scratch(70, sizeof(char *)), 70};
    for (int i = 0; i < paths.count; i++)
        paths.words[i] = i == 0 ? write_jpeg("a.jpg", 16, 16, 3) : "a.jpg";
    paths.words[40] = write_jpeg("b.jpg", 64, 64, 3);
    free(file_read("b.jpg", INT32_MAX, &fake->failing_jpeg_bytes, &failure));
    assert_int_equal(check_same_frames(&fake->device, paths, 1, 0), 70);
    CHECK(fake->jpegs == 69 && fake->pictures == 0);
}

TEST(the_gpu_decoder_is_an_error_without_a_gpu) {
    write_spot_model();
    Outcome outcome = NN(SPOT, write_spot_picture("a.jpg", 1), "--decoder", "gpu");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "--decoder gpu: the network runs on cpu");
}

// A GPU that falls back on the CPU for everything would pass the comparisons too.
static atomic_int uploads;
static const Decoders *real_decoders;

static bool count_upload(Device *device, Picture *picture, Error *error) {
    uploads++;
    return real_decoders->upload(device, picture, error);
}

static int uploads_during(void (*check)(Device *)) {
    Device *gpu = test_gpu();
    const Backend *real = gpu->backend;
    static Backend backend;
    static Decoders decoders;
    backend = *real;
    if (real != &backend)
        real_decoders = real->decoders;
    decoders = *real_decoders;
    decoders.upload = count_upload;
    backend.decoders = &decoders;
    gpu->backend = &backend;
    uploads = 0;
    check(gpu);
    gpu->backend = real;
    return uploads;
}

static void check_sound_videos(Device *device) {
    assert_int_equal(check_same_frames(device, SOUND_CLIPS, 1, 0), SOUND_FRAMES);
}

TEST(gpu_decodes_the_cpus_frames) {
    assert_int_equal(uploads_during(check_sound_videos), 0);
}

TEST(gpu_leaves_unsound_videos_to_the_cpu) {
    check_unsound_videos(test_gpu());
}

TEST(gpu_decodes_the_cpus_pictures) {
    CHECK(uploads_during(check_jpegs) <= 4); // the damaged ones, the PNG, and perhaps the tiny one
}

TEST(gpu_and_cpu_decoders_score_alike_on_voc) {
    test_gpu();
    CHECK_STATUS(RUN("tar", "xzf", shared_path("data/voc07-test.tar.gz")), 0);

    double scores[2];
    for (int i = 0; i < 2; i++) {
        Outcome outcome = NN("eval", "voc07/voc07.data", shared_path("models/nano-voc.cfg"),
                             shared_path("models/nano-voc.weights"), "--device", "gpu", "--decoder",
                             i ? "gpu" : "cpu", "--format", "json");
        scores[i] = number_after(CHECK_STATUS(outcome, 0).out, "\"ap50\":");
    }
    CHECK(scores[0] > 0.6 && scores[0] != scores[1]);
    CHECK_NEAR(scores[1], scores[0], 0.003);
}
