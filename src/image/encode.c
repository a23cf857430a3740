#include "image/encode.h"

#include <stb/stb_image_write.h>

#include "base/file.h"
#include "base/path.h"
#include "image/jpeg.h"
#include "image/maker_mark.h"

// stb_image_write hands over the whole file at once. The comment goes after its header chunk.
static void write_png(void *stream, void *bytes, int size) {
    enum { HEADER_BYTES = 33 };
    static const char chunk[] =
        "\0\0\0\x12tEXtComment\0" MAKER_MARK "\x39\x7c\x88\x82"; // length to CRC
    fwrite(bytes, 1, HEADER_BYTES, stream);
    fwrite(chunk, 1, sizeof chunk - 1, stream);
    fwrite((char *)bytes + HEADER_BYTES, 1, (size_t)size - HEADER_BYTES, stream);
}

static bool png_encode(const Image *image, FILE *stream, Error *error) {
    return stbi_write_png_to_func(write_png, stream, image->width, image->height, image->channels,
                                  image->pixels, 0) ||
           FAIL(error, "out of memory while encoding the PNG");
}

bool image_save(const Image *image, const char *path, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    if (path_has_extension(path, "png") ? png_encode(image, file.stream, error)
                                        : jpeg_encode(image, MAKER_MARK, file.stream, error))
        return atomic_file_commit(&file, FILE_ORDINARY, error);
    atomic_file_abandon(&file);
    error_prepend(error, "%s: ", path);
    return false;
}
