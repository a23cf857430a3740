// nn detect: its inputs, and what it says of bad ones.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/records.h"

static const char *files_of(Outcome outcome) {
    Records records = parse_records(outcome.out);
    const char *files = "";
    for (int i = 0; i < records.count; i++)
        files = text_of("%s%s;", files, records.items[i].file);
    return files;
}

TEST(a_picture_gives_a_record_in_its_own_pixels) {
    write_spot_model();
    write_spot_picture("a.png", 6);
    Records records = parse_records(CHECK_STATUS(NN(SPOT_JSONL, "a.png"), 0).out);
    const Record *record = &records.items[0];
    CHECK(records.count == 1 && record->width == 64 && record->height == 64 && record->count == 1);
    assert_string_equal(record->objects[0].name, "red");
    assert_memory_equal(&record->objects[0].box, (&(Box){40, 24, 16, 16}), sizeof(Box));
    assert_string_equal(NN(SPOT, "a.png").out,
                        "a.png: 1 object\n"
                        "  red            100%  left   32  top   16  width   16  height   16\n");
}

TEST(folders_are_searched_to_any_depth_in_the_order_of_their_names) {
    write_spot_model();
    const char *const paths[] = {"in/b.JPG", "in/a/z.png", "in/c.png", "in/.cache/d.png",
                                 "in/._b.JPG"};
    for (int i = 0; i < COUNT_OF(paths); i++)
        write_spot_picture(paths[i], i);
    write_text("in/b.txt", "0 0.5 0.5 0.1 0.1\n");
    CHECK(symlink("..", "in/a/loop") == 0);
    assert_string_equal(files_of(CHECK_STATUS(NN(SPOT_JSONL, "in/"), 0)),
                        "in/a/z.png;in/b.JPG;in/c.png;");
}

TEST(crlf_in_a_list_and_a_space_in_a_folder_name_are_accepted) {
    write_spot_model();
    write_spot_picture("my photos/a.png", 1);
    const char *lines =
        "\xef\xbb\xbfmy photos/a.png\r\n\r\n\"my photos\\a.png\"\r\nmy photos/a.png";
    const char *expected = "my photos/a.png;my photos/a.png;my photos/a.png;";
    assert_string_equal(files_of(CHECK_STATUS(NN(SPOT_JSONL, write_text("l.txt", lines)), 0)),
                        expected);
    assert_string_equal(files_of(CHECK_STATUS(NN_WITH_INPUT(lines, SPOT_JSONL, "-"), 0)), expected);
}

TEST(an_unreadable_input_gets_an_error_record_and_the_others_go_on) {
    write_spot_model();
    CHECK(mkdir("empty", 0700) == 0);
    Outcome outcome =
        NN(SPOT_JSONL, write_spot_picture("a.png", 1), "absent.jpg", "empty", "absent.txt",
           write_text("bad.png", "no"), write_spot_picture("b.png", 2), "--batch", "4");
    Records records = parse_records(CHECK_STATUS(outcome, 1).out);
    assert_string_equal(files_of(outcome), "a.png;absent.jpg;empty;absent.txt;bad.png;b.png;");
    CHECK(spotted_cell(&records.items[0]) == 1 && spotted_cell(&records.items[5]) == 2);
    for (int i = 1; i < 5; i++) {
        CHECK_CONTAINS(records.items[i].error, records.items[i].file);
        CHECK_CONTAINS(outcome.err, records.items[i].error);
    }
    CHECK_CONTAINS(outcome.err, "4 of 6 failed");
}

// Each answer is awaited before the next path is sent.
TEST(standard_input_is_answered_line_by_line) {
    write_spot_model();
    write_spot_picture("a.png", 3);
    const char *script =
        "coproc \"$@\"; for path in a.png absent.png a.png; do echo $path >&${COPROC[1]};"
        "read -r -t 60 answer <&${COPROC[0]} || exit 9; echo \"$answer\"; done";
    Outcome outcome =
        RUN("bash", "-c", script, "bash", nn_program(), SPOT_JSONL, "--batch", "4", "-");
    assert_string_equal(files_of(CHECK_STATUS(outcome, 0)), "a.png;absent.png;a.png;");
}

TEST(the_shards_of_a_list_add_up_to_the_whole) {
    write_spot_model();
    for (int i = 0; i < 5; i++)
        write_spot_picture(text_of("in/%d.png", i), i);
    const char *list = "in/0.png\nin/1.png\nin/2.png\nin/3.png\nin/4.png\n";
    write_text("list.txt", list);
    assert_string_equal(files_of(NN(SPOT_JSONL, "list.txt", "--shard", "0/3")),
                        "in/0.png;in/3.png;");
    assert_string_equal(files_of(NN(SPOT_JSONL, "in", "--shard", "1/3")), "in/1.png;in/4.png;");
    assert_string_equal(files_of(NN_WITH_INPUT(list, SPOT_JSONL, "-", "--shard", "2/3")),
                        "in/2.png;");
    assert_string_equal(CHECK_STATUS(NN(SPOT_JSONL, "in", "--shard", "7/8"), 0).out, "");
}

TEST(a_closed_pipe_ends_nn_quietly) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    const char *script = "trap '' PIPE; yes a.png 2>/dev/null | \"$@\" | head -n 1";
    Outcome outcome = RUN("sh", "-c", script, "sh", nn_program(), SPOT_JSONL, "-");
    assert_string_equal(files_of(outcome), "a.png;");
    assert_string_equal(outcome.err, "");
}

TEST(a_full_disk_is_an_error) {
    write_spot_model();
    Outcome outcome = NN(SPOT, write_spot_picture("a.png", 0), "--out", "/dev/full");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, "/dev/full: cannot write it: No space");
}

TEST(a_terminal_gets_a_progress_bar) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    CHECK(terminal >= 0 && unlockpt(terminal) == 0);
    // The bar shows only once a job has lasted a while.
    const char *script = "terminal=$1; shift; { until [ -s out ]; do echo a.png; sleep 0.1; done;"
                         "sleep 0.6; echo a.png; } | \"$@\" 2>$terminal";
    CHECK_STATUS(
        RUN("sh", "-c", script, "sh", ptsname(terminal), nn_program(), SPOT, "-", "--out", "out"),
        0);
    char screen[4096] = "";
    CHECK(read(terminal, screen, sizeof screen - 1) > 0);
    close(terminal);
    CHECK_CONTAINS(screen, " pictures, ");
}

TEST(without_a_gpu_nn_says_in_one_line_that_it_runs_on_the_cpu) {
    write_spot_model();
    Outcome outcome = RUN("env", "CUDA_VISIBLE_DEVICES=", nn_program(), "detect", "spot.cfg",
                          "spot.weights", write_spot_picture("a.png", 0));
    CHECK_CONTAINS(CHECK_STATUS(outcome, 0).err, "nn: running on the CPU: ");
    assert_string_equal(strchr(outcome.err, '\n'), "\n");
    CHECK_CONTAINS(outcome.out, "1 object");
    CHECK_CONTAINS(CHECK_STATUS(NN(SPOT, "a.png", "--device", "gpu:99"), 1).err,
                   "--device gpu:99: ");
}

TEST(nn_starts_without_nvidias_libraries) {
    const char *needed = CHECK_STATUS(RUN("ldd", nn_program()), 0).out;
    CHECK_CONTAINS(needed, "libc.so");
    const char *const optional[] = {"libcuda", "libcudnn", "libcublas", "libnccl", "libmpi"};
    for (int i = 0; i < COUNT_OF(optional); i++)
        if (strstr(needed, optional[i]))
            FAIL_TEST("nn is linked to %s", optional[i]);
}

TEST(own_classes_with_default_names_get_both_counts_or_numbers) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    write_text("few.names", "red\n");
    write_text("many.names", "red\ngreen\nblue\n");
    const char *few = CHECK_STATUS(NN(SPOT, "a.png", "--names", "few.names"), 1).err;
    CHECK(strstr(few, "error: few.names") && strstr(few, " 1 name") && strstr(few, " 2 classes"));
    const char *many = CHECK_STATUS(NN(SPOT, "a.png", "--names", "many.names"), 0).err;
    CHECK(strstr(many, "warning: many.names") && strstr(many, " 3 names") &&
          strstr(many, " 2 classes"));
    CHECK(unlink("spot.names") == 0);
    CHECK_CONTAINS(NN(SPOT_JSONL, "a.png").out, "\"name\":\"0\"");
}

TEST(damaged_or_mismatched_weights_give_no_boxes) {
    write_spot_model();
    CHECK(truncate("spot.weights", 100) == 0);
    Outcome outcome = CHECK_STATUS(NN(SPOT, write_spot_picture("a.png", 0)), 1);
    CHECK(strstr(outcome.err, " 100 ") && strstr(outcome.err, " 132") &&
          strstr(outcome.err, "layer 1"));
    assert_string_equal(outcome.out, "");
}

TEST(detecting_with_the_training_batch_gives_the_same_boxes) {
    write_spot_model();
    const char *expected = CHECK_STATUS(NN(SPOT, write_spot_picture("a.png", 9)), 0).out;
    assert_string_equal(
        NN(SPOT, "a.png", "--set", "net.batch=64", "--set", "net.subdivisions=16").out, expected);
}

TEST(set_changes_the_network) {
    write_spot_model();
    Outcome outcome =
        NN(SPOT, write_spot_picture("a.png", 9), "--set", "net.width=64", "--set", "net.height=64");
    CHECK_CONTAINS(CHECK_STATUS(outcome, 0).out, "4 objects");
}

TEST(an_output_whose_name_promises_something_else_gets_a_warning) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    Outcome outcome = CHECK_STATUS(NN(SPOT, "a.png", "--out", "a.json", "--draw", "b.jpg"), 0);
    CHECK_CONTAINS(outcome.err, "a.json gets plain text; choose another --format");
    CHECK_CONTAINS(outcome.err, "go into b.jpg/");
    CHECK_CONTAINS(NN(SPOT, "a.png", "--format", "yolo", "--out", "a.txt").err, "go into a.txt/");
}

TEST(wrong_usage_gets_status_2_and_the_way_to_write_it) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    const struct {
        Outcome outcome;
        const char *advice;
    } cases[] = {
        {NN("detect"), "write nn detect [CFG WEIGHTS] INPUT..."},
        {NN("detect", "spot.cfg", "a.png"), "then its weights"},
        {NN("detect", "spot.cfg", "a.png", "a.png"), "then its weights"},
        {NN("detect", "a.png", "spot.cfg", "spot.weights"), "then the inputs"},
        {NN("detect", "spot.weights", "spot.cfg", "a.png"), "the cfg comes first"},
        {NN("detect", "spot.data", "spot.cfg", "spot.weights", "a.png"), "no .data file"},
        {NN(SPOT, "a.png", "--tresh", "0.5"), "--thresh"},
        {NN(SPOT, "a.png", "--thresh", "25"), "0 to 1"},
        {NN(SPOT, "a.png", "--shard", "2/2"), "I/N"},
        {NN(SPOT, "a.png", "--classes", "gren"), "did you mean green?"},
        {NN(SPOT, "a.png", "--keep", "9", "--keep-dir", "k"), "layers 0 to 2"},
        {NN(SPOT, "a.png", "--resume"), "--resume needs --out"},
        {NN(SPOT, "a.png", "a.png", "--format", "yolo"), "add --out DIR"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s", cases[i].advice);
        CHECK_CONTAINS(CHECK_STATUS(cases[i].outcome, 2).err, cases[i].advice);
        assert_string_equal(cases[i].outcome.out, "");
    }
    CHECK_CONTAINS(CHECK_STATUS(NN("detect", "--help"), 0).out, "Examples:\n  nn detect");
}

TEST(a_search_says_which_pictures_it_leaves_out) {
    write_spot_model();
    write_spot_picture("in/a.png", 0);
    write_text("in/b.HEIC", "");
    write_text("in/c.avif", "");
    write_text("in/notes.md", "");
    CHECK_STATUS(RUN("mkfifo", "in/d.jpg"), 0);
    const char *warnings = CHECK_STATUS(NN(SPOT, "in"), 0).err;
    CHECK_CONTAINS(warnings, "in/d.jpg is a pipe");
    CHECK_CONTAINS(warnings, "in/b.HEIC: ");
    CHECK_CONTAINS(warnings, "(2 in all)");
}

TEST(names_from_a_spreadsheet_lose_only_the_quotes_that_it_added) {
    write_spot_model();
    write_spot_picture("a.png", 0);
    const char *const cases[][2] = {{"\"red, dark\"", "red, dark"},
                                    {"\"12\"\" disc\"", "12\" disc"},
                                    {"\"red\"", "\"red\""},
                                    {"\"a\", \"b\"", "\"a\", \"b\""}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_text("spot.names", text_of("%s\r\ngreen\r\n", cases[i][0]));
        assert_string_equal(parse_records(NN(SPOT_JSONL, "a.png").out).items[0].objects[0].name,
                            cases[i][1]);
    }
}

TEST(blank_lines_and_old_encodings_are_named_as_the_cause) {
    write_spot_model();
    write_text("spot.names", "\ncaf\xe9\n");
    write_spot_picture("café.png", 0);
    const char *said = CHECK_STATUS(NN(SPOT, write_text("list.txt", "caf\xe9.png\n")), 1).err;
    CHECK_CONTAINS(said, "spot.names:1: a blank line counts as a class");
    CHECK_CONTAINS(said, "spot.names:2: the name is not UTF-8");
    CHECK_CONTAINS(said, "save the file that gives it as UTF-8");
}

TEST(a_small_job_leaves_the_gpu_asleep) {
    write_spot_model();
    const char *line = text_of("%s\n", write_spot_picture("a.png", 1)), *list = "";
    for (int i = 0; i < 200; i++)
        list = text_of("%s%s", list, line);
    const char *note = "running on the CPU: so small a job";
    CHECK_CONTAINS(CHECK_STATUS(NN("detect", "spot.cfg", "spot.weights", "a.png"), 0).err, note);
    Outcome many = NN("detect", "spot.cfg", "spot.weights", write_text("list.txt", list));
    CHECK(!strstr(CHECK_STATUS(many, 0).err, note));
}
