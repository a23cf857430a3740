// nn detect on video. In frame n of each clip, cell n is red.
#include <libavutil/version.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "input/frames.h"
#include "support/records.h"

enum { FRAMES = 10 };

// The frames come ever more slowly, so that their times cannot be told from a rate.
static double time_of(int frame) {
    return 0.04 * frame * frame;
}

static const char *write_clip(const char *path, const char *codec) {
    write_spot_model();
    for (int i = 0; i < FRAMES; i++)
        write_spot_picture(text_of("frames/%d.png", i), i);
    FFMPEG("-i", "frames/%d.png", "-vf", "setpts=N*N", "-fps_mode", "passthrough", "-c:v", codec,
           "-q:v", "2", text_of("file:%s", path));
    return path;
}

static void check_frames(Records records, int count) {
    CHECK(records.count >= count);
    for (int i = 0; i < count; i++) {
        CHECK(records.items[i].frame == i && spotted_cell(&records.items[i]) == i);
        CHECK_NEAR(records.items[i].time, time_of(i), 1e-3);
    }
}

static void check_whole_clip(Outcome outcome) {
    Records records = parse_records(CHECK_STATUS(outcome, 0).out);
    CHECK(records.count == FRAMES);
    check_frames(records, FRAMES);
}

typedef struct {
    Frame frames[FRAMES]; // with their times, shapes and RGB images
    int count;
} Clip;

static Clip read_clip(const char *path) {
    Inputs *inputs = inputs_open(&path, 1, &(InputOptions){0});
    Frames *frames = frames_open(
        inputs, (FrameOptions){.channels = 3, .threads = 1, .keeps_colour = true}, &failure);
    MUST(frames);
    Clip clip = {0};
    for (Frame *frame; (frame = frames_next(frames)); frame_free(frame)) {
        CHECK(!frame->input.problem && clip.count < FRAMES);
        Image image = *frame_colour(frame);
        image.pixels = memcpy(scratch(image_bytes(&image), 1), image.pixels, image_bytes(&image));
        clip.frames[clip.count++] =
            (Frame){.time = frame->time, .pixel_aspect = frame->pixel_aspect, .image = image};
    }
    frames_close(frames);
    inputs_close(inputs);
    return clip;
}

TEST(running_on_video_keeps_frames_times_and_boxes_aligned) {
    const char *path = write_clip("-a:b %d.MKV", "mpeg4");
    check_whole_clip(NN(SPOT_JSONL, "--batch", "4", "--draw", "out", "--", path));
    Clip drawn = read_clip(text_of("out/%s", path));
    CHECK(drawn.count == FRAMES);
    for (int i = 0; i < FRAMES; i++) {
        CHECK_NEAR(drawn.frames[i].time, time_of(i), 1e-3);
        const uint8_t *bottom_edge =
            image_at(&drawn.frames[i].image, i % 4 * 16 + 8, i / 4 * 16 + 15);
        CHECK(bottom_edge[1] > 150);
    }
}

TEST(a_drawn_video_replaces_only_one_that_nn_made) {
    const char *path = write_clip("a.mp4", "mpeg4");
    write_text("out/a.mp4", "mine");
    CHECK_CONTAINS(CHECK_STATUS(NN(SPOT, path, "--draw", "out"), 1).err, "nn did not make");
    assert_string_equal(read_text("out/a.mp4"), "mine");
    CHECK_STATUS(NN(SPOT, path, "--draw", "out", "--overwrite"), 0);
    CHECK_STATUS(NN(SPOT, path, "--draw", "out"), 0);
}

TEST(video_comes_through_standard_input) {
    const char *const paths[] = {write_clip("a.mkv", "mpeg4"),
                                 write_clip("index_last.mp4", "mpeg4")};
    for (int i = 0; i < COUNT_OF(paths); i++)
        check_whole_clip(
            RUN("sh", "-c", "cat $0 | \"$@\"", paths[i], nn_program(), SPOT_JSONL, "-"));
}

TEST(a_broken_video_fails_clearly_and_keeps_what_was_done) {
    struct stat status;
    CHECK(stat(write_clip("a.mkv", "mjpeg"), &status) == 0);
    CHECK(truncate("a.mkv", status.st_size * 3 / 4) == 0);
    Outcome outcome = NN(SPOT_JSONL, "a.mkv", write_text("b.mp4", "no video"), "frames/3.png");
    Records records = parse_records(CHECK_STATUS(outcome, 1).out);
    int frames = records.count - 3;
    CHECK(frames > 2 && frames < FRAMES);
    check_frames(records, frames);
    CHECK_CONTAINS(records.items[frames].error,
                   text_of("a.mkv: the video is damaged, and gave %d", frames));
    CHECK_CONTAINS(records.items[frames + 1].error, "b.mp4: it is damaged, cut short or no video");
    CHECK(spotted_cell(&records.items[frames + 2]) == 3);
}

TEST(a_video_resumes_in_its_middle) {
    const char *whole = CHECK_STATUS(NN(SPOT_JSONL, write_clip("a.mkv", "mpeg4")), 0).out;
    write_text("out", text_of("%.*s", (int)strlen(whole) / 2, whole));
    CHECK_STATUS(NN(SPOT_JSONL, "a.mkv", "--out", "out", "--resume"), 0);
    assert_string_equal(read_text("out"), whole);
}

TEST(every_nth_frame_keeps_its_number_and_time) {
    Records records = parse_records(
        CHECK_STATUS(NN(SPOT_JSONL, write_clip("a.mkv", "mpeg4"), "--every", "4"), 0).out);
    CHECK(records.count == 3);
    for (int i = 0; i < records.count; i++) {
        CHECK(records.items[i].frame == 4 * i && spotted_cell(&records.items[i]) == 4 * i);
        CHECK_NEAR(records.items[i].time, time_of(4 * i), 1e-3);
    }
}

#define CODED_AS(matrix, tag, range, format, path)                                                 \
    "-frames:v", "1", "-vf", "scale=out_color_matrix=" matrix ":out_range=" range, "-colorspace",  \
        tag, "-color_range", range, "-pix_fmt", format, "-c:v", "ffv1", path

TEST(a_videos_colour_matrix_and_range_are_honoured) {
    FFMPEG("-f", "lavfi", "-i", "color=0x30c060:size=16x16,format=rgb24",
           CODED_AS("bt709", "bt709", "tv", "yuv420p", "0.mkv"),
           CODED_AS("bt601", "smpte170m", "pc", "yuv422p", "1.mkv"),
           CODED_AS("bt2020", "bt2020nc", "tv", "yuv420p10le", "2.mkv"), "-frames:v", "1",
           "-pix_fmt", "bgr0", "-c:v", "ffv1", "3.mkv");
    for (int i = 0; i < 4; i++) {
        set_case("%d.mkv", i);
        const uint8_t *pixel = read_clip(text_of("%d.mkv", i)).frames[0].image.pixels;
        for (int c = 0; c < 3; c++)
            CHECK_NEAR(pixel[c], ((int[]){0x30, 0xc0, 0x60})[c], 4);
    }
}

// The clip's 200 x 150 pattern is stored a quarter turn clockwise of how it is to be shown.
TEST(a_turned_video_comes_upright) {
    const char *turned = project_path("tests/clips/trimmed.mp4");
    FFMPEG("-i", turned, "-frames:v", "1", "-c:v", "ffv1", "upright.mkv");
    write_spot_model();
    CHECK_STATUS(NN(SPOT, turned, "--every", "100", "--thresh", "1", "--draw", "out"), 0);
    Image image = read_clip("out/trimmed.mp4").frames[0].image,
          expected = read_clip("upright.mkv").frames[0].image;
    CHECK(image.width == 150 && image.height == 200 && expected.width == 150);
    double difference = 0;
    for (size_t i = 0; i < image_bytes(&image); i++)
        difference += abs(image.pixels[i] - expected.pixels[i]);
    CHECK(difference / (double)image_bytes(&image) < 15);
}

TEST(frames_keep_their_sizes_and_a_drawing_its_shape) {
    write_spot_model();
    FFMPEG("-f", "lavfi", "-i", "testsrc=size=64x48", "-frames:v", "2", "-vf", "setsar=4/3",
           "-pix_fmt", "yuv420p", "a.h264", "-frames:v", "2", "-s", "128x64", "-pix_fmt", "yuv420p",
           "b.h264");
    CHECK_STATUS(RUN("sh", "-c", "cat a.h264 b.h264 > both.h264"), 0);
    Records records =
        parse_records(CHECK_STATUS(NN(SPOT_JSONL, "both.h264", "a.h264", "--draw", "out"), 0).out);
    CHECK(records.count == 6 && records.items[1].width == 64 && records.items[2].width == 128);
    CHECK_NEAR(records.items[3].time, 0.12, 1e-6);
    CHECK(read_clip("out/both.h264.mp4").count == 4);
    CHECK_NEAR(read_clip("out/a.h264.mp4").frames[0].pixel_aspect, 4. / 3, 1e-6);
}

TEST(a_recording_may_start_between_key_frames) {
    write_spot_model();
    CHECK_STATUS(RUN("sh", "-c", "tail -c +$((30 * 188 + 1)) \"$0\" > joined.ts",
                     project_path("tests/clips/h264.ts")),
                 0);
    Records records = parse_records(CHECK_STATUS(NN(SPOT_JSONL, "joined.ts"), 0).out);
    assert_int_equal(records.count, 60);
}

TEST(a_file_that_gives_no_frames_says_why) {
    write_spot_model();
    FFMPEG("-f", "lavfi", "-i", "sine=duration=0.1", "sound.mkv");
    const char *err =
        CHECK_STATUS(NN(SPOT, write_text("empty.mp4", ""), "sound.mkv", "missing.mp4"), 1).err;
    CHECK_CONTAINS(err, "empty.mp4: the file is empty");
    CHECK_CONTAINS(err, "sound.mkv: it has sound but no video");
    CHECK_CONTAINS(err, "error: missing.mp4: cannot open it: No such file");
}

TEST(missing_libraries_are_named) {
    write_spot_model();
    write_text(text_of("broken/libavutil.so.%d", LIBAVUTIL_VERSION_MAJOR), "");
    Outcome outcome =
        RUN("env", "LD_LIBRARY_PATH=broken", nn_program(), SPOT, write_text("a.mp4", ""));
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "come with the package ffmpeg");
}
