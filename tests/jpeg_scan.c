// The check that decides whether a GPU may decode a JPEG, against libjpeg's verdict.
#include "image/jpeg_scan.h"

#include <string.h>

#include "base/random.h"
#include "image/jpeg.h"
#include "support/test.h"

// Of a random size, sampling, quality, roughness and restart interval. Free it.
static uint8_t *random_jpeg(Random *random, bool is_progressive, unsigned long *size) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    uint8_t *bytes = NULL, row[3 * 64];
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &bytes, size);
    encoder.image_width = 1 + random_below(random, 64);
    encoder.image_height = 1 + random_below(random, 64);
    encoder.input_components = random_below(random, 4) ? 3 : 1;
    encoder.in_color_space = encoder.input_components == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, 100 - random_below(random, 1 + random_below(random, 80)), TRUE);
    encoder.comp_info[0].h_samp_factor = 1 + random_below(random, 2);
    encoder.comp_info[0].v_samp_factor = 1 + random_below(random, 2);
    encoder.restart_interval = random_below(random, 2) * random_below(random, 6);
    encoder.optimize_coding = random_below(random, 2);
    if (is_progressive)
        jpeg_simple_progression(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    for (int roughness = 1 << random_below(random, 9);
         encoder.next_scanline < encoder.image_height;) {
        for (int i = 0; i < COUNT_OF(row); i++)
            row[i] = (uint8_t)(i + random_below(random, roughness));
        jpeg_write_scanlines(&encoder, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
    return bytes;
}

static bool decodes_cleanly(const uint8_t *bytes, size_t size) {
    Image image = {0};
    Decoding decoding = jpeg_decode(bytes, size, 3, &image, &failure);
    image_free(&image);
    return decoding == DECODE_CLEAN;
}

TEST(sound_jpegs_pass_and_none_that_libjpeg_warns_of) {
    Random random = random_seeded(11);
    int warned = 0;
    for (int i = 0; i < 200; i++) {
        set_case("case %d", i);
        unsigned long size = 0;
        uint8_t *bytes = random_jpeg(&random, i % 20 == 0, &size);
        CHECK(jpeg_is_sound(bytes, size) == (i % 20 != 0));
        for (int change = 0; change < 10; change++) {
            size_t at = 2 + random_below(&random, (int)size - 2);
            size_t lost = change % 2 ? min_size(random_below(&random, 40), size - at - 1) : 0;
            uint8_t *damaged = scratch(size - lost, 1);
            memcpy(damaged, bytes, at);
            memcpy(damaged + at, bytes + at + lost, size - at - lost);
            damaged[at] ^= 1 << random_below(&random, 8);
            if (jpeg_is_sound(damaged, size - lost))
                CHECK(decodes_cleanly(damaged, size - lost));
            else
                warned++;
        }
        free(bytes);
    }
    CHECK(warned > 500);
}
