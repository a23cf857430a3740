// What a labelling tool exported: a data.yaml, a COCO or CVAT file, or a folder in any format.
#pragma once

#include "data/splits.h"

// Fills the names, the format and all three splits. `path` must outlive the splits.
void export_read(Splits *splits, const char *path);

// Moves a seeded tenth of `train`, chosen by the pictures' names, to `valid`.
void hold_out_tenth(Dataset *train, Dataset *valid);
