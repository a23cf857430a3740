// The compiler. Each pass is a plain function of a graph, and needs no device.
#pragma once

#include "graph/graph.h"

// What the passes need to know of a device.
typedef struct {
    bool is_gpu;
    int index;
    Precision default_precision;
    bool has_fp16, has_bf16;
    // Its tensors are fp32, but a convolution can round its operands to these.
    bool rounds_to_bf16, rounds_to_int8;
    // Pixels are padded to a multiple of this many channels, and slices start on one.
    int channel_alignment;
    bool merges_convolutions; // it has a half-precision kernel that writes two outputs
    bool pairs_convolutions;  // and one that goes on to a 1x1 convolution of its output
    // NULL runs them all.
    bool (*runs)(const Graph *graph, const Node *node);
    // Whether it has a kernel for a fused convolution with int8 tensors. NULL if it has none.
    bool (*takes_int8)(const Graph *graph, const Node *convolution);
} Target;

#define CPU_TARGET                                                                                 \
    {                                                                                              \
        .default_precision = PRECISION_FP32, .rounds_to_bf16 = true, .rounds_to_int8 = true,       \
        .channel_alignment = 1                                                                     \
    }

// Any card with tensor cores, for compiling without one.
#define TYPICAL_GPU_TARGET                                                                         \
    {                                                                                              \
        .is_gpu = true, .default_precision = PRECISION_FP16, .has_fp16 = true, .has_bf16 = true,   \
        .channel_alignment = 8, .merges_convolutions = true                                        \
    }

enum { STREAMS_AUTO = 0, STREAMS_CFG = -1 };

typedef struct {
    Precision precision;
    int streams;        // STREAMS_AUTO, STREAMS_CFG or a maximum
    bool unfused;       // keeps every node of every layer: the oracle for the passes themselves
    bool stores_inputs; // each convolution finds its whole input stored, for a caller that reads it
} CompileOptions;

// All the passes below, in their order.
bool graph_compile(Graph *graph, const Target *target, const CompileOptions *options, Error *error);

// Drops the nodes that no output or state depends on.
void graph_prune(Graph *graph);

// Makes each convolution a fused one, which takes in the batch norm or bias, the activation and
// the shortcut that follow it. In training the batch norm or bias takes those in.
void graph_fuse(Graph *graph);

// Appends the nodes that take the losses' deltas back to the parameters that learn.
bool graph_differentiate(Graph *graph, bool scales_loss, Error *error);

// Joins two fused convolutions of one input into one with two outputs.
void graph_merge_siblings(Graph *graph);
// Makes two outputs of a fused convolution's one, where a part of it is copied.
void graph_split_outputs(Graph *graph);
// For both of those.
bool can_have_two_outputs(const Node *node);

// Joins max pools that follow one another into one node.
void graph_chain_pools(Graph *graph);

// Chains a large depthwise convolution to the 1x1 convolutions on either side of it.
void graph_chain_depthwise(Graph *graph);

// Marks each convolution whose kernel could go on to the 1x1 convolution that follows it.
void graph_pair_convolutions(Graph *graph);

// Moves a 1x1 convolution ahead of the upsampling that feeds it, for that share of its channels.
void graph_fold_upsampling(Graph *graph, const Target *target);

// Gives each node a device and a precision, and inserts each copy and cast once.
bool graph_place(Graph *graph, const Target *target, Precision precision, Error *error);

// Has the convolutions that gain from it round their operands to bf16 or int8. On a GPU, that is
// only a wish until graph_store_int8.
bool graph_round_operands(Graph *graph, Precision precision, Error *error);
// Whether a convolution, fused or not, would gain; and whether its keys allow that precision too.
bool can_round_operands(const Graph *graph, const Node *node);
bool rounds_operands_to(const Graph *graph, const Node *node, Precision precision);

// On a GPU: stores in int8 what the convolutions with int8 operands read, as far as its writers and
// its other readers allow. The rest of them go back to fp16.
void graph_store_int8(Graph *graph, const Target *target);

// Lets a convolution add its input's gradient onto what other readers of that input gave.
void graph_accumulate_in_place(Graph *graph, const Target *target);

// Lets producers write straight into their slice of a concatenation.
void graph_elide_copies(Graph *graph, const Target *target);

// Puts a node first that packs the weights of a GPU's unfused convolutions, which may have changed
// since the last run.
void graph_pack_weights(Graph *graph);

// Gives each node a stream, and the fewest waits that order every edge.
void graph_schedule(Graph *graph, int streams);

// Gives each transient storage its offset. Two share bytes only if the schedule orders them.
void graph_plan_memory(Graph *graph);

// What a planned graph takes on its device, apart from the back end's workspaces.
size_t graph_memory_bytes(const Graph *graph);
