// What the Hopper kernel and the choice of its tiling share.
#pragma once

#include "convolution/convolution.h"

enum {
    WARPGROUP_ROWS = 64,
    WARPGROUP_WARPS = 4,
    CHAINED_FILTERS = 64, // of a chained convolution, at a time
    MAX_STAGES = 40,
    MAX_WARPGROUPS = 4,
    STAGE_ALIGNMENT = 1024, // where the swizzle's pattern repeats
    BARRIER_BYTES = 2048,
    MAX_SHARED_BYTES = 227 << 10,
};

// A thread has registers for 128 sums only while there are two warpgroups or fewer. A chained
// convolution needs half as many again.
#define MOST_WARPGROUPS(rows, filters, is_chained)                                                 \
    ((rows) * (filters) > WARPGROUP_ROWS * 128                  ? 2                                \
     : (is_chained) && (rows) * (filters) > WARPGROUP_ROWS * 64 ? 3                                \
                                                                : MAX_WARPGROUPS)

// The sizes that follow from a tiling. Output pixels are numbered as positions along lines; where
// taps share a row's load, each line ends in padding, which is also the start of the next.
typedef struct {
    int line, positions;
    int tile_rows, row_tiles, filter_tiles;
    int chunks, steps;        // of one split; a step is one tap of one chunk of channels
    int taps_per_load, loads; // of input, for one tile
    int load_rows, row_bytes;
    int input_stage_bytes, weight_stage_bytes;
    int inbox_bytes; // for the sums that the other splits send, or for chained weights
} TileSizes;

C_LINKAGE TileSizes tile_sizes(const Convolution *convolution, const Tiling *tiling,
                               WeightLayout layout);
C_LINKAGE int hopper_shared_bytes(const Tiling *tiling, const TileSizes *sizes);
C_LINKAGE bool hopper_has_tile(const Tiling *tiling);
C_LINKAGE cudaError_t launch_hopper(Queue queue, const Convolution *convolution,
                                    const Candidate *candidate);
