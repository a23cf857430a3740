#include "image/tiff_file.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/library.h"
#include "base/numbers.h"

#define TIFF_SYMBOL(name) {"TIFF" #name, &libtiff.name},

enum { FIRST_VERSION_OF_ABI_6 = 20221213 };

struct Libtiff libtiff;
static Error load_failure;
static _Thread_local char complaint[256];

__attribute__((format(printf, 2, 0))) static void
keep_complaint(const char *module, const char *format, va_list arguments) {
    (void)module;
    if (!*complaint)
        vsnprintf(complaint, sizeof complaint, format, arguments);
}

static void load(void) {
    static const Symbol symbols[] = {TIFF_FUNCTIONS(TIFF_SYMBOL)};
    const char *file = TIFFLIB_VERSION >= FIRST_VERSION_OF_ABI_6 ? "libtiff.so.6" : "libtiff.so.5";
    if (!load_library(file, symbols, COUNT_OF(symbols), &load_failure))
        return;
    libtiff.SetErrorHandler(keep_complaint);
    libtiff.SetWarningHandler(NULL); // these are about tags that nn does not use
}

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t count) {
    TiffBytes *file = handle;
    if (file->position >= file->size)
        return 0;
    size_t taken = min_size((size_t)count, file->size - file->position);
    memcpy(to, file->bytes + file->position, taken);
    file->position += taken;
    return (tmsize_t)taken;
}

static tmsize_t write_nothing(thandle_t handle, void *from, tmsize_t count) {
    (void)handle, (void)from, (void)count;
    return -1;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    TiffBytes *file = handle;
    size_t origin = whence == SEEK_CUR ? file->position : whence == SEEK_END ? file->size : 0;
    return file->position = origin + offset;
}

static int close_nothing(thandle_t handle) {
    (void)handle;
    return 0;
}

static toff_t size_of(thandle_t handle) {
    return ((const TiffBytes *)handle)->size;
}

TIFF *tiff_open(TiffBytes *bytes, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure.message) {
        error_set(error, ERROR_GENERAL, "TIFF needs libtiff: %s", load_failure.message);
        return NULL;
    }
    *complaint = '\0';
    TIFF *tiff = libtiff.ClientOpen("TIFF", "rm", bytes, read_bytes, write_nothing, seek,
                                    close_nothing, size_of, NULL, NULL);
    if (!tiff)
        tiff_fail(error);
    return tiff;
}

bool tiff_fail(Error *error) {
    return FAIL(error, "the TIFF is damaged, cut short, or of a kind that libtiff cannot read: %s",
                *complaint ? complaint : "it has too few samples");
}
