// nn detect on video. In frame n of each clip, cell n is red.
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/video.h"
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

TEST(running_on_video_keeps_frames_times_and_boxes_aligned) {
    const char *path = write_clip("-a:b %d.MKV", "mpeg4");
    check_whole_clip(NN(SPOT_JSONL, "--batch", "4", "--draw", "out", "--", path));
    Video *drawn = video_open(text_of("out/%s", path), &failure);
    MUST(drawn);
    Image image;
    double time;
    for (int i = 0; i < FRAMES; i++) {
        CHECK(video_read(drawn, true, &image, &time, &failure) == VIDEO_FRAME);
        CHECK_NEAR(time, time_of(i), 1e-3);
        const uint8_t *bottom_edge = image_at(&image, i % 4 * 16 + 8, i / 4 * 16 + 15);
        CHECK(bottom_edge[1] > 150);
        image_free(&image);
    }
    CHECK(video_read(drawn, true, &image, &time, &failure) == VIDEO_ENDED);
    video_close(drawn);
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
    CHECK_CONTAINS(records.items[frames + 1].error, "b.mp4: ffmpeg says: ");
    CHECK(spotted_cell(&records.items[frames + 2]) == 3);
}

TEST(a_video_resumes_in_its_middle) {
    const char *whole = CHECK_STATUS(NN(SPOT_JSONL, write_clip("a.mkv", "mpeg4")), 0).out;
    write_text("out", text_of("%.*s", (int)strlen(whole) / 2, whole));
    CHECK_STATUS(NN(SPOT_JSONL, "a.mkv", "--out", "out", "--resume"), 0);
    assert_string_equal(read_text("out"), whole);
}

TEST(a_missing_ffmpeg_is_named) {
    write_spot_model();
    Outcome outcome = RUN("env", "PATH=.", nn_program(), SPOT, write_text("a.mp4", ""));
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "install ffmpeg");
}
