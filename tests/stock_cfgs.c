// Darknet's stock cfgs. tests/gpu_stock_cfgs.c runs the large ones too.
#include <string.h>

#include "cpu/device.h"
#include "model/lower.h"
#include "model/network.h"
#include "support/networks.h"
#include "support/stock.h"
#include "support/test.h"

enum { MOST_QUICK_WEIGHTS = 8 << 20 };

TEST(the_runnable_ones_compile_with_no_unknown_key) {
    for (const char **path = stock_cfgs(true); *path; path++) {
        set_case("%s", *path);
        Network *network = network_load(*path, NULL, 0, &failure);
        MUST(network);
        Graph *graph = graph_lower(network, 1, NULL, 0);
        MUST(graph_compile(graph, &plain_device()->target, &(CompileOptions){0}, &failure));
        graph_free(graph);
        network_free(network);
    }
    if (strstr(messages(), "unknown key"))
        FAIL_TEST("%s", messages());
}

// A wrong row must stand out from fp16's rounding too, for the GPU's tests.
static void check_network(Network *network, Device *device) {
    seed_deep_network(network);
    ProgramOptions options = {.batch = 1};
    Comparison comparison =
        compare_network(network, device, options, run_plainly(network, options));
    check_comparison(comparison, 1e-4);
    CHECK(comparison.wrong_row_error > precision_tolerance(PRECISION_FP16));
}

TEST(the_fast_cpu_path_agrees_with_plain_c_through_yolov7) {
    skip_under_sanitizers();
    Network *network = small_stock_network(shared_path("darknet-cfg/yolov7.cfg"));
    check_network(network, cpu_device());
    network_free(network);
}

TEST(the_light_ones_run_and_the_passes_change_nothing) {
    int count = 0;
    for (const char **path = stock_cfgs(true); *path; path++) {
        set_case("%s", *path);
        Network *network = small_stock_network(*path);
        if (network_parameter_size(network) <= MOST_QUICK_WEIGHTS && network->input.width == 64) {
            check_network(network, plain_device());
            count++;
        }
        network_free(network);
    }
    CHECK(count >= 10);
}

TEST(the_others_get_the_cause_and_its_line) {
    for (const char **path = stock_cfgs(false); *path; path++) {
        set_case("%s", *path);
        CHECK(!network_load(*path, NULL, 0, &failure));
        CHECK_CONTAINS(failure.message, text_of("%s:", *path));
        const char *rest = failure.message + strlen(*path) + 1;
        CHECK(strtol(rest, NULL, 10) > 1);
        CHECK_CONTAINS(rest, stock_cfg_refusal(*path));
    }
}
