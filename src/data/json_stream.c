#include "data/json_stream.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "data/labels.h"

typedef struct {
    const char *at, *end;
    int line;
    JsonVisit visit;
    void *context;
    bool stopped;
} Stream;

static void advance(Stream *stream, const char *to) {
    for (; stream->at < to; stream->at++)
        stream->line += *stream->at == '\n';
}

// Moves past the blanks, and past `sign` if it is next.
static bool take(Stream *stream, char sign) {
    advance(stream, stream->at + strspn(stream->at, " \t\r\n"));
    bool found = stream->at < stream->end && *stream->at == sign;
    stream->at += found;
    return found;
}

static cJSON *parse_value(Stream *stream) {
    const char *end = stream->at;
    cJSON *value =
        cJSON_ParseWithLengthOpts(stream->at, (size_t)(stream->end - stream->at), &end, false);
    advance(stream, end);
    return value;
}

static bool visit_value(Stream *stream, const char *key, bool in_array) {
    take(stream, ' ');
    JsonItem item = {key, NULL, in_array, stream->line};
    cJSON *value = parse_value(stream);
    if (!value)
        return false;
    item.value = value;
    stream->stopped = !stream->visit(&item, stream->context);
    cJSON_Delete(value);
    return !stream->stopped;
}

static bool read_member(Stream *stream, const char *key) {
    if (!take(stream, '['))
        return visit_value(stream, key, false);
    if (take(stream, ']')) {
        cJSON empty = {.type = cJSON_Array};
        stream->stopped =
            !stream->visit(&(JsonItem){key, &empty, false, stream->line}, stream->context);
        return !stream->stopped;
    }
    do {
        if (!visit_value(stream, key, true))
            return false;
    } while (take(stream, ','));
    return take(stream, ']');
}

static bool read_document(Stream *stream) {
    if (!take(stream, '{'))
        return read_member(stream, "");
    if (take(stream, '}'))
        return true;
    do {
        cJSON *key = parse_value(stream);
        bool ok = cJSON_IsString(key) && take(stream, ':') && read_member(stream, key->valuestring);
        cJSON_Delete(key);
        if (!ok)
            return false;
    } while (take(stream, ','));
    return take(stream, '}');
}

bool json_stream_read(const char *path, JsonVisit visit, void *context, Error *error) {
    size_t size;
    char *text = text_read(path, MAX_JSON_BYTES, &size, error);
    if (!text)
        return false;
    Stream stream = {text, text + size, 1, visit, context, false};
    bool ok = read_document(&stream) && !take(&stream, ' ') && stream.at == stream.end;
    if (!ok && !stream.stopped)
        error_set(error, ERROR_GENERAL,
                  "%s:%d: this is not JSON in UTF-8, or it is cut short or nested over %d deep; it "
                  "fails at \"%.*s\"",
                  path, stream.line, CJSON_NESTING_LIMIT,
                  (int)min_size(strcspn(stream.at, "\r\n"), 20), stream.at);
    free(text);
    return ok || stream.stopped;
}

const cJSON *json_member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_text(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(json_member(object, key));
}

double json_number(const cJSON *value) {
    return cJSON_IsNumber(value) ? value->valuedouble : number_in_text(cJSON_GetStringValue(value));
}
