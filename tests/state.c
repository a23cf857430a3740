// The .state file, byte by byte: a later nn must resume what this one stored.
#include "train/state.h"

#include "base/file.h"
#include "model/network.h"
#include "support/cases.h"
#include "support/spawn.h"

static const struct {
    char magic[8];
    uint64_t version, seen, weight_count, optimiser_count, seed;
    float average_loss, best_score;
    int32_t best_iteration, stale_validations;
    float weights[2], optimiser[2];
    uint64_t checksum[2];
} version_1 = {"nn-state",
               1,
               48,
               2,
               2,
               9,
               2.5F,
               0.75F,
               3,
               1,
               {0.5F, -1},
               {0.25F, 4},
               {0x2d581d024, 0x183aefdfeb}};

TEST(version_1_is_read_and_written) {
    Network *network = network_from_text(cfg_text((Shape){1, 1, 1}, "[conv]\n"));
    TrainingState state;
    MUST(file_write("old.state", &version_1, sizeof version_1, &failure));
    MUST(state_read(&state, "old.state", network, &failure));
    state_restore_weights(&state, network);
    CHECK(network->seen == 48 && state.optimiser_count == 2);
    CHECK_ALL_NEAR(network->parameter_values, version_1.weights, 2, 0);
    CHECK_ALL_NEAR(state.optimiser, version_1.optimiser, 2, 0);
    const RunState *run_state = &state.run_state;
    CHECK(run_state->seed == 9 && run_state->average_loss == 2.5F &&
          run_state->best_score == 0.75F);
    CHECK(run_state->best_iteration == 3 && run_state->stale_validations == 1);
    MUST(state_write("new.state", network, run_state, state.optimiser, 2, &failure));
    CHECK_STATUS(RUN("cmp", "old.state", "new.state"), 0);
    free(state.bytes);
    network_free(network);
}

TEST(version_2_adds_the_rollbacks) {
    Network *network = network_from_text(cfg_text((Shape){1, 1, 1}, "[conv]\n"));
    MUST(state_write("new.state", network, &(RunState){.seed = 9, .rollbacks = 3},
                     version_1.optimiser, 2, &failure));
    TrainingState state;
    MUST(state_read(&state, "new.state", network, &failure));
    CHECK(state.bytes[8] == 2 && state.bytes[64] == 3);
    CHECK(state.run_state.seed == 9 && state.run_state.rollbacks == 3);
    CHECK_ALL_NEAR(state.optimiser, version_1.optimiser, 2, 0);
    free(state.bytes);
    network_free(network);
}
