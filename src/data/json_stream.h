// Reads a large JSON file an item at a time. cJSON parses each item, and the tree of the whole
// file, which is many times its size, is never built.
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"

enum { MAX_JSON_BYTES = 1 << 30 };

typedef struct {
    const char *key; // in the outer object; "" if the file is an array
    const cJSON *value;
    bool in_array; // it is one item of the key's array
    int line;
} JsonItem;

// Returns false to stop reading, which is no error.
typedef bool (*JsonVisit)(const JsonItem *item, void *context);

bool json_stream_read(const char *path, JsonVisit visit, void *context, Error *error);

// NULL unless `object` is one and has the key.
const cJSON *json_member(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key);
// NaN unless it is a number, or a text that holds one.
double json_number(const cJSON *value);
