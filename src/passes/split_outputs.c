// A C2PSA block splits a convolution's output, and joins one half with something else. As two
// outputs of that convolution, each half is a whole tensor, which can move into its concatenation.
#include "base/alloc.h"
#include "ops/convolutional.h"
#include "ops/layers.h"
#include "passes/passes.h"

typedef struct {
    int channel;     // where a copy's source starts or ends inside the storage, or 0
    bool is_spanned; // some node reads across that
    Tensor halves[2];
} Cut;

static Cut *find_cuts(const Graph *graph) {
    Cut *cuts = NEW_ARRAY(Cut, graph->storage_count);
    const Node *end = graph->nodes + graph->node_count;
    for (const Node *node = graph->nodes; node < end; node++) {
        Tensor from = node->op == &copy_op ? node->inputs[0] : (Tensor){0};
        if (from.channels && !tensor_is_whole(graph, from))
            cuts[from.storage].channel = from.first_channel ? from.first_channel : from.channels;
    }
    for (const Node *node = graph->nodes; node < end; node++) {
        for (const Tensor *read = node->inputs; read < node->inputs + node->input_count; read++) {
            Cut *cut = &cuts[read->storage];
            cut->is_spanned |= read->first_channel < cut->channel &&
                               cut->channel < read->first_channel + read->channels;
        }
    }
    return cuts;
}

static bool can_split(const Graph *graph, const Node *node, const Cut *cut) {
    Tensor output = node->outputs[0];
    return cut->channel && !cut->is_spanned && cut->channel % MERGED_FILTER_MULTIPLE == 0 &&
           graph->storages[output.storage].kind == STORAGE_TRANSIENT &&
           tensor_is_whole(graph, output);
}

static void split(Graph *graph, Node *node, Cut *cut) {
    Tensor whole = node->outputs[0];
    for (int i = 0; i < 2; i++) {
        Storage half = graph->storages[whole.storage];
        half.shape.channels = i ? whole.channels - cut->channel : cut->channel;
        cut->halves[i] = graph_add_storage(graph, half);
    }
    node->outputs[0] = cut->halves[0];
    node_add_output(node, cut->halves[1]);
}

void graph_split_outputs(Graph *graph) {
    Cut *cuts = find_cuts(graph);
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (Tensor *read = node->inputs; read < node->inputs + node->input_count; read++) {
            const Cut *cut = &cuts[read->storage];
            bool is_second = read->first_channel >= cut->channel;
            if (cut->halves[0].channels)
                *read = tensor_slice(cut->halves[is_second],
                                     read->first_channel - (is_second ? cut->channel : 0),
                                     read->channels);
        }
        if (can_have_two_outputs(node) && can_split(graph, node, &cuts[node->outputs[0].storage]))
            split(graph, node, &cuts[node->outputs[0].storage]);
    }
    free(cuts);
}
