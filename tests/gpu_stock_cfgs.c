// Every runnable stock cfg on a GPU at a reduced size: against plain C, and for one training step.
#include <string.h>

#include "model/network.h"
#include "model/weights.h"
#include "support/networks.h"
#include "support/stock.h"
#include "support/test.h"
#include "train/trainer.h"

enum { PARTS = 6 };

// Kept layers come last in `expected`, and a run may leave them out.
static bool agrees(const Network *network, ProgramOptions options, Values expected) {
    Precision precision = options.compile.precision;
    Comparison found = compare_network(network, test_gpu(), options, expected);
    bool ok = comparison_holds(found, network_tolerance(precision));
    if (!ok)
        print_message(
            "%s in %s, keeping %d layers, is off by %g, and with a wrong input row by %g\n",
            network->cfg->path, precision_names[precision], options.kept_count, found.error,
            found.wrong_row_error);
    return ok;
}

// A small fault in an early layer can hide in the rounding of later ones, so inner layers are
// compared too.
static int count_wrong_runs(Network *network) {
    seed_deep_network(network);
    int count = network->layer_count, inner[] = {count / 8, count / 4, count / 2, count * 3 / 4};
    ProgramOptions keeping = {.compile.precision = PRECISION_FP16,
                              .batch = 1,
                              .kept_layers = inner,
                              .kept_count = COUNT_OF(inner)};
    Values expected = run_plainly(network, keeping);
    int wrong = !agrees(network, keeping, expected);
    wrong += !agrees(network, (ProgramOptions){.compile.precision = PRECISION_FP16, .batch = 1},
                     expected);
    return wrong + !agrees(network,
                           (ProgramOptions){.compile.precision = PRECISION_FP32, .batch = 1},
                           expected);
}

// Storing the weights fails if one is not finite.
static int count_failed_steps(Network *network) {
    MUST(weights_randomize(network, 1, &failure));
    TrainerOptions options = {.program.batch = 2, .subdivisions = 1};
    Trainer *trainer = trainer_create(network, test_gpu(), &options, &failure);
    Labels labels = labels_at_random(network, options.program.batch, random_seeded(1));
    IterationResult result;
    if (trainer)
        write_seeded_input(trainer_program(trainer));
    bool ok = trainer ? trainer_queue(trainer, &labels, &failure) &&
                            trainer_take_result(trainer, &result, &failure) &&
                            trainer_store_weights(trainer, WEIGHTS_LIVE, &failure) &&
                            (result.loss > 0 || FAIL(&failure, "the loss is %g", result.loss))
                      : strstr(failure.message, "does not train") ||
                            strstr(failure.message, "has no loss");
    if (!ok)
        print_message("%s: %s\n", network->cfg->path, failure.message);
    labels_free(&labels);
    trainer_free(trainer);
    return !ok;
}

// In parts, which can run side by side.
static void check_part(int part, int (*count_faults)(Network *network)) {
    test_gpu();
    const char **paths = stock_cfgs(true);
    int wrong = 0;
    for (int i = part; i < RUNNABLE_STOCK_CFGS; i += PARTS) {
        set_case("%s", paths[i]);
        Network *network = small_stock_network(paths[i]);
        wrong += count_faults(network);
        network_free(network);
    }
    assert_int_equal(wrong, 0);
    if (strstr(messages(), "no GPU kernel"))
        FAIL_TEST("%s", messages());
}

#define PART(number)                                                                               \
    TEST(gpu_runs_the_stock_cfgs_part_##number) {                                                  \
        check_part(number, count_wrong_runs);                                                      \
    }                                                                                              \
    TEST(gpu_trains_the_stock_cfgs_part_##number) {                                                \
        check_part(number, count_failed_steps);                                                    \
    }

PART(0)
PART(1)
PART(2)
PART(3)
PART(4)
PART(5)
