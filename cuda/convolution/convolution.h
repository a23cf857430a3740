// A fused convolution as its kernels see it, and the methods that can run it.
#pragma once

#include "capabilities.h"
#include "ops/convolutional.h"
#include "queue.h"

typedef struct Convolution Convolution;
struct Convolution {
    View input, outputs[2], residual; // a view that is not used has no data
    Window window;
    int filters; // of both outputs
    Activation activation, final_activation;
    const void *weights;     // packed for the method; unless int8, with the scale folded in
    const float *shift;      // padded with zeros to a multiple of SHIFT_PADDING
    const Int8Tensors *int8; // on the host, or NULL
    float2 *moments;         // if set, gets each filter's sum and sum of squares, slice by slice
    bool spreads_input;      // in fp32: its pixels count as two apart both ways, with zeros between
    bool skips_lines;        // in memory, a line of another tensor follows each line of an output
    bool reversed;           // start at the last pixel, which the kernel before left in the cache
    const Convolution *stem; // on the host: if set, it is computed on the way, in place of `input`
    // On the host: if set, this 1x1 convolution of the output is computed too, from registers.
    const Convolution *chained;
    bool stores_only_chained;
};

// Tensor-core kernels take filters in groups of this many, ordered so that each thread ends up with
// eight neighbouring channels of a pixel and stores them as one vector.
enum { FILTER_GROUP = 32, SHIFT_PADDING = 256, STEM_PITCH = 4 };

typedef enum {
    LAYOUT_BY_FILTER, // [filter][tap][channel]
    LAYOUT_BY_TAP,    // [tap][channel][filter], with filters padded to eight
    LAYOUT_STEM,      // [four taps][filter][tap and channel]
    // [channel chunk][tap][filter][channel], swizzled as shared memory is. In int8 a chunk has
    // twice the channels.
    LAYOUT_TILES_OF_16,
    LAYOUT_TILES_OF_32,
    LAYOUT_TILES_OF_64,
    LAYOUT_CHAINED, // as tiles of 64, with the channels in the order of the sums before them
    LAYOUT_COUNT
} WeightLayout;

// How a block of the Hopper kernel divides its work. A team of warpgroups computes a tile, and
// teams take turns on the tensor cores, so that one's epilogue overlaps another's wgmma.
typedef struct {
    int rows, filters; // of one warpgroup's share of a tile
    int team_size, team_count;
    bool shares_rows; // one load serves all taps of a filter row
    bool resident;    // the weights stay in shared memory from tile to tile
    bool multicasts;  // two blocks take tiles of the same filters, and load their weights once
    int splits;       // blocks that share out the channels of one tile, when tiles are few
    int input_stages, weight_stages, blocks;
} Tiling;

// How a block of the mma.sync kernel divides its work: see mma.h.
typedef struct {
    int warp_pixels, warp_filters;
    int pixel_warps, filter_warps, split_warps; // the last share out K: split-K within the block
    int strip_width;
    int slices, stages; // a stage of the pipeline holds this many slices of channels
} MmaTiling;

typedef enum {
    PROVIDER_NN,
    PROVIDER_CUDNN, // followed by the epilogue as a pass of its own
    PROVIDER_CUDNN_FUSED,
} Provider;

typedef struct Candidate Candidate;
struct Candidate {
    char name[64]; // for people, and for the plan cache
    cudaError_t (*launch)(Queue queue, const Convolution *convolution, const Candidate *candidate);
    WeightLayout layout;
    double estimate; // in cycles: it decides what is timed, or used when nothing is
    int variant;
    int shared_bytes;  // of a block
    int moment_slices; // 0 if it cannot gather moments
    unsigned needs;    // features of the card
    Provider provider;
    Tiling tiling;
    MmaTiling mma;
};

typedef struct {
    Candidate *items;
    int count;
} CandidateList;

// The ways that nn's own kernels can run it, with the likeliest first. Free the items. There is at
// least one, unless the convolution has a stem, is chained, or stands for a gradient at stride 2.
C_LINKAGE CandidateList list_candidates(const Convolution *convolution, const Capabilities *card);

// Each method adds the ways in which it can run the convolution.
C_LINKAGE void offer_hopper(CandidateList *list, const Convolution *convolution,
                            const Capabilities *card);
C_LINKAGE void offer_hopper_stem_pair(CandidateList *list, const Convolution *convolution,
                                      const Capabilities *card);
C_LINKAGE void offer_mma(CandidateList *list, const Convolution *convolution,
                         const Capabilities *card);
C_LINKAGE void offer_mma_taps(CandidateList *list, const Convolution *convolution,
                              const Capabilities *card);
C_LINKAGE void offer_fp32_tiles(CandidateList *list, const Convolution *convolution,
                                const Capabilities *card);
C_LINKAGE void offer_warp_tiles(CandidateList *list, const Convolution *convolution,
                                const Capabilities *card);
C_LINKAGE void offer_stem(CandidateList *list, const Convolution *convolution,
                          const Capabilities *card);
C_LINKAGE void offer_depthwise(CandidateList *list, const Convolution *convolution,
                               const Capabilities *card);
C_LINKAGE void offer_pointwise(CandidateList *list, const Convolution *convolution,
                               const Capabilities *card);
C_LINKAGE void offer_direct(CandidateList *list, const Convolution *convolution);
C_LINKAGE void add_candidate(CandidateList *list, Candidate candidate, const char *name_format, ...)
    __attribute__((format(printf, 3, 4)));

C_LINKAGE size_t packed_weight_bytes(const Convolution *convolution, WeightLayout layout);
// For int8: turns the shift into the constants of filter_constants.h, and each scale into the
// factor that takes its filter's weights to their levels.
C_LINKAGE cudaError_t launch_quantise_filters(Queue queue, const Convolution *convolution,
                                              const float *weights, float *scale);
// From fp32 [filter][tap][channel] and a scale for each filter, which may be NULL, on the device.
C_LINKAGE cudaError_t launch_pack_weights(Queue queue, const Convolution *convolution,
                                          WeightLayout layout, const float *weights,
                                          const float *scale, void *packed);

// The kernels know the common activations only. For the others, and after a library's bare
// convolution, a second pass applies the shift (unless it is NULL), activations and residual in
// place.
C_LINKAGE bool has_fast_activations(Activation activation, Activation final_activation);
C_LINKAGE bool has_fast_epilogue(const Convolution *convolution);
C_LINKAGE cudaError_t launch_slow_epilogue(Queue queue, const Convolution *convolution);

PORTABLE int convolution_taps(const Convolution *convolution) {
    return convolution->window.size * convolution->window.size;
}

PORTABLE int channels_per_group(const Convolution *convolution) {
    return convolution->input.channels / convolution->window.groups;
}

PORTABLE int layout_depth(WeightLayout layout) {
    return layout >= LAYOUT_TILES_OF_64 ? 64 : layout == LAYOUT_TILES_OF_32 ? 32 : 16;
}

// Of one chunk.
PORTABLE int layout_channels(const Convolution *convolution, WeightLayout layout) {
    return layout_depth(layout) * (convolution->input.type == VALUE_INT8 ? 2 : 1);
}

PORTABLE int output_line_pixels(const Convolution *convolution) {
    return convolution->outputs[0].width * (convolution->skips_lines ? 2 : 1);
}

PORTABLE int input_pixel_bytes(const Convolution *convolution) {
    return convolution->input.channels * (int)value_size(convolution->input.type);
}

// With groups=, a group of filters reads the channels from here on, as if the weights of the
// channels that are not a filter's own were zeros.
PORTABLE int first_channel_read(const Convolution *convolution, int first_filter) {
    int group = first_filter / (convolution->filters / convolution->window.groups);
    return group * channels_per_group(convolution) / 8 * 8;
}

// The chunks of `depth` channels that any group of filters needs.
static inline int channel_chunks(const Convolution *convolution, int depth) {
    int filters_per_group = convolution->filters / convolution->window.groups, most = 0;
    for (int first = 0; first < convolution->filters; first += FILTER_GROUP) {
        int last_group =
            (min_int(first + FILTER_GROUP, convolution->filters) - 1) / filters_per_group;
        most = max_int(most, (last_group + 1) * channels_per_group(convolution) -
                                 first_channel_read(convolution, first));
    }
    return divide_up(most, depth);
}

// Which 16-byte piece of a filter's row holds a given one: shared memory's swizzle.
PORTABLE int swizzled_piece(int piece, int row, int depth) {
    return piece ^ (depth == 64 ? row % 8 : depth == 32 ? row / 2 % 4 : row / 4 % 2);
}

static inline bool has_int8_tensors(const Convolution *convolution) {
    return convolution->input.type == VALUE_INT8 || convolution->outputs[0].type == VALUE_INT8;
}

static inline bool suits_tensor_cores(const Convolution *convolution) {
    return convolution->input.type != VALUE_FP32 && view_is_vectorized(&convolution->input);
}
