#include "onnx/import/metadata.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "onnx/import/file.h"

enum { COCO_CLASSES = 80 };

static const char coco_names[] =
    "['person','bicycle','car','motorcycle','airplane','bus','train','truck','boat',"
    "'traffic light','fire hydrant','stop sign','parking meter','bench','bird','cat','dog','horse',"
    "'sheep','cow','elephant','bear','zebra','giraffe','backpack','umbrella','handbag','tie',"
    "'suitcase','frisbee','skis','snowboard','sports ball','kite','baseball bat','baseball glove',"
    "'skateboard','surfboard','tennis racket','bottle','wine glass','cup','fork','knife','spoon',"
    "'bowl','banana','apple','sandwich','orange','broccoli','carrot','hot dog','pizza','donut',"
    "'cake','chair','couch','potted plant','bed','dining table','toilet','tv','laptop','mouse',"
    "'remote','keyboard','cell phone','microwave','oven','toaster','sink','refrigerator','book',"
    "'clock','vase','scissors','teddy bear','hair drier','toothbrush']";

static bool take(const char **text, char symbol) {
    *text += strspn(*text, " \t\r\n");
    return **text == symbol && ++*text;
}

static bool take_hex(const char **text, int digits, unsigned *code) {
    *code = 0;
    for (; digits && isxdigit((unsigned char)**text); digits--, ++*text)
        *code = *code * 16 + (isdigit((unsigned char)**text) ? **text - '0' : (**text | 32) - 87);
    return digits == 0;
}

// A names file has a line for each name, so line breaks become spaces.
static void put_character(FILE *stream, unsigned code) {
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        code = 0xfffd;
    if (code < 0x80) {
        fputc(code == 0 || code == '\n' || code == '\r' ? ' ' : (int)code, stream);
        return;
    }
    int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    fputc((int)((0xff80U >> following & 0xff) | code >> 6 * following), stream);
    while (following--)
        fputc((int)(0x80 | (code >> 6 * following & 0x3f)), stream);
}

// What follows a backslash.
static unsigned take_escape(const char **text) {
    static const char letters[] = "abfnrtv", controls[] = "\a\b\f\n\r\t\v";
    unsigned letter = take_character(text), code, low;
    int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (!digits) {
        const char *found = letter < 0x80 ? strchr(letters, (int)letter) : NULL;
        return found ? (unsigned)controls[found - letters] : letter;
    }
    if (!take_hex(text, digits, &code))
        return '?';
    // JSON writes a character beyond 16 bits as a surrogate pair.
    if (code >> 10 == 0x36 && strncmp(*text, "\\u", 2) == 0) {
        *text += 2;
        if (take_hex(text, 4, &low))
            return 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
    }
    return code;
}

// A quoted string, or a bare word such as a number. It is to be freed; NULL if there is none.
static char *take_item(const char **text) {
    char quote = take(text, '\'') ? '\'' : take(text, '"') ? '"' : '\0';
    if (!quote) {
        int length = (int)strcspn(*text, ",:]}) \t\r\n");
        *text += length;
        return length ? must_format("%.*s", length, *text - length) : NULL;
    }
    char *item;
    size_t length;
    FILE *stream = must_open_memory(&item, &length);
    while (**text && **text != quote) {
        unsigned code = take_character(text);
        put_character(stream, code == '\\' && **text ? take_escape(text) : code);
    }
    must_close_memory(stream);
    if (take(text, quote))
        return item;
    free(item);
    return NULL;
}

// -1 if there is none.
static long take_key(const char **text) {
    char *key = take_item(text), *end = NULL;
    long number = key ? strtol(key, &end, 10) : -1;
    bool ok = key && end != key && !*end && take(text, ':');
    free(key);
    return ok ? number : -1;
}

// Reads {0: 'a', 1: 'b'} or ['a', 'b'] over the numbered names. False unless it names each class.
static bool parse_names(const char *text, Names *names) {
    bool has_keys = take(&text, '{');
    int closing = has_keys ? '}' : take(&text, '[') ? ']' : take(&text, '(') ? ')' : 0;
    for (int count = 0; closing; count++) {
        if (take(&text, (char)closing))
            return count == names->count;
        long index = has_keys ? take_key(&text) : count;
        char *item = index >= 0 && index < names->count ? take_item(&text) : NULL;
        if (!item)
            return false;
        const char *name = trim_blanks(item);
        if (*name) {
            free(names->items[index]);
            names->items[index] = must_strdup(name);
        }
        free(item);
        take(&text, ',');
    }
    return false;
}

Names onnx_class_names(const Import *import, int classes, bool is_detector) {
    const char *text = onnx_file_metadata(import, "names");
    if (!text && is_detector && classes == COCO_CLASSES)
        text = coco_names;
    Names names = text ? names_numbered(classes) : (Names){0};
    if (!text || parse_names(text, &names))
        return names;
    warning(
        "%s: the names in its metadata are no list of %d classes, and are ignored; give --names "
        "FILE",
        import->path, classes);
    names_free(&names);
    return (Names){0};
}

bool onnx_stored_size(const Import *import, int64_t *height, int64_t *width) {
    const char *text = onnx_file_metadata(import, "imgsz");
    if (!text)
        return false;
    char *end;
    long first = strtol(text + strspn(text, "[( "), &end, 10);
    long second = strtol(end + strspn(end, ", "), NULL, 10);
    if (first < 1)
        return false;
    *height = first;
    *width = second > 0 ? second : first;
    return true;
}
