// A decoded picture as its decoder left it: RGB or YUV, turned or upright, on the host or on a
// device. It does not own its samples.
#pragma once

#include "base/numbers.h"
#include "image/image.h"

typedef struct {
    const uint8_t *start;
    int step, pitch; // bytes from one pixel's sample to the next, and from row to row
} Plane;

enum { YUV_FRACTION_BITS = 16 };

// From 8-bit YUV to RGB, in fixed point.
typedef struct {
    int black, luma;
    int red_v, green_u, green_v, blue_u;
} YuvMatrix;

// Where an upright pixel is stored: its coordinates are swapped first, and then mirrored.
typedef struct {
    bool is_transposed, from_right, from_bottom;
} Turn;

typedef struct {
    int width, height;       // upright
    int channels;            // interleaved in planes[0]; 0 for YUV
    Plane planes[3];         // Y, U and V
    bool interleaves_chroma; // each V follows its U, as in NV12, and the two count as one plane
    int chroma_shift_x, chroma_shift_y;
    int skipped_x,
        skipped_y;   // stored columns and rows before a crop that starts within a chroma block
    int excess_bits; // if not 0, samples have 16 bits, and this many low ones are dropped
    // As libjpeg does. Otherwise a chroma sample covers its whole block, as in OpenCV's video.
    bool interpolates_chroma;
    YuvMatrix matrix;
    Turn turn;
    // It lies in the memory of the device that resizes it, and stays there until that is done.
    bool is_resident;
    size_t allocated_bytes; // there, for the back end that releases it
} Picture;

// The numbers are those of ITU-T H.273, which H.264, HEVC and FFmpeg share.
enum { MATRIX_BT709 = 1, MATRIX_UNSPECIFIED = 2, MATRIX_BT601 = 6 };

// A matrix that is unspecified or unknown is BT.601's, as in FFmpeg.
YuvMatrix yuv_matrix(int number, bool is_full_range);

Picture picture_of(const Image *image);
// An array, to be freed.
Picture *pictures_of(const Image *images, int count);
// By an EXIF orientation, 1 to 8, for a picture that has not been turned yet. No sample moves.
void picture_turn(Picture *picture, int orientation);
// A part of it, in upright coordinates. No sample moves.
Picture picture_crop(const Picture *picture, Area area);
// An upright copy of a picture on the host, with 1 or 3 channels.
bool picture_to_image(const Picture *picture, int channels, Image *image, Error *error);

// Copying a picture: each plane takes plane_bytes, and goes where picture_packed_at puts it.
int plane_count(const Picture *picture);
size_t plane_bytes(const Picture *picture, int plane);
size_t picture_bytes(const Picture *picture);
Picture picture_packed_at(const Picture *picture, const uint8_t *address);
// Makes that copy, from the host to the host.
void picture_pack(const Picture *picture, uint8_t *address);

PORTABLE int stored_width(const Picture *picture) {
    return picture->turn.is_transposed ? picture->height : picture->width;
}

PORTABLE int stored_height(const Picture *picture) {
    return picture->turn.is_transposed ? picture->width : picture->height;
}

PORTABLE const uint8_t *plane_at(Plane plane, int x, int y) {
    return plane.start + (ptrdiff_t)y * plane.pitch + (ptrdiff_t)x * plane.step;
}

PORTABLE int yuv_sample(const Picture *picture, int plane, int x, int y) {
    const uint8_t *at = plane_at(picture->planes[plane], x, y);
    return picture->excess_bits ? (at[0] | at[1] << 8) >> picture->excess_bits : at[0];
}

// The second nearest of the chroma samples along an axis.
PORTABLE int farther_chroma(int position, int shift, int extent) {
    return shift == 0 ? position
                      : clamp_int(position / 2 + (position % 2 ? 1 : -1), 0, (extent - 1) / 2);
}

PORTABLE int chroma_sample(const Picture *picture, int plane, int x, int y) {
    int near_x = x >> picture->chroma_shift_x, near_y = y >> picture->chroma_shift_y;
    int nearest = yuv_sample(picture, plane, near_x, near_y);
    if (!picture->interpolates_chroma)
        return nearest;
    int far_x =
        farther_chroma(x, picture->chroma_shift_x, picture->skipped_x + stored_width(picture));
    int far_y =
        farther_chroma(y, picture->chroma_shift_y, picture->skipped_y + stored_height(picture));
    return (9 * nearest + 3 * yuv_sample(picture, plane, far_x, near_y) +
            3 * yuv_sample(picture, plane, near_x, far_y) +
            yuv_sample(picture, plane, far_x, far_y) + 8 - x % 2) >>
           4;
}

// For ints and vectors of them. The results still have to be clamped to a byte.
#define YUV_LUMA(matrix, y)                                                                        \
    (((y) - (matrix).black) * (matrix).luma + (1 << (YUV_FRACTION_BITS - 1)))
#define YUV_RED(matrix, luma, v) (((luma) + (matrix).red_v * ((v)-128)) >> YUV_FRACTION_BITS)
#define YUV_GREEN(matrix, luma, u, v)                                                              \
    (((luma) - (matrix).green_u * ((u)-128) - (matrix).green_v * ((v)-128)) >> YUV_FRACTION_BITS)
#define YUV_BLUE(matrix, luma, u) (((luma) + (matrix).blue_u * ((u)-128)) >> YUV_FRACTION_BITS)

// Darknet's weights, which are stb_image's.
PORTABLE int grey_level(int red, int green, int blue) {
    return (77 * red + 150 * green + 29 * blue) >> 8;
}

PORTABLE void read_yuv_pixel(const Picture *picture, int channels, int x, int y, int *bytes) {
    YuvMatrix matrix = picture->matrix;
    int luma = YUV_LUMA(matrix, yuv_sample(picture, 0, x, y));
    int u = chroma_sample(picture, 1, x, y), v = chroma_sample(picture, 2, x, y);
    int rgb[3] = {clamp_int(YUV_RED(matrix, luma, v), 0, 255),
                  clamp_int(YUV_GREEN(matrix, luma, u, v), 0, 255),
                  clamp_int(YUV_BLUE(matrix, luma, u), 0, 255)};
    for (int c = 0; c < channels; c++)
        bytes[c] = channels == 3 ? rgb[c] : grey_level(rgb[0], rgb[1], rgb[2]);
}

// The pixel at upright coordinates. Grey and colour convert to each other.
PORTABLE void read_pixel(const Picture *picture, int channels, int x, int y, int *bytes) {
    Turn turn = picture->turn;
    int column = turn.is_transposed ? y : x, row = turn.is_transposed ? x : y;
    column = turn.from_right ? stored_width(picture) - 1 - column : column;
    row = turn.from_bottom ? stored_height(picture) - 1 - row : row;
    if (picture->channels == 0) {
        read_yuv_pixel(picture, channels, picture->skipped_x + column, picture->skipped_y + row,
                       bytes);
        return;
    }
    const uint8_t *pixel = plane_at(picture->planes[0], column, row);
    for (int c = 0; c < channels; c++)
        bytes[c] = picture->channels == channels ? pixel[c]
                   : picture->channels == 1      ? pixel[0]
                                                 : grey_level(pixel[0], pixel[1], pixel[2]);
}
