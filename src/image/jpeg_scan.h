// Checks the coded data of a baseline JPEG without decoding it, since a GPU's decoder passes over
// damage in silence. It follows the Huffman codes alone, several times as fast as libjpeg can.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
// jpeglib.h needs stdio.h.
#include <jpeglib.h>

// For a decoder that has read the header of a file with one scan, which starts at `bytes`. True if
// every code is valid, every block is there, and the markers come where they should.
bool jpeg_scan_is_sound(const struct jpeg_decompress_struct *header, const uint8_t *bytes,
                        size_t size);
