// nn itself, and its commands bench, info and devices.
#include <cjson/cJSON.h>
#include <string.h>

#include "support/records.h"

static double number_in(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

static cJSON *json_of(const char *text) {
    cJSON *document = cJSON_ParseWithOpts(text, NULL, true);
    if (!document)
        FAIL_TEST("this is not JSON: %s", text);
    return document;
}

TEST(help_has_examples_and_a_slip_gets_the_nearest_command) {
    CHECK_CONTAINS(CHECK_STATUS(NN("--help"), 0).out, "Examples:");
    CHECK_CONTAINS(CHECK_STATUS(NN("help", "bench"), 0).out, "Usage: nn bench");
    CHECK_CONTAINS(CHECK_STATUS(NN("--version"), 0).out, "nn 0.");
    CHECK_CONTAINS(CHECK_STATUS(NN("detcet"), 2).err, "did you mean detect?");
    CHECK_CONTAINS(CHECK_STATUS(RUN(nn_program()), 2).err, "Usage: nn COMMAND");
}

TEST(devices_lists_the_cpu_first) {
    cJSON *document = json_of(CHECK_STATUS(NN("devices", "--format", "json"), 0).out);
    const cJSON *first = cJSON_GetArrayItem(cJSON_GetObjectItem(document, "devices"), 0);
    CHECK_CONTAINS(cJSON_GetStringValue(cJSON_GetObjectItem(first, "name")), "cpu");
    cJSON_Delete(document);
}

TEST(info_counts_layers_and_draws_the_plan) {
    write_spot_model();
    CHECK_CONTAINS(CHECK_STATUS(NN("info", "spot.cfg", "spot.weights"), 0).out,
                   "32x32x3 input, 3 layers, 2 classes, 28 parameters");
    cJSON *document = json_of(NN("info", "spot.cfg", "--format", "json").out);
    CHECK(number_in(cJSON_GetArrayItem(cJSON_GetObjectItem(document, "layers"), 1), "flops") ==
          2 * 4 * 4 * 3 * 7);
    cJSON_Delete(document);
    CHECK_CONTAINS(CHECK_STATUS(NN("info", "spot.cfg", "--plan"), 0).out, "stream");
    CHECK_CONTAINS(CHECK_STATUS(NN("info", "spot.cfg", "--dot"), 0).out, "digraph");
}

static int count_spans(const cJSON *trace, int streams) {
    int spans = 0, tracks = 0;
    const cJSON *event;
    cJSON_ArrayForEach(event, cJSON_GetObjectItem(trace, "traceEvents")) {
        bool is_span = strcmp(cJSON_GetStringValue(cJSON_GetObjectItem(event, "ph")), "X") == 0;
        CHECK(!is_span || (number_in(event, "dur") >= 0 && number_in(event, "tid") <= streams));
        ++*(is_span ? &spans : &tracks);
    }
    CHECK(tracks == streams);
    return spans;
}

static void check_bench(const char *device) {
    write_spot_model();
    Outcome outcome = NN("bench", "spot.cfg", "--device", device, "--seconds", "0.01", "--format",
                         "json", "--layers", "--trace", "trace.json");
    cJSON *report = json_of(CHECK_STATUS(outcome, 0).out),
          *trace = json_of(read_text("trace.json"));
    CHECK(number_in(report, "median_ms") > 0 && number_in(report, "end_to_end_ms") > 0 &&
          number_in(report, "peak_mib") > 0);
    const cJSON *steps = cJSON_GetObjectItem(report, "layers"), *step;
    cJSON_ArrayForEach(step, steps)
        CHECK(number_in(step, "ms") >= 0 && number_in(step, "bytes_per_second") >= 0);
    CHECK(cJSON_GetArraySize(steps) >= 2);
    CHECK(count_spans(trace, (int)number_in(report, "streams")) == cJSON_GetArraySize(steps));
    cJSON_Delete(report);
    cJSON_Delete(trace);
}

TEST(bench_times_each_step_and_writes_a_trace) {
    check_bench("cpu");
}

TEST(gpu_bench_times_each_step_and_writes_a_trace) {
    test_gpu();
    check_bench("gpu");
}

TEST(bench_times_a_training_step_at_the_mini_batch_of_the_cfg) {
    write_spot_model();
    Outcome outcome = NN("bench", "spot.cfg", "--train", "--seconds", "0.01", "--format", "json",
                         "--layers", "--set", "net.batch=6", "--set", "net.subdivisions=2");
    cJSON *report = json_of(CHECK_STATUS(outcome, 0).out);
    CHECK(number_in(report, "batch") == 3 && number_in(report, "median_ms") > 0 &&
          number_in(report, "end_to_end_ms") > 0);
    CHECK_CONTAINS(outcome.out, "yolo loss");
    CHECK_CONTAINS(outcome.out, "update");
    cJSON_Delete(report);
}

TEST(out_takes_what_a_command_would_print) {
    write_spot_model();
    const char *printed = CHECK_STATUS(NN("info", "spot.cfg", "--out", "-"), 0).out;
    assert_string_equal(CHECK_STATUS(NN("info", "spot.cfg", "--out", "new/info"), 0).out, "");
    assert_string_equal(read_text("new/info"), printed);
    CHECK_STATUS(NN("info", "absent.cfg", "--out", "new/info"), 1);
    assert_string_equal(read_text("new/info"), printed);
    CHECK_STATUS(
        NN("bench", "spot.cfg", "--device=cpu", "--seconds=0", "--format=json", "--out=b.json"), 0);
    CHECK_CONTAINS(read_text("b.json"), "{\"median_ms\":");
    CHECK_CONTAINS(CHECK_STATUS(NN("devices", "--out", "/dev/full"), 1).err, "No space");
}

TEST(neither_a_report_nor_a_trace_replaces_a_models_file) {
    write_spot_model();
    CHECK_CONTAINS(CHECK_STATUS(NN("info", "spot.cfg", "--out", "spot.weights"), 2).err,
                   "part of a model");
    CHECK_CONTAINS(CHECK_STATUS(NN("bench", "spot.cfg", "--trace", "./spot.cfg"), 2).err,
                   "an input");
    CHECK_STATUS(NN("info", "spot.cfg", "spot.weights"), 0);
}
