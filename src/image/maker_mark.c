#include "image/maker_mark.h"

#include <stdio.h>
#include <string.h>

#include "base/path.h"

enum { SEARCHED_BYTES = 4096 };

static bool mark_follows(FILE *stream) {
    char bytes[SEARCHED_BYTES];
    size_t size = fread(bytes, 1, sizeof bytes, stream);
    return memmem(bytes, size, MAKER_MARK, strlen(MAKER_MARK)) != NULL;
}

// MP4 has its comments at the end, and the other formats at the start.
bool lacks_maker_mark(const char *path) {
    FILE *stream = path_is_file(path) ? fopen(path, "rbe") : NULL;
    if (!stream)
        return path_exists(path);
    bool has_mark = mark_follows(stream) ||
                    (fseek(stream, -SEARCHED_BYTES, SEEK_END) == 0 && mark_follows(stream));
    fclose(stream);
    return !has_mark;
}

// Until it finishes an MP4 or MOV file, FFmpeg leaves the size of its media data at 0.
bool is_unfinished_video(const char *path) {
    FILE *stream = path_is_file(path) ? fopen(path, "rbe") : NULL;
    if (!stream)
        return false;
    char bytes[64];
    size_t size = fread(bytes, 1, sizeof bytes, stream);
    fclose(stream);
    return size == 0 || memmem(bytes, size, "\0\0\0\0mdat", 8);
}
