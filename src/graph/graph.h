// The graph: nodes in an order that runs correctly one by one, and the storages they read and
// write. Edges are not stored. They follow from that order and from what each node touches, so a
// node may also update a tensor in place by listing it as an input and an output.
#pragma once

#include "graph/network.h"

typedef struct Node Node;
typedef struct Tape Tape;
typedef struct Training Training;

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
    // Plain C, in fp32: the definition, the oracle for every fast path, and the fallback.
    void (*run)(const Step *step);
    // Adds the nodes for the gradients of the node's inputs: see graph/backward.h.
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
    const Layer *layer;
    int last_layer; // the index of the last layer that was fused into it
    Tensor *inputs, *outputs;
    int input_count, output_count;
    bool is_exchange; // an all-reduce or what waits for it, kept on a stream of their own

    // Set by the place pass.
    bool on_host;
    Precision precision;

    // Set by the schedule pass.
    int stream;
    int waits[MAX_STREAMS]; // nodes on other streams that must finish first
    int wait_count;
};

typedef struct {
    Tensor tensor;
    const Layer *layer;
    const Head *head; // NULL unless the tensor holds boxes
} GraphOutput;

enum { ARENA_DEVICE, ARENA_HOST, ARENA_COUNT };

struct Graph {
    const Network *network;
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

// The network as nodes, unfused. The network must outlive the graph; it need not have weights
// unless the graph is to run.
Graph *graph_lower(const Network *network, int batch, const int *kept_layers, int kept_count);
Graph *graph_create(const Network *network, int batch);
void graph_free(Graph *graph);

// Zeroed memory that lives as long as the graph: for settings and constants that a pass makes.
void *graph_allocate(Graph *graph, size_t bytes);

Tensor graph_add_storage(Graph *graph, Storage storage);
// A transient tensor of the graph's batch.
Tensor graph_add_tensor(Graph *graph, Shape shape);
// `rows` of `count` values that outlive steps. They start from `values`, or else as zeros.
Tensor graph_add_state(Graph *graph, int rows, size_t count, float *values);
// A parameter's tensor has batch `rows`, width `taps` and its channels.
Tensor graph_parameter(Graph *graph, const Parameter *parameter);

// The pointer is good until the next node is added.
Node *graph_add_node(Graph *graph, const Layer *layer, const Op *op, const void *settings);
void node_add_input(Node *node, Tensor tensor);
void node_add_output(Node *node, Tensor tensor);
// Adds a node that writes a given tensor.
Node *graph_add_writer(Graph *graph, const Layer *layer, const Op *op, const void *settings,
                       const Tensor *inputs, int input_count, Tensor output);
// Adds a node with one new output, and returns that.
Tensor graph_apply(Graph *graph, const Layer *layer, const Op *op, const void *settings,
                   const Tensor *inputs, int input_count, Shape output_shape);

// A pass removes nodes by marking them, then closing the gaps once.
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

// For the whole batch.
double node_flops(const Graph *graph, const Node *node);
double node_bytes(const Graph *graph, const Node *node);
