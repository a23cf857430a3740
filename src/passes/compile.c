#include "base/alloc.h"
#include "graph/tape.h"
#include "passes/passes.h"

void graph_prune(Graph *graph) {
    bool *needed = NEW_ARRAY(bool, graph->storage_count);
    for (int i = 0; i < graph->storage_count; i++)
        needed[i] = graph->storages[i].kind != STORAGE_TRANSIENT;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        Node *node = &graph->nodes[i];
        bool live = false;
        for (int j = 0; j < node->output_count; j++)
            live |= needed[node->outputs[j].storage];
        if (!live)
            node_mark_removed(node);
        for (int j = 0; j < node->input_count; j++)
            needed[node->inputs[j].storage] = true;
    }
    graph_drop_removed(graph);
    free(needed);
}

// Gradients need bf16's range, or else loss scaling.
static Precision precision_for(const Graph *graph, const Target *target, Precision asked) {
    if (asked || !graph->training || !target->is_gpu)
        return asked;
    return target->has_bf16 ? PRECISION_BF16 : target->has_fp16 ? PRECISION_FP16 : PRECISION_FP32;
}

static bool uses_rounded_operands(const Graph *graph, const Target *target, Precision precision) {
    return !graph->training && ((precision == PRECISION_BF16 && target->rounds_to_bf16) ||
                                (precision == PRECISION_INT8 && target->rounds_to_int8));
}

bool graph_compile(Graph *graph, const Target *target, const CompileOptions *options,
                   Error *error) {
    Precision precision = precision_for(graph, target, options->precision);
    if (graph->training && precision == PRECISION_INT8)
        return FAIL_AS(error, ERROR_USAGE,
                       "nn does not train in int8; train without --precision int8, then calibrate");
    graph_prune(graph);
    if (!options->unfused)
        graph_fuse(graph);
    if (graph->training) {
        if (!graph_differentiate(graph, precision == PRECISION_FP16 && target->has_fp16, error))
            return false;
        graph_prune(graph);
    }
    bool rounds = uses_rounded_operands(graph, target, precision);
    bool stores_int8 = precision == PRECISION_INT8 && target->takes_int8 && !options->unfused;
    if (!graph_place(graph, target, rounds ? PRECISION_FP32 : precision, error) ||
        ((rounds || stores_int8) && !graph_round_operands(graph, precision, error)))
        return false;
    if (!options->unfused) {
        if (target->merges_convolutions && !graph_names_streams(graph))
            graph_merge_siblings(graph);
        if (target->merges_convolutions && !graph->training)
            graph_split_outputs(graph);
        if ((target->merges_convolutions || !target->is_gpu) && !graph->training &&
            !graph_names_streams(graph) && !options->stores_inputs)
            graph_fold_upsampling(graph, target);
        if (target->is_gpu && !graph->training && !graph_names_streams(graph))
            graph_chain_pools(graph);
        if (graph->training && target->is_gpu)
            graph_accumulate_in_place(graph, target);
        if (stores_int8)
            graph_store_int8(graph, target);
        graph_elide_copies(graph, target);
        if (!target->is_gpu && !graph->training && !options->stores_inputs)
            graph_chain_depthwise(graph);
        if (target->pairs_convolutions && !graph_names_streams(graph))
            graph_pair_convolutions(graph);
    }
    if (target->is_gpu)
        graph_pack_weights(graph);
    // The CPU runs one node at a time, on all its threads, and less memory is live that way.
    graph_schedule(graph, target->is_gpu ? options->streams : 1);
    graph_plan_memory(graph);
    return true;
}
