#include "base/escape.h"

#include <string.h>

#include "base/alloc.h"

enum { C1_LEAD_BYTE = 0xc2 }; // of U+0080 to U+009F in UTF-8, which terminals also obey

static void print_bytes(FILE *stream, const char *text, size_t size, const char *kept) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t plain = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_c1 = bytes[i] == C1_LEAD_BYTE && i + 1 < size && (bytes[i + 1] & 0xe0) == 0x80;
        bool is_c0 = (bytes[i] < ' ' || bytes[i] == 0x7f) && !(text[i] && strchr(kept, text[i]));
        if (!is_c0 && !is_c1)
            continue;
        fwrite(text + plain, 1, i - plain, stream);
        i += is_c1;
        fprintf(stream, "\\x%02x", bytes[i]);
        plain = i + 1;
    }
    fwrite(text + plain, 1, size - plain, stream);
}

void print_escaped_name(FILE *stream, const char *name) {
    print_bytes(stream, name, strlen(name), "");
}

void print_escaped_text(FILE *stream, const char *text) {
    print_bytes(stream, text, strlen(text), "\n\t");
}

void print_escaped_lines(FILE *stream, const char *text, const int *breaks, int break_count) {
    size_t done = 0, length = strlen(text);
    for (int i = 0; i < break_count && (size_t)breaks[i] < length; i++) {
        print_bytes(stream, text + done, breaks[i] - done, "");
        fputc('\n', stream);
        done = (size_t)breaks[i] + 1;
    }
    print_bytes(stream, text + done, length - done, "");
}

static ssize_t write_escaped(void *target, const char *text, size_t size) {
    print_bytes(target, text, size, "\n\t");
    return fflush(target) == 0 ? (ssize_t)size : 0;
}

FILE *open_escaping_stream(FILE *target) {
    FILE *stream = fopencookie(target, "w", (cookie_io_functions_t){.write = write_escaped});
    if (!stream)
        fatal("out of memory");
    setvbuf(stream, NULL, _IOLBF, 0);
    return stream;
}

char *quoted_for_shell(const char *word) {
    if (!strpbrk(word, " \t\n'\"\\$`!*?[](){}<>|&;#~"))
        return must_strdup(word);
    char *quoted;
    size_t length;
    FILE *stream = must_open_memory(&quoted, &length);
    fputc('\'', stream);
    for (; *word; word++)
        fprintf(stream, *word == '\'' ? "'\\%c'" : "%c", *word);
    fputc('\'', stream);
    must_close_memory(stream);
    return quoted;
}
