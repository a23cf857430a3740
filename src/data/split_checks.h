// Faults that show only in a data set as a whole. Each check adds to the splits' faults.
#pragma once

#include "data/splits.h"

// Classes with nothing to learn from.
void check_coverage(Splits *splits);
// Training pictures with more than `most` boxes.
void check_crowding(Splits *splits, int most);
// Validation pictures that are also trained on.
void check_leaks(Splits *splits);
// Pictures such as a.jpg and a.png, which have one label file, and validation pictures listed
// twice.
void check_shared_labels(Splits *splits);
