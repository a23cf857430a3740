// The decoding of a detector's heads, as ONNX nodes.
#pragma once

#include "onnx/builder.h"

enum { DECODED_BOXES, DECODED_SCORES, DECODED_KEYPOINTS, DECODED_MASKS, DECODED_PARTS };

// Each part is [N, count, its size]. A part that the head lacks has size 0.
typedef struct {
    Name parts[DECODED_PARTS];
    int sizes[DECODED_PARTS];
    int64_t count;
} Decoded;

// Boxes are centres and sizes. They and keypoints are in pixels, or in fractions of the input.
Decoded onnx_decode_heads(OnnxBuilder *onnx, bool in_pixels);
