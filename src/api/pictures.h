// From a caller's pictures to the images that the engine takes.
#pragma once

#include "api/nn.h"
#include "image/image.h"

bool check_pictures(const nn_picture *pictures, int count, Error *error);

// Makes an image of each picture, and copies only those that need converting. Release them also
// after a failure.
bool borrow_images(const nn_picture *pictures, int count, int channels, Image *images,
                   Error *error);
void release_images(const nn_picture *pictures, int count, Image *images);
