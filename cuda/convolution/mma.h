// What the mma.sync kernel and the choice of its tiling share.
//
// The output is cut into vertical strips, each of which runs through all pictures. A tile is a run
// of a strip's pixels, line after line. The input under a tile is its patch: it is loaded into
// shared memory once, and every tap reads it there at a fixed offset.
#pragma once

#include "convolution/convolution.h"

enum {
    SLICE_BYTES = 32,   // the channels of one mma: 16 in half precision
    PIECE_BYTES = 16,   // of one copy, and of one row of ldmatrix
    MMA_MAX_STEPS = 72, // of a stage; a step is one tap of one slice
    MMA_COPIES_AT_ONCE = 2,
    MMA_MAX_STAGES = 4,
    MMA_MAX_WARPS = 8,
};

typedef struct {
    // A 1x1 convolution at stride 1 is taken as one picture that is one pixel wide.
    int batch, input_width, input_height, width, height;
    bool is_pointwise;
    int picture_lines; // of the padded input that a picture's windows cover
    int strips, strip_tiles, tile_pixels;
    int columns, lines; // of the largest patch
} MmaPatch;

typedef struct {
    MmaPatch patch;
    int tile_filters, filter_tiles;
    int total_slices, chunks; // a chunk is the slices of one stage
    int phase_columns;        // at a stride, a line holds each phase of its columns side by side
    int pixel_bytes, line_bytes, patch_bytes, step_bytes, stage_bytes;
    int copied_pixels; // by one copy of every thread
    int table_bytes, shared_bytes, threads;
} MmaSizes;

C_LINKAGE MmaSizes mma_sizes(const Convolution *convolution, const MmaTiling *tiling);
C_LINKAGE cudaError_t launch_mma(Queue queue, const Convolution *convolution,
                                 const Candidate *candidate);
C_LINKAGE cudaError_t launch_mma_stem_pair(Queue queue, const Convolution *second,
                                           const Candidate *candidate);

// The blocks of MMA_MAX_WARPS that a multiprocessor has registers for.
#define MMA_RESIDENT_BLOCKS(sums) ((sums) > 64 * 32 ? 1 : (sums) > 32 * 32 ? 2 : 3)
