#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"

enum { FIRST_CAPACITY = 4, CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

static void *required(void *memory) {
    if (!memory)
        fatal("out of memory");
    return memory;
}

void *must_calloc(size_t count, size_t size) {
    return required(calloc(count ? count : 1, size ? size : 1));
}

char *must_strdup(const char *text) {
    return required(strdup(text));
}

char *must_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return required(length < 0 ? NULL : text);
}

FILE *must_open_memory(char **text, size_t *length) {
    return required(open_memstream(text, length));
}

void must_close_memory(FILE *stream) {
    if (ferror(stream) || fclose(stream) != 0)
        fatal("out of memory");
}

// The capacity is implied: the next power of two.
void *must_grow(void *items, size_t count, size_t size) {
    bool full = count >= FIRST_CAPACITY && (count & (count - 1)) == 0;
    if (items && !full)
        return items;
    return required(reallocarray(items, full ? 2 * count : FIRST_CAPACITY, size));
}

void *try_alloc(size_t bytes, Error *error) {
    void *memory = NULL;
    bool huge = bytes >= HUGE_PAGE;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, bytes ? bytes : 1) != 0) {
        error_set(error, ERROR_MEMORY, "out of memory: %.0f MiB more are needed", mebibytes(bytes));
        return NULL;
    }
    if (huge) // a hint: first touches cost far less in huge pages
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}
