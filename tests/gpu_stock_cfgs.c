// Every runnable stock cfg on a GPU against plain C, at a reduced size.
#include <string.h>

#include "formats/weights.h"
#include "support/networks.h"
#include "support/stock.h"
#include "support/test.h"

enum { PARTS = 6 };

static bool agrees(const Network *network, Precision precision, Values expected, double tolerance) {
    ProgramOptions options = {.compile.precision = precision, .batch = 1};
    double error = relative_error(run_network(network, test_gpu(), options), expected);
    if (!(error <= tolerance))
        print_message("%s in %s is off by %g\n", network->cfg->path, precision_names[precision],
                      error);
    return error <= tolerance;
}

// In parts, which can run side by side.
static void check_part(int part) {
    test_gpu();
    const char **paths = stock_cfgs(true);
    int wrong = 0;
    for (int i = part; i < RUNNABLE_STOCK_CFGS; i += PARTS) {
        set_case("%s", paths[i]);
        Network *network = small_stock_network(paths[i]);
        MUST(weights_randomize(network, 1, &failure));
        Values expected = run_plainly(network, (ProgramOptions){.batch = 1});
        wrong += !agrees(network, PRECISION_FP32, expected, 1e-3);
        wrong += !agrees(network, PRECISION_FP16, expected, 0.03);
        network_free(network);
    }
    assert_int_equal(wrong, 0);
    if (strstr(messages(), "no GPU kernel"))
        FAIL_TEST("%s", messages());
}

#define PART(number)                                                                               \
    TEST(gpu_runs_the_stock_cfgs_part_##number) {                                                  \
        check_part(number);                                                                        \
    }

PART(0)
PART(1)
PART(2)
PART(3)
PART(4)
PART(5)
