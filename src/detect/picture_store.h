// Decoded pictures that are kept from one evaluation of a data set to the next.
#pragma once

#include "image/image.h"

enum { MAX_STORED_BYTES = 1 << 30 };

typedef struct {
    Image *images; // by sample; one with no pixels is not kept
    int count;
    size_t bytes;
} PictureStore;

PictureStore *picture_store_create(int count);
void picture_store_free(PictureStore *store);

// NULL if it is not kept. `store` may be NULL.
const Image *picture_store_find(const PictureStore *store, int index);
// Takes the picture over, and frees it if there is no room or no store.
void picture_store_keep(PictureStore *store, int index, Image *image);
