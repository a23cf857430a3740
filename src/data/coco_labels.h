// Labels for a list of pictures, from a COCO annotation file, exactly as COCO's tools score them.
#pragma once

#include "core/names.h"
#include "data/dataset.h"

// Gives each sample the boxes of the image with its file's name; crowd regions become ignored
// boxes. Categories meet classes by name. If they are as many, the rest meet by rising id.
bool coco_read_labels(Dataset *dataset, const Names *names, const char *path, Error *error);
