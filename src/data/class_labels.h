// The class of each picture of a classifier's data set. It is the label that names the picture's
// folder, or else, as in Darknet, the one label that is part of its path.
#pragma once

#include "core/names.h"
#include "data/dataset.h"

// Gives each sample one truth, over the whole picture. No match, or several, is a fault.
void dataset_read_classes(Dataset *dataset, const Names *labels, Faults *faults);

// The folders that hold the pictures, as labels, in order. Numbers sort by their value.
Names dataset_folder_names(const Dataset *dataset);
