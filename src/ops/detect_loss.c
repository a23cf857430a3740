#include "ops/detect_loss.h"

#include "base/alloc.h"
#include "graph/tape.h"

// Keypoints and masks come after these, and learn nothing.
static int trained_input_count(const Head *head) {
    return head->first_input[PART_KEYPOINTS];
}

// The head's input number `index`, among a loss node's inputs or outputs.
static int operand_of(int index) {
    return index ? FIRST_EXTRA_INPUT + index - 1 : LOSS_INPUT;
}

Assigner assigner_of(const Step *step) {
    const DetectLossSettings *settings = step->settings;
    Assigner assigner = {
        .head = settings->keys->shared.head,
        .labels = step->inputs[LOSS_LABELS],
        .input_size = {(float)settings->input.width, (float)settings->input.height},
        .top_k = settings->keys->top_k,
        .truth_limit = settings->keys->shared.max};
    const Head *head = &assigner.head;
    for (int i = 0; i < trained_input_count(head); i++)
        assigner.views.items[i] = step->inputs[operand_of(i)];
    assigner.prediction_count = detect_slot_count(head, &assigner.views);
    int widest = 1;
    for (int scale = 0; scale < head->scale_count; scale++)
        widest = max_int(widest, detect_view(head, &assigner.views, PART_BOXES, scale)->width);
    assigner.least_extent =
        (float)min_int(head->scale_count, 2) * assigner.input_size[0] / (float)widest;
    return assigner;
}

size_t detect_loss_workspace_bytes(const Step *step) {
    Assigner assigner = assigner_of(step);
    return assigner.labels.batch *
           (assigner.truth_limit * sizeof(BestMatch) +
            assigner.prediction_count * (sizeof(Corners) + sizeof(Match) + sizeof(unsigned)));
}

DetectLoss detect_loss_of(const Step *step, void *workspace) {
    const DetectSettings *keys = ((const DetectLossSettings *)step->settings)->keys;
    DetectLoss loss = {assigner_of(step), .gains = {[LOSS_PART_BOX] = keys->box_gain,
                                                    [LOSS_PART_CLASS] = keys->class_gain,
                                                    [LOSS_PART_DFL] = keys->dfl_gain}};
    Assigner *assigner = &loss.assigner;
    for (int i = 0; i < trained_input_count(&assigner->head); i++)
        loss.deltas[i] = step->outputs[operand_of(i)];
    size_t predictions = prediction_index(assigner, assigner->labels.batch, 0);
    assigner->best = workspace;
    assigner->boxes = (Corners *)best_match(assigner, assigner->labels.batch, 0);
    assigner->matches = (Match *)(assigner->boxes + predictions);
    assigner->claims = (unsigned *)(assigner->matches + predictions);
    return loss;
}

static void claim_predictions(const Assigner *assigner, int picture) {
    for (int truth = 0, count = count_truths(assigner, picture); truth < count; truth++) {
        unsigned long long ranks[MAX_TOP_K] = {0};
        rank_candidates(assigner, picture, truth, 0, 1, ranks);
        for (int i = 0; i < assigner->top_k && ranks[i]; i++)
            assigner->claims[prediction_index(assigner, picture, ranked_prediction(ranks[i]))] +=
                claim_of(truth);
    }
}

static void match_predictions(const Assigner *assigner, int picture) {
    for (int i = 0; i < assigner->prediction_count; i++) {
        Match match = resolve_claims(assigner, picture, i);
        assigner->matches[prediction_index(assigner, picture, i)] = match;
        if (match.truth == BACKGROUND)
            continue;
        BestMatch *best = best_match(assigner, picture, match.truth);
        if (rank_of(match.alignment, i) > best->rank)
            best->rank = rank_of(match.alignment, i);
        if (bits_of(match.overlap) > best->overlap_bits)
            best->overlap_bits = bits_of(match.overlap);
    }
}

float assign_predictions(const Assigner *assigner) {
#pragma omp parallel for
    for (int picture = 0; picture < assigner->labels.batch; picture++) {
        for (int i = 0; i < assigner->prediction_count; i++) {
            Prediction at = prediction_at(&assigner->head, &assigner->views, picture, i);
            assigner->boxes[prediction_index(assigner, picture, i)] =
                predicted_corners(assigner, &at);
        }
        claim_predictions(assigner, picture);
        match_predictions(assigner, picture);
    }
    double label_sum = 0;
    for (int picture = 0; picture < assigner->labels.batch; picture++)
        for (int i = 0; i < assigner->prediction_count; i++)
            label_sum += set_target(assigner, picture, i);
    return (float)label_sum;
}

// The pictures' costs are added in order, so that threads cannot change the sum.
PartCosts write_detect_deltas(const DetectLoss *loss, float label_sum) {
    const Assigner *assigner = &loss->assigner;
    for (int i = 0; i < trained_input_count(&assigner->head); i++)
        view_clear(&loss->deltas[i]);
    double *sums = NEW_ARRAY(double, assigner->labels.batch *LOSS_PART_COUNT);
#pragma omp parallel for
    for (int picture = 0; picture < assigner->labels.batch; picture++) {
        for (int i = 0; i < assigner->prediction_count; i++) {
            PartCosts costs = learn_prediction(loss, picture, i, label_sum);
            for (int part = 0; part < LOSS_PART_COUNT; part++)
                sums[picture * LOSS_PART_COUNT + part] += costs.parts[part];
        }
    }
    PartCosts total = {{0}};
    for (int i = 0; i < assigner->labels.batch * LOSS_PART_COUNT; i++)
        total.parts[i % LOSS_PART_COUNT] += (float)sums[i];
    free(sums);
    return total;
}

static void run_detect_loss(const Step *step) {
    void *workspace = must_calloc(1, detect_loss_workspace_bytes(step));
    DetectLoss loss = detect_loss_of(step, workspace);
    PartCosts costs = write_detect_deltas(&loss, assign_predictions(&loss.assigner));
    free(workspace);
    float cost = 0;
    for (int part = 0; part < LOSS_PART_COUNT; part++)
        cost += view_pixel(&step->outputs[LOSS_PARTS], 0)[part] = costs.parts[part];
    *view_pixel(&step->outputs[LOSS_COST], 0) = cost;
}

static void pass_deltas(Tape *tape, const Node *node, Tensor first_delta) {
    tape_pass(tape, node->inputs[LOSS_INPUT], first_delta);
    for (int i = FIRST_EXTRA_INPUT; i < node->input_count; i++)
        tape_pass(tape, node->inputs[i], node->outputs[i]);
}

const Op detect_loss_op = {
    .name = "detect loss", .run = run_detect_loss, .backward = pass_deltas, .is_loss = true};

void graph_add_detect_loss(Graph *graph, const Layer *layer, const Tensor *inputs) {
    const Head *head = layer->head;
    DetectLossSettings *settings = graph_allocate(graph, sizeof *settings);
    *settings = (DetectLossSettings){layer->settings, layer->network->input};
    Node *node = graph_add_loss(graph, layer->origin, &detect_loss_op, settings, inputs[0]);
    node_add_loss_parts(graph, node,
                        1U << LOSS_PART_BOX | 1U << LOSS_PART_CLASS |
                            (unsigned)head_has(head, PART_OBJECTNESS) << LOSS_PART_OBJECTNESS |
                            (unsigned)(head->kind == HEAD_DISTANCES) << LOSS_PART_DFL);
    for (int i = 1; i < trained_input_count(head); i++) {
        node_add_input(node, inputs[i]);
        node_add_output(node, graph_add_tensor(graph, tensor_shape(graph, inputs[i])));
    }
}
