// The graph: nodes in topological order, and the storages they read and
// write. Edges are not stored. They follow from that order and from what each node touches, so a
// node may also update a tensor in place by listing it as an input and an output.
#pragma once

#include "base/error.h"
#include "base/once_set.h"
#include "core/lists.h"
#include "core/parameter.h"
#include "core/precision.h"
#include "core/quantiser.h"
#include "core/tensor.h"

typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Op Op;
typedef struct Tape Tape;
typedef struct Training Training;
// Opaque here: only the code that builds the graph or reads its outputs looks inside these.
typedef struct Head Head;
typedef struct Network Network;

enum { MAX_STREAMS = 16 };

// The layer that a node came from: how messages name it, and what it asks of the compiler.
typedef struct {
    int index;
    const char *kind;
    char *place;        // as "file:line"
    const char *device; // cpu, gpu, gpu:N, or empty
    char *device_place;
    Precision precision;
    Interval int8_range;     // of its convolution's input; need not be set
    int stream, wait_stream; // -1 if not set
    bool only_forward;       // no gradient passes through it
} Origin;

// A node bound to memory.
typedef struct {
    const Node *node;
    const void *settings;
    View *inputs, *outputs;
    void *kernel; // the back end's own
} Step;

// What a node computes. Back ends find their kernel for it by its address.
struct Op {
    const char *name;
    // Plain C, in fp32: the definition, the reference for every fast path, and the fallback.
    void (*run)(const Step *step);
    // Adds the nodes for the gradients of the node's inputs: see graph/tape.h.
    void (*backward)(Tape *tape, const Node *node, Tensor gradient);
    bool is_loss;      // see graph/training.h
    bool prefers_fp32; // unless its own layer asks for another precision
};

typedef enum {
    STORAGE_TRANSIENT, // in an arena, for as long as a step needs it
    STORAGE_INPUT,     // mirrored; written before a step
    STORAGE_OUTPUT,    // mirrored; read after a step
    STORAGE_STATE,     // mirrored fp32 that starts from `values` and outlives steps
    STORAGE_CONSTANT,  // fp32 at `values` on the host; a kernel packs its own copy
} StorageKind;

typedef struct {
    StorageKind kind;
    int batch;
    Shape shape;
    float *values;
    bool packed; // transient, but fp32 without padding on every device, as parameters are

    // Set by the place pass.
    ValueType type;
    bool on_host; // in a program for a GPU: a CPU node's tensor
    int pitch;

    size_t offset; // set by the memory pass: in bytes, within its arena
} Storage;

struct Node {
    const Op *op;
    const void *settings;
    const Origin *origin;
    int last_layer; // the index of the last layer that was fused into it
    Tensor *inputs, *outputs;
    int input_count, output_count;
    bool is_exchange; // an all-reduce, or a node that waits for one; these share a stream

    // Set by the place pass.
    bool on_host;
    Precision precision;

    // Set by the chain pass. Only the next node reads its output, and a back end may run the two
    // row by row, and never store that.
    bool is_chained;
    // Set by the pairing pass. A GPU may compute the next node's outputs in this node's kernel.
    bool may_run_next, feeds_only_next;

    // Set by the schedule pass.
    int stream;
    int waits[MAX_STREAMS]; // nodes on other streams that must finish first
    int wait_count;
};

typedef struct {
    Tensor tensor;
    const Origin *origin;
    const Head *head; // NULL unless the tensor holds boxes
} GraphOutput;

enum { ARENA_DEVICE, ARENA_HOST, ARENA_COUNT };

struct Graph {
    const Network *network;
    const char *name;      // for messages
    const Origin *origins; // of all layers, also those that have no node
    int origin_count;
    OnceSet *messages_given;
    int batch;
    Node *nodes;
    int node_count;
    Storage *storages;
    int storage_count;
    Tensor input;
    GraphOutput *outputs; // the heads, or else the last layer; then the kept layers
    int output_count;
    Training *training; // NULL in inference

    int stream_count;
    size_t arena_bytes[ARENA_COUNT];

    Tensor *layer_outputs; // while layers are being lowered
    void **blocks;
    int block_count;
};

// The new graph has an input tensor and no nodes.
Graph *graph_create(Shape input, int batch);
void graph_free(Graph *graph);
// Leaves any earlier nodes to the caller. The empty list is not NULL, since loops compute its end.
void graph_start_nodes(Graph *graph);

// Whether any layer chooses its own stream.
bool graph_names_streams(const Graph *graph);

// Zeroed memory that lives as long as the graph: for settings and constants that a pass makes.
void *graph_allocate(Graph *graph, size_t bytes);

Tensor graph_add_storage(Graph *graph, Storage storage);
// A transient tensor of the graph's batch.
Tensor graph_add_tensor(Graph *graph, Shape shape);
// `rows` of `count` values that outlive steps. They start from `values`, or else as zeros.
Tensor graph_add_state(Graph *graph, int rows, size_t count, float *values);
// A parameter's tensor has batch `rows`, width `taps` and its channels.
Tensor graph_parameter(Graph *graph, const Parameter *parameter);

// The pointer is valid until the next node is added.
Node *graph_add_node(Graph *graph, const Origin *origin, const Op *op, const void *settings);
void node_add_input(Node *node, Tensor tensor);
void node_add_output(Node *node, Tensor tensor);
// Adds a node that writes a given tensor.
Node *graph_add_writer(Graph *graph, const Origin *origin, const Op *op, const void *settings,
                       const Tensor *inputs, int input_count, Tensor output);
// Adds a node with one new output, and returns that.
Tensor graph_apply(Graph *graph, const Origin *origin, const Op *op, const void *settings,
                   const Tensor *inputs, int input_count, Shape output_shape);

// A pass removes nodes by marking them, then compacting the array once.
void node_mark_removed(Node *node);
void graph_drop_removed(Graph *graph);

Shape tensor_shape(const Graph *graph, Tensor tensor);
bool tensor_is_whole(const Graph *graph, Tensor tensor);
size_t storage_bytes(const Storage *storage);
// The tensor, given the address of its storage.
View tensor_view(const Graph *graph, Tensor tensor, void *storage_data);

// A node's inputs, then its outputs.
static inline int node_tensor_count(const Node *node) {
    return node->input_count + node->output_count;
}

static inline Tensor *node_tensor(const Node *node, int index) {
    return index < node->input_count ? &node->inputs[index]
                                     : &node->outputs[index - node->input_count];
}
