// Whole networks on a GPU, against plain C.
#include <string.h>

#include "model/compile.h"
#include "model/network.h"
#include "support/networks.h"
#include "support/test.h"

enum { RANDOM_GRAPHS = 40, RANDOM_LAYERS = 16, REPEATED_RUNS = 1000 };

static void check_random_graphs(Precision precision, Tuning tuning) {
    Device *gpu = test_gpu();
    int noticed_rows = 0;
    for (int seed = 0; seed < RANDOM_GRAPHS; seed++) {
        const char *cfg = random_cfg((uint64_t)seed, RANDOM_LAYERS);
        set_case("seed %d", seed);
        Network *network = network_from_text(cfg);
        ProgramOptions options = {.compile = {.precision = precision, .unfused = seed % 8 == 7},
                                  .batch = 1 + seed % 3,
                                  .tuning = tuning};
        Comparison comparison =
            compare_network(network, gpu, options, run_plainly(network, options));
        CHECK_NEAR(comparison.error, 0, network_tolerance(precision));
        noticed_rows += comparison.wrong_row_error > network_tolerance(precision);
        network_free(network);
    }
    CHECK(noticed_rows >= RANDOM_GRAPHS / 4); // a graph may skip the row, or average it away
}

TEST(gpu_runs_random_graphs_in_fp32) {
    check_random_graphs(PRECISION_FP32, TUNING_NONE);
}

TEST(gpu_runs_random_graphs_in_fp16) {
    check_random_graphs(PRECISION_FP16, TUNING_QUICK);
}

TEST(gpu_runs_random_graphs_in_bf16) {
    check_random_graphs(PRECISION_BF16, TUNING_NONE);
}

static void check_repeats(const Network *network, Device *gpu, ProgramOptions options,
                          Values first) {
    Program *program = program_compile(network, gpu, &options, &failure);
    MUST(program);
    write_seeded_input(program);
    const Graph *graph = program->graph;
    Mirror *mirror = &program->mirrors[graph->outputs[graph->output_count - 1].tensor.storage];
    void *last_head = scratch(mirror->bytes, 1);
    for (int run = 0; run < REPEATED_RUNS; run++) {
        MUST(program_run(program, &failure));
        const void *bytes = mirror_host(mirror, ACCESS_READ, &failure);
        MUST(bytes);
        if (run == 0)
            memcpy(last_head, bytes, mirror->bytes);
        CHECK(memcmp(bytes, last_head, mirror->bytes) == 0);
        if (run == 0 || run == REPEATED_RUNS - 1)
            CHECK_ALL_NEAR(read_outputs(program).values, first.values, first.count, 0);
    }
    program_free(program);
}

// The first run fills the plan cache, so the others use the same kernels.
static void check_network(const char *path) {
    Device *gpu = test_gpu();
    Network *network = network_load(path, NULL, 0, &failure);
    MUST(network);
    seed_deep_network(network);
    ProgramOptions options = {.compile.precision = PRECISION_FP32, .batch = 1};
    Values expected = run_plainly(network, options);
    check_comparison(compare_network(network, gpu, options, expected),
                     network_tolerance(PRECISION_FP32));
    options =
        (ProgramOptions){.compile.precision = PRECISION_FP16, .batch = 1, .tuning = TUNING_QUICK};
    check_comparison(compare_network(network, gpu, options, expected),
                     network_tolerance(PRECISION_FP16));
    Values outputs = run_network(network, gpu, options);
    static const int streams[] = {1, MAX_STREAMS, MAX_STREAMS};
    for (int i = 0; i < COUNT_OF(streams); i++) {
        options.compile.streams = streams[i];
        options.debug_sync = i == 2;
        set_case("%d streams%s", streams[i], options.debug_sync ? ", --debug-sync" : "");
        check_repeats(network, gpu, options, outputs);
    }
    network_free(network);
}

TEST(gpu_agrees_with_plain_c_and_itself_on_the_wide_network) {
    check_network(project_path("cfg/wide.cfg"));
}

TEST(gpu_agrees_with_plain_c_and_itself_on_yolov4_tiny) {
    check_network(shared_path("darknet-cfg/yolov4-tiny.cfg"));
}

TEST(gpu_agrees_with_plain_c_and_itself_on_yolov4) {
    check_network(shared_path("darknet-cfg/yolov4.cfg"));
}

TEST(gpu_agrees_with_plain_c_and_itself_on_yolov7) {
    check_network(shared_path("darknet-cfg/yolov7.cfg"));
}
