// FFmpeg's decoded frames as pictures.
#pragma once

#include "image/picture.h"

struct AVFrame;
struct SwsContext;

// YUV is described where it lies. A frame in another format is first replaced by its RGB, through
// a converter that starts as NULL and is the caller's to free. The picture is not turned.
bool picture_of_av_frame(struct AVFrame **frame, struct SwsContext **converter, Picture *picture,
                         Error *error);

// A BMP with run-length compression, which stb_image does not read, in RGB.
bool run_length_bmp_decode(const uint8_t *bytes, size_t size, Image *image, Error *error);
