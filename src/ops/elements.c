#include "ops/elements.h"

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
