#include "detect/picture_store.h"

#include "base/alloc.h"

PictureStore *picture_store_create(int count) {
    PictureStore *store = NEW(PictureStore);
    *store = (PictureStore){NEW_ARRAY(Image, count), count, 0};
    return store;
}

void picture_store_free(PictureStore *store) {
    if (!store)
        return;
    for (int i = 0; i < store->count; i++)
        image_free(&store->images[i]);
    free(store->images);
    free(store);
}

const Image *picture_store_find(const PictureStore *store, int index) {
    return store && index < store->count && store->images[index].pixels ? &store->images[index]
                                                                        : NULL;
}

void picture_store_keep(PictureStore *store, int index, Image *image) {
    if (store && index < store->count && store->bytes + image_bytes(image) <= MAX_STORED_BYTES) {
        store->bytes += image_bytes(image);
        store->images[index] = *image;
    } else {
        image_free(image);
    }
    *image = (Image){0};
}
