#include "ops/elements.h"

#include "graph/training.h"

void compute_elements(const Step *step, ElementFunction function) {
    const View *output = &step->outputs[0];
#pragma omp parallel for collapse(2)
    for (int picture = 0; picture < output->batch; picture++)
        for (int y = 0; y < output->height; y++)
            for (int x = 0; x < output->width; x++)
                for (int c = 0; c < output->channels; c++)
                    view_at(output, picture, y, x)[c] =
                        function(step->settings, step->inputs, output, (Element){picture, y, x, c});
}

// The pictures' costs are added in order, so that threads cannot change the sum.
void compute_loss(const Step *step, LossFunction function) {
    const View *delta = &step->outputs[LOSS_DELTA];
    double cost = 0;
#pragma omp parallel for ordered schedule(static, 1)
    for (int picture = 0; picture < delta->batch; picture++) {
        double own = 0;
        for (int i = 0; i < picture_size(delta); i++) {
            Element at = flat_element(delta, picture, i);
            LossTerm term = function(step->settings, step->inputs, at);
            view_at(delta, picture, at.y, at.x)[at.channel] = term.delta;
            own += term.cost;
        }
#pragma omp ordered
        cost += own;
    }
    *view_pixel(&step->outputs[LOSS_COST], 0) = (float)cost;
}
