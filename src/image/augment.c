#include "image/augment.h"

void augment_pictures(const Augmentation *augmentation) {
    const View *input = &augmentation->input;
#pragma omp parallel for collapse(2) schedule(dynamic, 16)
    for (int picture = 0; picture < input->batch; picture++)
        for (int y = 0; y < input->height; y++)
            for (int x = 0; x < input->width; x++) {
                Rgb colour = augment_pixel(augmentation, picture, y, x);
                for (int c = 0; c < min_int(input->channels, MAX_COLOURS); c++)
                    view_at(input, picture, y, x)[c] = colour.values[c];
            }
}
