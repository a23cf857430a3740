#include "input/stream_address.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MAX_FILE_NAME_BYTES = 120 };

bool is_url(const char *text) {
    size_t scheme = strspn(text, LETTERS);
    return scheme > 1 && strncmp(text + scheme, "://", 3) == 0;
}

bool is_camera(const char *text) {
    size_t stem = strlen("/dev/video");
    return strncmp(text, "/dev/v4l/", strlen("/dev/v4l/")) == 0 ||
           (strncmp(text, "/dev/video", stem) == 0 && text[stem] &&
            text[stem + strspn(text + stem, "0123456789")] == '\0');
}

static bool ends_secret_key(const char *url, const char *equals) {
    static const char *const endings[] = {"password", "passwd", "pass", "pas",       "pwd", "pw",
                                          "token",    "secret", "key",  "signature", "sig", "auth"};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if ((size_t)(equals - url) >= length && !strncasecmp(equals - length, endings[i], length))
            return true;
    }
    return false;
}

// People type passwords that hold @, / or # unescaped, so all up to the last @ counts as one.
char *url_without_secrets(const char *url) {
    const char *rest = strstr(url, "://") + 3, *colon = strchr(rest, ':'), *at = strrchr(rest, '@');
    bool has_password = colon && at && colon < at, is_in_secret_value = false, was_hidden = false;
    char *shown;
    size_t length;
    FILE *stream = must_open_memory(&shown, &length);
    for (const char *next = url; *next; next++) {
        is_in_secret_value &= *next != '&';
        bool is_hidden = is_in_secret_value || (has_password && next > colon && next < at);
        if (!is_hidden)
            fputc(*next, stream);
        else if (!was_hidden)
            fputs("***", stream);
        was_hidden = is_hidden;
        is_in_secret_value |= *next == '=' && ends_secret_key(url, next);
    }
    must_close_memory(stream);
    return shown;
}

char *url_file_name(const char *url) {
    char *shown = url_without_secrets(url), *at = strrchr(shown, '@');
    char *name = must_format("%.*s", MAX_FILE_NAME_BYTES, at ? at + 1 : strstr(shown, "://") + 3);
    name[strcspn(name, "?#")] = '\0';
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && *letter != '-')
            *letter = '_';
    free(shown);
    return name;
}
