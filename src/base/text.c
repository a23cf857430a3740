#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/numbers.h"

#define UTF8_MARK "\xef\xbb\xbf"

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_utf16(const char *bytes) {
    return starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff");
}

static bool is_binary(const char *start, size_t size) {
    return !is_utf16(start) && memchr(start, '\0', size);
}

static bool convert_utf16(TextFile *text, size_t *size, const char *path, Error *error) {
    size_t room = 2 * *size;
    char *converted = try_alloc(room + 1, error);
    if (!converted)
        return false;
    char *from = text->bytes, *to = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool ok = iconv(converter, &from, size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *to = '\0';
    *size = (size_t)(to - converted);
    free(text->bytes);
    text->bytes = converted;
    return ok || FAIL(error, "%s: its UTF-16 is damaged; save it as UTF-8", path);
}

static char *after_line_end(char *end) {
    if (starts_with(end, "\r\r\n")) // a CRLF file that was converted twice
        return end + 3;
    return starts_with(end, "\r\n") ? end + 2 : end + (*end != '\0');
}

static bool check_lines(TextFile *text, size_t size, const char *path, Error *error) {
    int number = 1;
    for (char *line = text->bytes; line < text->bytes + size; number++) {
        size_t length = strcspn(line, "\r\n");
        if (length > MAX_LINE_BYTES)
            return FAIL(error, "%s:%d: the line is over the limit of %d bytes", path, number,
                        MAX_LINE_BYTES);
        if (line[length] == '\0' && line + length < text->bytes + size)
            return FAIL(error,
                        "%s:%d: this is not UTF-8 text (it holds a NUL byte); check the path, or "
                        "save the file as UTF-8",
                        path, number);
        line = after_line_end(line + length);
    }
    return true;
}

bool text_open(TextFile *text, const char *path, size_t limit, Error *error) {
    size_t size;
    *text = (TextFile){.bytes = file_read_unless(path, limit, is_binary, &size, error)};
    if (!text->bytes)
        return false;
    if ((is_utf16(text->bytes) && !convert_utf16(text, &size, path, error)) ||
        !check_lines(text, size, path, error)) {
        text_close(text);
        return false;
    }
    text->next = text->bytes;
    return true;
}

char *text_read(const char *path, size_t limit, size_t *size, Error *error) {
    TextFile text = {.bytes = file_read_unless(path, limit, is_binary, size, error)};
    if (!text.bytes || (is_utf16(text.bytes) && !convert_utf16(&text, size, path, error))) {
        text_close(&text);
        return NULL;
    }
    if (starts_with(text.bytes, UTF8_MARK)) {
        *size -= strlen(UTF8_MARK);
        memmove(text.bytes, text.bytes + strlen(UTF8_MARK), *size + 1);
    }
    if (*size > 0 && text.bytes[*size - 1] == '\x1a')
        text.bytes[--*size] = '\0';
    return text.bytes;
}

char *text_next_line(TextFile *text) {
    char *line = text->next;
    while (starts_with(line, UTF8_MARK)) // files joined with cat have one at each seam
        line += strlen(UTF8_MARK);
    if (*line == '\0' || strcmp(line, "\x1a") == 0) // DOS ends a file with Ctrl-Z
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    text->next = after_line_end(end);
    *end = '\0';
    text->line_number++;
    return line;
}

void text_close(TextFile *text) {
    free(text->bytes);
    *text = (TextFile){0};
}

static int decode_character(const char *text, unsigned *code) {
    const unsigned char *bytes = (const unsigned char *)text;
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = *bytes;
    if (*bytes < 0x80)
        return 1;
    if (*bytes < 0xc0 || *bytes >= 0xf8)
        return 0;
    int length = 2 + (*bytes >= 0xe0) + (*bytes >= 0xf0);
    *code &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < least[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

int character_length(const char *text) {
    unsigned code;
    return decode_character(text, &code);
}

unsigned take_character(const char **text) {
    unsigned code;
    int length = decode_character(*text, &code);
    *text += max_int(length, 1);
    return length ? code : '?';
}

bool is_utf8(const char *text) {
    while (*text && character_length(text))
        text += character_length(text);
    return *text == '\0';
}

size_t blank_length(const char *text) {
    static const char *const wide[] = {"\u00a0", "\u200b", "\u202f", "\u3000", UTF8_MARK};
    if ((unsigned char)*text < 0x80)
        return isspace((unsigned char)*text) ? 1 : 0;
    for (int i = 0; i < COUNT_OF(wide); i++)
        if (starts_with(text, wide[i]))
            return strlen(wide[i]);
    return 0;
}

char *trim_blanks(char *text) {
    while (blank_length(text))
        text += blank_length(text);
    char *end = text;
    for (char *at = text; *at;) {
        size_t blank = blank_length(at);
        at += blank ? blank : 1;
        if (!blank)
            end = at;
    }
    *end = '\0';
    return text;
}

enum { LONGEST_WORD = 63 };

// Levenshtein's distance, ignoring case.
static int edit_distance(const char *a, const char *b) {
    int row[LONGEST_WORD + 1], length = (int)strnlen(b, LONGEST_WORD);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; a[i] && i < LONGEST_WORD; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            int best = min_int(diagonal + differ, min_int(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

const char *nearest_word(const char *word, const char *const *candidates) {
    const char *nearest = NULL;
    int least = max_int(2, (int)strnlen(word, LONGEST_WORD) / 2) + 1;
    for (; *candidates; candidates++) {
        int distance = edit_distance(word, *candidates);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

void normalize_numbers(char *line) {
    bool decimal_commas = !strpbrk(line, ".\"") && strpbrk(line, " \t;"), quoted = false;
    for (char *at = line; *at; at++) {
        memset(at, ' ', blank_length(at));
        quoted ^= *at == '"';
        if (*at == ',' && (quoted || (decimal_commas && isdigit((unsigned char)at[1]))))
            *at = '.';
        else if (strchr(",;\"", *at))
            *at = ' ';
    }
}
