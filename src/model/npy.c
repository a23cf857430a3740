#include "model/npy.h"

#include "base/file.h"

enum { PREFIX_BYTES = 10, HEADER_BYTES = 128 };

static void write_header(FILE *stream, Shape shape) {
    char text[HEADER_BYTES];
    snprintf(text, sizeof text, "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d, %d), }",
             shape.channels, shape.height, shape.width);
    const int length = HEADER_BYTES - PREFIX_BYTES, major_version = 1;
    fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", major_version, 0, length, 0, length - 1, text);
}

bool npy_write(const char *path, Shape shape, const float *values, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    write_header(file.stream, shape);
    for (int c = 0; c < shape.channels; c++)
        for (size_t i = (size_t)c; i < shape_size(shape); i += (size_t)shape.channels)
            fwrite_unlocked(&values[i], sizeof(float), 1, file.stream);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}
