// Labels from a COCO annotation file, such as instances_val2017.json.
#pragma once

#include "core/names.h"
#include "data/dataset.h"

enum { MAX_COCO_BYTES = 1 << 30 };

// Gives each sample the boxes of the image with its file's name; crowd regions become ignored
// boxes. Categories meet classes by name or else, if they are as many, by rising id.
bool coco_read_labels(Dataset *dataset, const Names *names, const char *path, Error *error);
