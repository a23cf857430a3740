// A TIFF in memory, opened with libtiff, which is loaded on first use.
#pragma once

#include <tiffio.h>

#include "base/error.h"

// clang-format off
#define TIFF_FUNCTIONS(X) \
    X(ClientOpen) X(Close) X(GetField) X(GetFieldDefaulted) X(IsTiled) X(ReadDirectory) \
    X(ReadEncodedStrip) X(ReadEncodedTile) X(ComputeStrip) X(ComputeTile) X(ScanlineSize) \
    X(TileRowSize) X(ReadRGBAImageOriented) X(SetErrorHandler) X(SetWarningHandler)
// clang-format on

#define TIFF_FIELD(name) __typeof__(TIFF##name) *(name);
extern struct Libtiff { TIFF_FUNCTIONS(TIFF_FIELD) } libtiff;

typedef struct {
    const uint8_t *bytes;
    size_t size, position;
} TiffBytes;

// The bytes must outlive it. Close it with libtiff.Close.
TIFF *tiff_open(TiffBytes *bytes, Error *error);
// Sets the error to libtiff's first complaint in this thread since tiff_open, and is false.
bool tiff_fail(Error *error);
