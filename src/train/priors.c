#include "train/priors.h"

#include "ops/layers.h"

// With a bias of 0, every cell reports an object with probability one half. The gradient of that,
// summed over the 19,200 slots of a stride-8 head at 640 pixels, makes SGD diverge.
#define OBJECTNESS_PRIOR (-5.F)
// Expected in a picture, at each scale.
#define PRIOR_OBJECTS 5.F

float class_prior(const Head *head, const Layer *scores) {
    if (!head_is_split(head) || head_has(head, PART_OBJECTNESS))
        return -logf((float)max_int(head->classes - 1, 1));
    float cells = (float)scores->shape.width * (float)scores->shape.height;
    return logf(PRIOR_OBJECTS / (float)head->classes / cells);
}

// NULL unless the head's input is a convolution that starts from random weights.
static const Layer *new_input(const Layer *head, int input, int loaded_layers) {
    if (head->inputs[input] < loaded_layers)
        return NULL;
    const Layer *layer = &head->network->layers[head->inputs[input]];
    return layer->kind == &convolutional_layer && layer->parameter_count > 0 ? layer : NULL;
}

static void set_part_priors(const Layer *layer, HeadPart part, int loaded_layers) {
    const Head *head = layer->head;
    for (int i = head->first_input[part]; i < head->first_input[part + 1]; i++) {
        const Layer *input = new_input(layer, i, loaded_layers);
        for (int c = 0; input && c < input->shape.channels; c++)
            layer_parameter(input, PARAMETER_BIAS)->values[c] =
                part == PART_SCORES ? class_prior(head, input) : OBJECTNESS_PRIOR;
    }
}

void set_head_priors(const Network *network, int loaded_layers) {
    for (const Layer *layer = network->layers; layer < network->layers + network->layer_count;
         layer++) {
        const Head *head = layer->head;
        if (head && head_is_split(head)) {
            set_part_priors(layer, PART_SCORES, loaded_layers);
            set_part_priors(layer, PART_OBJECTNESS, loaded_layers);
            continue;
        }
        const Layer *input = head && loaded_layers > 0 ? new_input(layer, 0, loaded_layers) : NULL;
        for (int anchor = 0; input && anchor < head->anchor_count; anchor++)
            layer_parameter(input, PARAMETER_BIAS)->values[head_objectness_channel(head, anchor)] =
                OBJECTNESS_PRIOR;
    }
}
