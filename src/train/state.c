#include "train/state.h"

#include <stdlib.h>

#include "base/file.h"

// The file is a Header, the weights and the optimiser's state as float32, and a checksum of all
// three, little-endian.
#define MAGIC "nn-state"
enum { VERSION = 2, VERSION_1_HEADER_BYTES = 64 };
// No optimiser keeps more than this many values for each weight.
enum { MOST_VALUES_PER_WEIGHT = 8 };

typedef struct {
    char magic[8];
    uint64_t version, seen, weight_count, optimiser_count;
    RunState run_state;
} Header;

_Static_assert(sizeof(Header) == 72, "the header has no padding");

static size_t header_bytes(const Header *header) {
    return header->version == 1 ? VERSION_1_HEADER_BYTES : sizeof *header;
}

// Fletcher's, over 32-bit words.
typedef struct {
    uint64_t sum, sum_of_sums;
} Checksum;

static void add_to_checksum(Checksum *checksum, const void *bytes, size_t size) {
    Checksum running = *checksum;
    for (size_t i = 0; i < size; i += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)bytes + i, sizeof word);
        running.sum += word;
        running.sum_of_sums += running.sum;
    }
    *checksum = running;
}

static void write_part(FILE *stream, Checksum *checksum, const void *bytes, size_t size) {
    add_to_checksum(checksum, bytes, size);
    fwrite(bytes, 1, size, stream);
}

bool state_write(const char *path, const Network *network, const RunState *run_state,
                 const float *optimiser, size_t optimiser_count, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    // Version 1 holds a run that has never rolled back, and older releases can resume it.
    Header header = {.version = run_state->rollbacks ? VERSION : 1,
                     .seen = network->seen,
                     .weight_count = network_parameter_size(network),
                     .optimiser_count = optimiser_count,
                     .run_state = *run_state};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    Checksum checksum = {0};
    write_part(file.stream, &checksum, &header, header_bytes(&header));
    write_part(file.stream, &checksum, network->parameter_values,
               header.weight_count * sizeof(float));
    write_part(file.stream, &checksum, optimiser, optimiser_count * sizeof(float));
    fwrite(&checksum, sizeof checksum, 1, file.stream);
    return atomic_file_commit(&file, FILE_DURABLE, error);
}

static bool is_whole(const Header *header, const char *bytes, size_t size) {
    if (size < header_bytes(header) + sizeof(Checksum))
        return false;
    size_t summed = size - sizeof(Checksum),
           values = (summed - header_bytes(header)) / sizeof(float);
    if (summed % sizeof(float) != 0 || header->weight_count > values ||
        header->optimiser_count != values - header->weight_count)
        return false;
    Checksum checksum = {0};
    add_to_checksum(&checksum, bytes, summed);
    return memcmp(&checksum, bytes + summed, sizeof checksum) == 0;
}

static bool parse(TrainingState *state, size_t size, const Network *network, Error *error) {
    Header header = {0};
    if (size < VERSION_1_HEADER_BYTES + sizeof(Checksum) ||
        memcmp(state->bytes, MAGIC, sizeof header.magic) != 0)
        return FAIL(error, "this is not a training state of nn's");
    memcpy(&header, state->bytes, VERSION_1_HEADER_BYTES);
    if (header.version < 1 || header.version > VERSION)
        return FAIL(error,
                    "its format has version %llu, and this nn reads up to version %d; update nn",
                    (unsigned long long)header.version, VERSION);
    if (!is_whole(&header, state->bytes, size))
        return FAIL(error, "the file is damaged or cut short");
    if (header.weight_count != network_parameter_size(network))
        return FAIL(error, "it holds %llu weights, and %s has %zu; use the cfg of that run",
                    (unsigned long long)header.weight_count, network->cfg->path,
                    network_parameter_size(network));
    memcpy(&header, state->bytes, header_bytes(&header));
    state->run_state = header.run_state;
    state->seen = header.seen;
    state->weights = (const float *)(state->bytes + header_bytes(&header));
    state->optimiser = state->weights + header.weight_count;
    state->optimiser_count = header.optimiser_count;
    return true;
}

bool state_read(TrainingState *state, const char *path, const Network *network, Error *error) {
    size_t size, limit = (1 + MOST_VALUES_PER_WEIGHT) * network_parameter_size(network);
    *state = (TrainingState){
        .bytes = file_read(path, max_size(limit * sizeof(float), 256 << 20), &size, error)};
    if (!state->bytes)
        return false;
    if (parse(state, size, network, error))
        return true;
    error_prepend(error, "%s: ", path);
    free(state->bytes);
    *state = (TrainingState){0};
    return false;
}

void state_restore_weights(const TrainingState *state, Network *network) {
    memcpy(network->parameter_values, state->weights,
           network_parameter_size(network) * sizeof(float));
    network->seen = state->seen;
}

bool state_has_weights_of(const TrainingState *state, const Network *network) {
    return state->seen == network->seen &&
           memcmp((const void *)state->weights, (const void *)network->parameter_values,
                  network_parameter_size(network) * sizeof(float)) == 0;
}
