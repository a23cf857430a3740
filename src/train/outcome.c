#include "train/outcome.h"

#define EXPLODED_WEIGHT 100 // as a root mean square; those of trained heads are below 1
#define NEAR_ZERO_SCORE 0.02F
// A shorter run may be a trial, from which nobody expects a model.
enum { ITERATIONS_TO_LEARN = 500, ITERATIONS_TO_FINE_TUNE = 100 };

static bool check_layer_weights(const Layer *layer, Error *error) {
    const Parameter *weights = layer_parameter(layer, PARAMETER_WEIGHTS);
    if (!weights || layer_parameter(layer, PARAMETER_VARIANCE))
        return true;
    double squares = 0;
    for (size_t i = 0; i < parameter_size(weights); i++)
        squares += (double)weights->values[i] * weights->values[i];
    double typical = sqrt(squares / (double)parameter_size(weights));
    return typical < EXPLODED_WEIGHT ||
           LAYER_FAIL(
               error, layer, NULL,
               "the weights of layer %d have grown to %.3g: training has diverged. A head's "
               "gradient is summed over its cells, so a larger input needs a lower rate; try a "
               "tenth of learning_rate, or adamw=1",
               layer->index, typical);
}

bool check_head_weights(const Network *network, Error *error) {
    for (const Layer *layer = network->layers; layer < network->layers + network->layer_count;
         layer++)
        for (int i = 0; layer->head && i < layer->input_count; i++)
            if (layer->inputs[i] != NETWORK_INPUT &&
                !check_layer_weights(&network->layers[layer->inputs[i]], error))
                return false;
    return true;
}

bool check_something_was_learned(const Network *network, const RunState *run_state, int iterations,
                                 const StartOptions *start, Error *error) {
    if (!network_last_head(network) || run_state->best_iteration == 0 ||
        run_state->best_score >= NEAR_ZERO_SCORE)
        return true;
    bool is_short = run_state->rollbacks == 0 &&
                    iterations < (start->is_recipe ? ITERATIONS_TO_FINE_TUNE : ITERATIONS_TO_LEARN);
    error_set(
        error, ERROR_GENERAL,
        "the model finds next to nothing: its AP stayed near 0 (best score %.4f) through %d "
        "iterations. Check that the boxes fit the objects in %s/first_batch.jpg, and that the "
        "validation pictures are labelled alike. Then try %s, or a larger --size for small "
        "objects",
        run_state->best_score, iterations, start->folder,
        is_short ? "more --epochs" : "a tenth of the learning_rate");
    if (is_short)
        warning("%s", error->message);
    return is_short;
}
