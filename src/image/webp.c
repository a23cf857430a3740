#include "image/webp.h"

#include <pthread.h>
#include <webp/decode.h>

#include "base/alloc.h"
#include "base/library.h"

static __typeof__(WebPGetFeaturesInternal) *get_features;
static __typeof__(WebPDecodeRGBInto) *decode_rgb_into;
static Error load_failure;

static void load(void) {
    static const Symbol symbols[] = {{"WebPGetFeaturesInternal", &get_features},
                                     {"WebPDecodeRGBInto", &decode_rgb_into}};
    load_library("libwebp.so.7", symbols, COUNT_OF(symbols), &load_failure);
}

bool webp_decode(const uint8_t *bytes, size_t size, Image *image, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure.message)
        return FAIL(error, "WebP needs the package libwebp7: %s", load_failure.message);
    WebPBitstreamFeatures features;
    if (get_features(bytes, size, &features, WEBP_DECODER_ABI_VERSION) != VP8_STATUS_OK)
        return FAIL(error, "the WebP's header is damaged or cut short");
    if (features.has_animation)
        return FAIL(error, "nn does not read an animated WebP; save it as a video, or one of its "
                           "frames as a picture");
    return image_create(image, features.width, features.height, 3, error) &&
           (decode_rgb_into(bytes, size, image->pixels, image_bytes(image), 3 * image->width) ||
            FAIL(error, "the WebP is damaged or cut short"));
}
