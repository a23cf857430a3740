// URLs and live input, against a server of the test's own on loopback.
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "input/frames.h"
#include "input/stream_address.h"
#include "support/records.h"
#include "support/video_server.h"

enum { CELL = 6 };

static void start_camera(VideoServer *server, int frames_per_connection, int frame_microseconds) {
    write_spot_model();
    *server = (VideoServer){.frame_path = write_spot_picture("frame.jpg", CELL),
                            .frames_per_connection = frames_per_connection,
                            .frame_microseconds = frame_microseconds};
    video_server_start(server);
}

static void await_at_least(const atomic_int *count, int least) {
    for (double end = clock_seconds() + 60; *count < least; usleep(1000))
        CHECK(clock_seconds() < end);
}

TEST(secrets_are_taken_out_of_urls) {
    const char *const cases[][2] = {
        {"rtsp://host:554/a", "rtsp://host:554/a"},
        {"rtsp://admin@host/a", "rtsp://admin@host/a"},
        {"rtsp://admin:p@s/s#:1@host:554/a", "rtsp://admin:***@host:554/a"},
        {"http://host/a?user=me&Password=x=1&size=2", "http://host/a?user=me&Password=***&size=2"},
        {"rtsp://host:554/user=me_password=x@y_channel=1", "rtsp://host:***"},
        {"https://host/a?access_token=x", "https://host/a?access_token=***"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char *shown = url_without_secrets(cases[i][0]);
        assert_string_equal(text_of("%s", shown), cases[i][1]);
        free(shown);
    }
}

TEST(a_url_gives_every_frame_and_its_password_shows_nowhere) {
    static VideoServer server;
    start_camera(&server, 5, 0);
    Outcome outcome =
        NN(SPOT_JSONL, text_of("http://me:hunter2@%s/locked?pwd=hunter2", server.host),
           text_of("http://me:hunter2@%s/missing", server.host), "--draw", "out");
    video_server_stop(&server);
    Records records = parse_records(CHECK_STATUS(outcome, 1).out);
    CHECK(records.count == 6 && records.items[4].frame == 4 &&
          spotted_cell(&records.items[4]) == CELL);
    assert_string_equal(records.items[0].file,
                        text_of("http://me:***@%s/locked?pwd=***", server.host));
    CHECK_CONTAINS(records.items[5].error, "404");
    CHECK(!strstr(outcome.out, "hunter2") && !strstr(outcome.err, "hunter2"));
    CHECK(path_exists(text_of("out/127_0_0_1_%s_locked.mp4", strchr(server.host, ':') + 1)));
}

TEST(only_a_url_on_the_command_line_is_opened) {
    static VideoServer camera, site;
    start_camera(&camera, 5, 0);
    const char *url = text_of("http://me:hunter2@%s/a.ts", camera.host);
    site = (VideoServer){
        .page = text_of("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n%s\n#EXT-X-ENDLIST\n", url)};
    video_server_start(&site);
    Outcome outcome = NN_WITH_INPUT(
        url, SPOT_JSONL, write_text("list.txt", url), "-", write_text("playlist.mp4", site.page),
        write_text("concat.mp4", text_of("ffconcat version 1.0\nfile %s\n", url)),
        text_of("http://%s/a.m3u8", site.host));
    video_server_stop(&camera);
    video_server_stop(&site);
    assert_int_equal(occurrences(CHECK_STATUS(outcome, 1).out, "\"error\""), 5);
    assert_int_equal(occurrences(outcome.err, "only if it is typed on the command line"), 2);
    CHECK_CONTAINS(outcome.err, "follows no playlist");
    CHECK(camera.connections == 0 && site.connections == 1);
    CHECK(!strstr(outcome.out, "hunter2") && !strstr(outcome.err, "hunter2"));
}

TEST(a_live_stream_comes_back_and_ctrl_c_leaves_whole_files) {
    static VideoServer server;
    start_camera(&server, 40, 2000);
    pid_t process = start_program(NULL, (const char *[]){nn_program(), SPOT_JSONL,
                                                         text_of("http://%s/a", server.host),
                                                         "--live", "--draw", "out", NULL});
    await_at_least(&server.connections, 3);
    kill(process, SIGINT);
    Outcome outcome = CHECK_STATUS(finish_program(process), 128 + SIGINT);
    video_server_stop(&server);
    CHECK_CONTAINS(outcome.err, "the stream stopped after frame 39");
    Records records = parse_records(outcome.out);
    CHECK(records.count >= 2 && records.items[records.count - 1].frame >= 40);
    for (const Record *at = records.items + 1; at < records.items + records.count; at++)
        CHECK(at->frame > at[-1].frame && at->time > at[-1].time && spotted_cell(at) == CELL);
    assert_int_equal(parse_records(CHECK_STATUS(NN(SPOT_JSONL, "out"), 0).out).count,
                     records.count);
}

TEST(a_slow_reader_of_a_live_stream_gets_recent_frames) {
    static VideoServer server;
    start_camera(&server, INT_MAX, 2000);
    double start = clock_seconds();
    Inputs *inputs =
        inputs_open((const char *[]){text_of("http://%s/a", server.host)}, 1, &(InputOptions){0});
    Frames *frames =
        frames_open(inputs, (FrameOptions){.channels = 3, .threads = 1, .is_live = true}, &failure);
    MUST(frames);
    // A reader that fell behind would be at frame 4.
    int number = 0;
    double time = 0;
    for (int i = 0; i < 5; i++) {
        Frame *frame = frames_next(frames);
        number = frame->number;
        time = frame->time;
        frame_free(frame);
        await_at_least(&server.frames_sent, server.frames_sent + 50);
    }
    frames_close(frames);
    inputs_close(inputs);
    video_server_stop(&server);
    CHECK(number > 100);
    CHECK(time <= clock_seconds() - start); // counted at 25 a second, it would be over 4
}

TEST(a_missing_camera_is_named) {
    write_spot_model();
    CHECK_CONTAINS(CHECK_STATUS(NN(SPOT, "/dev/video999", "--live"), 1).err,
                   "/dev/video999: cannot open the camera: ");
}
