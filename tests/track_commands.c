#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "support/spawn.h"
#include "support/test.h"

#define TWO_FRAMES_TRACKED                                                                         \
    "1,1,10.50,20.00,30.00,60.00,0.900000,-1,-1,-1\n3,1,12.00,20.00,30.00,60.00,0.800000,-1,-1,-"  \
    "1\n"

TEST(det_files_are_read_as_people_save_them) {
    static const char *const forms[] = {
        "1,-1,10.5,20,30,60,0.9,-1,-1,-1\n3,-1,12,20,30,60,0.8,-1,-1,-1\n",
        "3,-1,12,20,30,60,0.8\r\n\r\n1,-1,10.5,20,30,60,0.9",
        "\xef\xbb\xbf"
        "frame;id;left;top;width;height;conf\n1;-1;10,5;20;30;60;0,9\n3;-1;12;20;30;60;0,8\n",
        "1.0 -1 10.5 20 30 60 9e-1\n3.0\t-1\t12\t20\t30\t60\t0.8\n",
    };
    for (int i = 0; i < COUNT_OF(forms); i++) {
        set_case("form %d", i);
        Outcome outcome = NN("track", write_text("det.txt", forms[i]), "--format", "mot");
        assert_string_equal(CHECK_STATUS(outcome, 0).out, TWO_FRAMES_TRACKED);
    }
    assert_string_equal(NN_WITH_INPUT(forms[0], "track", "-", "--format", "mot").out,
                        TWO_FRAMES_TRACKED);
}

TEST(bad_detections_name_their_line_and_keep_the_earlier_result) {
    static const char *const cases[][2] = {
        {"1,-1,1,2,3,4,1\n2,-1,1,2,3\n", "bad.txt:2: the line has 5 numbers"},
        {"1,-1,1,2,3,nan,1\n", "bad.txt:1: \"nan\" is not a number"},
        {"1.5,-1,1,2,3,4,1\n", "bad.txt:1: the frame must be a whole number"},
        {"{\"objects\":[]}\n{\"objects\":[{\"box\":[1,2", "bad.txt:2: the line is not one whole"},
        {"{\"objects\":[{\"box\":[1,2,3],\"confidence\":1}]}\n", "bad.txt:1: an object needs"},
        {"{\"classes\":[]}\n", "bad.txt:1: the record has no list of objects"},
    };
    write_text("det.txt", "1,-1,1,2,3,4,1\n");
    CHECK_STATUS(NN("track", "det.txt", "--out", "tracks.jsonl"), 0);
    const char *earlier = read_text("tracks.jsonl");
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome = NN("track", write_text("bad.txt", cases[i][0]), "--out", "tracks.jsonl");
        CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, cases[i][1]);
        assert_string_equal(read_text("tracks.jsonl"), earlier);
    }
    CHECK_STATUS(NN("track", "det.txt", "--line", "1,2,3"), 2);
    CHECK_STATUS(NN("track", "det.txt", "--line", "0,0.5,1,0.5"), 2);
}

static const char *walking_records(const char *file) {
    const char *text = "";
    for (int i = 0; i < 20; i++)
        text = text_of("%s{\"file\":\"%s\",\"frame\":%d,\"time\":%g,\"objects\":[{\"class_id\":2,"
                       "\"name\":\"a \\\"car\\\"\",\"confidence\":0.9,\"box\":[%d,0,40,40],"
                       "\"keypoints\":[[1,2,0.5]]}]}\n",
                       text, file, i, i / 10.0, 5 * i);
    return text;
}

TEST(records_keep_their_fields_and_each_video_counts_by_itself) {
    write_text("found.jsonl",
               text_of("%s%s", walking_records("caf\\udce9.mp4"), walking_records("b.mp4")));
    Outcome outcome = CHECK_STATUS(NN("track", "found.jsonl", "--line", "60,0,60,100"), 0);
    CHECK(occurrences(outcome.out, "\"keypoints\":[[1,2,0.5]],\"track\":1}") == 40);
    CHECK(occurrences(outcome.out, "{\"file\":\"caf\\udce9.mp4\"") == 20);
    CHECK(occurrences(outcome.out, "\"track\":1,\"direction\":\"right\"") == 2);
    CHECK_CONTAINS(outcome.out, "\"counts\":[{\"line\":0,\"class_id\":2,\"name\":\"a \\\"car\\\"\","
                                "\"left\":0,\"right\":1}]}\n");
    CHECK_CONTAINS(outcome.err, "b.mp4: line 0, a \"car\": 0 left, 1 right");
    // Tracking its own results changes nothing.
    assert_string_equal(NN_WITH_INPUT(outcome.out, "track", "-", "--line", "60,0,60,100").out,
                        outcome.out);
    CHECK_CONTAINS(CHECK_STATUS(NN("track", "found.jsonl", "--format", "mot"), 1).err,
                   "b.mp4 starts a second sequence");
}

TEST(detect_tracks_and_counts_a_moving_picture_as_track_does) {
    skip_under_sanitizers();
    CHECK_STATUS(RUN("ffmpeg", "-v", "error", "-loop", "1", "-i",
                     project_path("data/samples/chelsea.jpg"), "-frames:v", "12", "-vf",
                     "scale=300:200,pad=700:240:240:20,crop=440:240:240-n*12:0", "-c:v", "mjpeg",
                     "-q:v", "2", "cat.avi"),
                 0);
    Outcome tracked = CHECK_STATUS(NN("detect", "cat.avi", "--line", "190,0,190,240", "--classes",
                                      "cat", "--format", "jsonl", "--draw", "drawn"),
                                   0);
    CHECK(occurrences(tracked.out, "],\"track\":1}") == 12);
    CHECK_CONTAINS(tracked.err, "cat.avi: line 0, cat: 0 left, 1 right");
    CHECK(path_is_file("drawn/cat.avi.mp4"));

    Outcome found = NN("detect", "cat.avi", "--thresh", "0.1", "--format", "jsonl");
    Outcome mot = CHECK_STATUS(NN("detect", "cat.avi", "--format", "mot"), 0);
    CHECK_CONTAINS(mot.out, "\n12,1,");
    assert_string_equal(NN_WITH_INPUT(found.out, "track", "-", "--format", "mot").out, mot.out);
}

TEST(pictures_of_one_folder_are_a_sequence) {
    MUST(make_folders("img1", &failure));
    for (int i = 1; i <= 2; i++)
        CHECK(symlink(project_path("data/samples/chelsea.jpg"), text_of("img1/%d.jpg", i)) == 0);
    Outcome outcome = CHECK_STATUS(NN("detect", "img1", "--track", "--format", "csv"), 0);
    CHECK_CONTAINS(outcome.out, "frame,time,track\n");
    CHECK(occurrences(outcome.out, ",,,1\n") == 2);
}
