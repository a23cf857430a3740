#include "image/encode.h"

#include <stb/stb_image_write.h>

#include "base/file.h"
#include "base/path.h"
#include "image/jpeg.h"

static void write_bytes(void *stream, void *bytes, int size) {
    fwrite(bytes, 1, (size_t)size, stream);
}

static bool png_encode(const Image *image, FILE *stream, Error *error) {
    return stbi_write_png_to_func(write_bytes, stream, image->width, image->height, image->channels,
                                  image->pixels, 0) ||
           FAIL(error, "out of memory while encoding the PNG");
}

bool image_save(const Image *image, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    if ((path_has_extension(path, "png") ? png_encode : jpeg_encode)(image, file.stream, error))
        return atomic_file_commit(&file, FILE_ORDINARY, error);
    atomic_file_abandon(&file);
    error_prepend(error, "%s: ", path);
    return false;
}
