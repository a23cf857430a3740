// All that a .data file names, read and checked against itself and against a network.
#pragma once

#include "formats/data_file.h"
#include "formats/dataset.h"
#include "formats/names.h"
#include "graph/network.h"

enum {
    CORPUS_TRAIN = 1,    // the train list, which must be there
    CORPUS_SCORED = 2,   // the valid list, or the train list if there is no other
    CORPUS_LABELS = 4,   // label files
    CORPUS_PICTURES = 8, // decodes them all
    CORPUS_ALL = CORPUS_TRAIN | CORPUS_SCORED | CORPUS_LABELS | CORPUS_PICTURES,
};

typedef struct {
    Names names; // one for each class
    Dataset train, valid;
    Faults faults;
} Corpus;

// `network` may be NULL. Whatever is wrong becomes a fault. `data` must outlive the corpus.
Corpus corpus_read(const DataFile *data, const Network *network, unsigned parts);
void corpus_free(Corpus *corpus);

// The list that CORPUS_SCORED read.
Dataset *corpus_scored(Corpus *corpus);
