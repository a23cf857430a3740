#include "graph/backward.h"

#include <string.h>

#include "base/alloc.h"
#include "graph/training.h"
#include "ops/layers.h"

// What one reader adds to the gradient of some channels of a storage.
typedef struct {
    int first_channel;
    Tensor gradient;
} Piece;

typedef struct {
    bool wanted;
    int unfinished_readers;
    const TrainedParameter *parameter;
    Piece *pieces;
    int piece_count;
} Account;

struct Tape {
    Graph *graph;
    Account *accounts; // by forward storage
    ParameterGradient *bucket;
    int bucket_count;
    size_t bucket_values;
};

static void run_zero(const Step *step) {
    view_clear(&step->outputs[0]);
}

static void run_gradient_sum(const Step *step) {
    const View *output = &step->outputs[0];
#pragma omp parallel for
    for (size_t pixel = 0; pixel < view_pixel_count(output); pixel++)
        for (int c = 0; c < output->channels; c++)
            view_pixel(output, pixel)[c] =
                view_pixel(&step->inputs[0], pixel)[c] + view_pixel(&step->inputs[1], pixel)[c];
}

const Op zero_op = {.name = "zero", .run = run_zero};
const Op gradient_sum_op = {.name = "gradient sum", .run = run_gradient_sum};

Graph *tape_graph(const Tape *tape) {
    return tape->graph;
}

bool tape_wants(const Tape *tape, Tensor tensor) {
    return tape->accounts[tensor.storage].wanted;
}

void tape_pass(Tape *tape, Tensor tensor, Tensor gradient) {
    Account *account = &tape->accounts[tensor.storage];
    if (account->wanted)
        APPEND(account->pieces, account->piece_count, (Piece){tensor.first_channel, gradient});
}

void pass_gradient(Tape *tape, const Node *node, Tensor gradient) {
    tape_pass(tape, node->inputs[0], gradient);
}

static Tensor tensor_like(Graph *graph, Tensor tensor) {
    const Storage *storage = &graph->storages[tensor.storage];
    return graph_add_storage(
        graph, (Storage){.batch = storage->batch,
                         .shape = tensor_shape(graph, tensor),
                         .packed = storage->kind == STORAGE_STATE || storage->packed});
}

Tensor tape_new_gradient(Tape *tape, Tensor tensor) {
    Tensor gradient = tensor_like(tape->graph, tensor);
    tape_pass(tape, tensor, gradient);
    return gradient;
}

Node *tape_derive(Tape *tape, const Node *forward, Tensor tensor, const Op *op,
                  const Tensor *operands, int operand_count) {
    if (!tape_wants(tape, tensor))
        return NULL;
    return graph_add_writer(tape->graph, forward->layer, op, forward->settings, operands,
                            operand_count, tape_new_gradient(tape, tensor));
}

// Where the run of channels that starts at `first`, and that the same pieces cover, ends.
static int run_end(const Account *account, int first, int end) {
    for (const Piece *p = account->pieces; p < account->pieces + account->piece_count; p++) {
        int edge = p->first_channel + (p->first_channel > first ? 0 : p->gradient.channels);
        if (edge > first)
            end = min_int(end, edge);
    }
    return end;
}

// Each piece covers all of `run` or none of it.
static Tensor sum_pieces(Tape *tape, const Layer *layer, Tensor run) {
    Graph *graph = tape->graph;
    const Account *account = &tape->accounts[run.storage];
    Tensor sum = {0};
    for (const Piece *p = account->pieces; p < account->pieces + account->piece_count; p++) {
        int offset = run.first_channel - p->first_channel;
        if (offset < 0 || offset >= p->gradient.channels)
            continue;
        Tensor term = tensor_slice(p->gradient, offset, run.channels);
        sum = !sum.channels ? term
                            : graph_add_writer(graph, layer, &gradient_sum_op, NULL,
                                               (Tensor[]){sum, term}, 2, tensor_like(graph, run))
                                  ->outputs[0];
    }
    if (sum.channels)
        return sum;
    return graph_add_writer(graph, layer, &zero_op, NULL, NULL, 0, tensor_like(graph, run))
        ->outputs[0];
}

static bool has_gradient(const Tape *tape, Tensor tensor) {
    const Account *account = &tape->accounts[tensor.storage];
    for (const Piece *p = account->pieces; p < account->pieces + account->piece_count; p++)
        if (tensors_overlap(tensor,
                            (Tensor){tensor.storage, p->first_channel, p->gradient.channels}))
            return true;
    return false;
}

// Where readers took different channels, the sums of the runs are concatenated.
static Tensor gradient_of(Tape *tape, const Layer *layer, Tensor tensor) {
    const Account *account = &tape->accounts[tensor.storage];
    int end = tensor.first_channel + tensor.channels;
    if (run_end(account, tensor.first_channel, end) == end)
        return sum_pieces(tape, layer, tensor);
    Tensor joined = tensor_like(tape->graph, tensor);
    for (int done = 0; done < tensor.channels;) {
        int first = tensor.first_channel + done, channels = run_end(account, first, end) - first;
        Tensor sum = sum_pieces(tape, layer, tensor_slice(tensor, done, channels));
        graph_add_writer(tape->graph, layer, &copy_op, NULL, &sum, 1,
                         tensor_slice(joined, done, channels));
        done += channels;
    }
    return joined;
}

static void hand_over_bucket(Tape *tape) {
    const Training *training = tape->graph->training;
    if (tape->bucket_count)
        training->use_gradients(tape->graph, tape->bucket, tape->bucket_count);
    tape->bucket_count = 0;
    tape->bucket_values = 0;
}

static bool share_device(const Layer *a, const Layer *b) {
    return strcmp(a->common.device ? a->common.device : "",
                  b->common.device ? b->common.device : "") == 0;
}

static void finish_parameter(Tape *tape, const TrainedParameter *parameter) {
    if (!has_gradient(tape, parameter->values))
        return;
    if (tape->bucket_count && !share_device(tape->bucket[0].parameter->layer, parameter->layer))
        hand_over_bucket(tape);
    tape->bucket[tape->bucket_count++] =
        (ParameterGradient){parameter, gradient_of(tape, parameter->layer, parameter->values)};
    tape->bucket_values += parameter_size(parameter->parameter);
    if (tape->bucket_values >= tape->graph->training->bucket_values)
        hand_over_bucket(tape);
}

static void open_accounts(Tape *tape) {
    const Graph *graph = tape->graph;
    for (int i = 0; i < graph->training->parameter_count; i++) {
        const TrainedParameter *parameter = &graph->training->parameters[i];
        tape->accounts[parameter->values.storage] =
            (Account){.wanted = parameter->learns, .parameter = parameter};
    }
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool wanted = false;
        for (int i = 0; i < node->input_count; i++) {
            wanted |= tape_wants(tape, node->inputs[i]);
            tape->accounts[node->inputs[i].storage].unfinished_readers++;
        }
        tape->accounts[node->outputs[0].storage].wanted |=
            wanted && !node->layer->common.onlyforward;
    }
}

static bool differentiate_node(Tape *tape, const Node *node, Error *error) {
    if (node->op->is_loss && !node->layer->common.onlyforward) {
        tape_pass(tape, node->inputs[LOSS_INPUT], node->outputs[LOSS_DELTA]);
    } else if (has_gradient(tape, node->outputs[0]) && !node->layer->common.onlyforward) {
        if (!node->op->backward)
            return LAYER_FAIL(error, node->layer, NULL,
                              "[%s] has no backward pass; freeze it with stopbackward=1",
                              node->layer->kind->name);
        node->op->backward(tape, node, gradient_of(tape, node->layer, node->outputs[0]));
    }
    for (int i = 0; i < node->input_count; i++) {
        Account *account = &tape->accounts[node->inputs[i].storage];
        if (--account->unfinished_readers == 0 && account->parameter)
            finish_parameter(tape, account->parameter);
    }
    return true;
}

bool graph_differentiate(Graph *graph, Error *error) {
    int storages = graph->storage_count;
    Tape tape = {graph, NEW_ARRAY(Account, storages),
                 .bucket = NEW_ARRAY(ParameterGradient, graph->training->parameter_count)};
    open_accounts(&tape);
    bool ok = true;
    for (int i = graph->node_count - 1; ok && i >= 0; i--) {
        Node node = graph->nodes[i]; // a copy, since the nodes move as they grow
        ok = differentiate_node(&tape, &node, error);
    }
    hand_over_bucket(&tape);
    for (int i = 0; i < storages; i++)
        free(tape.accounts[i].pieces);
    free(tape.accounts);
    free(tape.bucket);
    return ok;
}
