#include "image/picture.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"

enum { PLANE_ALIGNMENT = 16 };

static int fixed_point(double value) {
    return (int)lround(value * (1 << YUV_FRACTION_BITS));
}

YuvMatrix yuv_matrix(int number, bool is_full_range) {
    enum { FCC = 4, SMPTE_240M = 7, BT2020 = 9, BT2020_CONSTANT_LUMINANCE = 10 };
    double red = 0.299, blue = 0.114; // their shares of the luma
    if (number == MATRIX_BT709)
        red = 0.2126, blue = 0.0722;
    else if (number == FCC)
        red = 0.30, blue = 0.11;
    else if (number == SMPTE_240M)
        red = 0.212, blue = 0.087;
    else if (number == BT2020 || number == BT2020_CONSTANT_LUMINANCE)
        red = 0.2627, blue = 0.0593;
    double green = 1 - red - blue, chroma = is_full_range ? 2 : 2 * 255 / 224.;
    return (YuvMatrix){.black = is_full_range ? 0 : 16,
                       .luma = fixed_point(is_full_range ? 1 : 255 / 219.),
                       .red_v = fixed_point(chroma * (1 - red)),
                       .green_u = fixed_point(chroma * (1 - blue) * blue / green),
                       .green_v = fixed_point(chroma * (1 - red) * red / green),
                       .blue_u = fixed_point(chroma * (1 - blue))};
}

static Turn turn_of(int orientation) {
    return (Turn){.is_transposed = orientation >= 5,
                  .from_right = orientation == 2 || orientation == 3 || orientation >= 7,
                  .from_bottom =
                      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7};
}

Picture picture_of(const Image *image) {
    return (Picture){.width = image->width,
                     .height = image->height,
                     .channels = image->channels,
                     .planes = {{image->pixels, image->channels, image->width * image->channels}}};
}

Picture *pictures_of(const Image *images, int count) {
    Picture *pictures = NEW_ARRAY(Picture, count);
    for (int i = 0; i < count; i++)
        pictures[i] = picture_of(&images[i]);
    return pictures;
}

void picture_turn(Picture *picture, int orientation) {
    picture->turn = turn_of(orientation);
    int width = stored_width(picture), height = stored_height(picture);
    picture->width = width;
    picture->height = height;
}

Picture picture_crop(const Picture *picture, Area area) {
    Picture part = *picture;
    Turn turn = picture->turn;
    part.width = area.width;
    part.height = area.height;
    int x = turn.is_transposed ? area.top : area.left,
        y = turn.is_transposed ? area.left : area.top;
    x = picture->skipped_x +
        (turn.from_right ? stored_width(picture) - stored_width(&part) - x : x);
    y = picture->skipped_y +
        (turn.from_bottom ? stored_height(picture) - stored_height(&part) - y : y);
    part.skipped_x = x % (1 << picture->chroma_shift_x);
    part.skipped_y = y % (1 << picture->chroma_shift_y);
    part.planes[0].start = plane_at(picture->planes[0], x - part.skipped_x, y - part.skipped_y);
    for (int i = 1; i < 3 && !picture->channels; i++)
        part.planes[i].start = plane_at(picture->planes[i], x >> picture->chroma_shift_x,
                                        y >> picture->chroma_shift_y);
    return part;
}

// It is inlined for a constant `channels`, and takes a copy that the stores cannot alias.
static inline void convert_rows(const Picture picture, int channels, uint8_t *to) {
    for (int y = 0; y < picture.height; y++) {
        for (int x = 0; x < picture.width; x++) {
            int bytes[3];
            read_pixel(&picture, channels, x, y, bytes);
            for (int c = 0; c < channels; c++)
                *to++ = (uint8_t)bytes[c];
        }
    }
}

bool picture_to_image(const Picture *picture, int channels, Image *image, Error *error) {
    if (!image_create(image, picture->width, picture->height, channels, error))
        return false;
    if (channels == 3)
        convert_rows(*picture, 3, image->pixels);
    else
        convert_rows(*picture, 1, image->pixels);
    return true;
}

int plane_count(const Picture *picture) {
    return picture->channels ? 1 : picture->interleaves_chroma ? 2 : 3;
}

size_t plane_bytes(const Picture *picture, int plane) {
    size_t last_column =
        (picture->skipped_x + stored_width(picture) - 1) >> (plane ? picture->chroma_shift_x : 0);
    size_t last_row =
        (picture->skipped_y + stored_height(picture) - 1) >> (plane ? picture->chroma_shift_y : 0);
    int last_bytes = picture->channels ? picture->channels : picture->excess_bits ? 2 : 1;
    last_bytes *= plane && picture->interleaves_chroma ? 2 : 1;
    return last_row * picture->planes[plane].pitch + last_column * picture->planes[plane].step +
           last_bytes;
}

size_t picture_bytes(const Picture *picture) {
    size_t bytes = 0;
    for (int i = 0; i < plane_count(picture); i++)
        bytes += round_up_size(plane_bytes(picture, i), PLANE_ALIGNMENT);
    return bytes;
}

Picture picture_packed_at(const Picture *picture, const uint8_t *address) {
    Picture packed = *picture;
    for (int i = 0; i < plane_count(picture); i++) {
        packed.planes[i].start = address;
        address += round_up_size(plane_bytes(picture, i), PLANE_ALIGNMENT);
    }
    if (picture->interleaves_chroma)
        packed.planes[2].start = packed.planes[1].start + packed.planes[1].step / 2;
    return packed;
}

void picture_pack(const Picture *picture, uint8_t *address) {
    Picture packed = picture_packed_at(picture, address);
    for (int i = 0; i < plane_count(picture); i++)
        memcpy(address + (packed.planes[i].start - address), picture->planes[i].start,
               plane_bytes(picture, i));
}
