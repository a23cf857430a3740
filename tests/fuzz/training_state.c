#include "base/alloc.h"
#include "fuzz/input.h"
#include "model/network.h"
#include "train/state.h"

enum { CHECKSUM_BYTES = 16 };

static const char cfg[] = "[net]\nwidth=1\nheight=1\nchannels=2\n[conv]\nbatch_normalize=1\n";

// A fuzzer cannot guess a checksum, so each input is also tried with the right one after it.
static uint8_t *with_checksum(const uint8_t *data, size_t size) {
    uint64_t sums[2] = {0};
    for (size_t i = 0; i + sizeof(uint32_t) <= size; i += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, data + i, sizeof word);
        sums[0] += word;
        sums[1] += sums[0];
    }
    uint8_t *sealed = NEW_ARRAY(uint8_t, size + CHECKSUM_BYTES);
    memcpy(sealed, data, size);
    memcpy(sealed + size, sums, sizeof sums);
    return sealed;
}

static void resume(Network *network, const uint8_t *data, size_t size) {
    TrainingState state;
    Error error;
    if (!state_read(&state, file_holding(data, size), network, &error))
        return;
    state_restore_weights(&state, network);
    if (!state_has_weights_of(&state, network) ||
        (const char *)(state.optimiser + state.optimiser_count) + CHECKSUM_BYTES !=
            state.bytes + size)
        fatal("the state does not describe its file");
    free(state.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Network *network;
    Error error;
    if (!network)
        network = network_load(file_holding(cfg, sizeof cfg - 1), NULL, 0, &error);
    if (!network || !network_allocate_parameters(network, &error))
        fatal(error.message);
    resume(network, data, size);
    uint8_t *sealed = with_checksum(data, size);
    resume(network, sealed, size + CHECKSUM_BYTES);
    free(sealed);
    return 0;
}
