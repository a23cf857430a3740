// A table of keys turns a cfg section into a settings struct, checking each value on the way.
#pragma once

#include <limits.h>
#include <stddef.h>

#include "cfg/cfg.h"
#include "core/lists.h"

// One item of a key that refers to layers: a number or a name, and perhaps [first:end].
typedef struct {
    char *name; // NULL for a number
    int layer;  // the number as written or, once a name is resolved, that of its layer
    int first_channel, end_channel; // both 0 without a slice
} LayerReference;

typedef struct {
    LayerReference *items;
    int count;
} LayerList;

typedef enum {
    KEY_INT,
    KEY_FLOAT,
    KEY_INTS,
    KEY_FLOATS,
    KEY_LAYERS,  // a LayerList
    KEY_CHOICE,  // an int or enum: the value's place in `choices`
    KEY_TEXT,    // a const char * into the cfg
    KEY_IGNORED, // Darknet knows it; it changes nothing in nn
    KEY_REFUSED, // nn cannot do what it asks: an error unless it is 0
    KEY_OMITTED, // it changes Darknet's training and not nn's: training warns unless it is `least`
    KEY_DIVIDER, // no key: only training reads those that follow it in the table
} KeyType;

// A table ends with an entry that has no name.
typedef struct {
    const char *name;
    KeyType type;
    size_t offset;
    const char *fallback;       // the default as a cfg would give it; NULL leaves the field zero
    double least, most;         // for numbers
    const char *const *choices; // ends with NULL; "a|b" is one choice with two spellings
} Key;

// Sizes stay under this, so that sums and products of two of them fit an int.
enum { MAX_EXTENT = 32768, MAX_CHANNELS = 1 << 20 };

// clang-format off
#define KEY_AT(S, field, kind, text) #field, .type = (kind), .offset = offsetof(S, field), .fallback = (text)
#define INT_KEY(S, field, text, low, high) {KEY_AT(S, field, KEY_INT, text), .least = (low), .most = (high)}
#define FLAG_KEY(S, field, text) INT_KEY(S, field, text, 0, INT_MAX)
#define FLOAT_KEY(S, field, text, low, high) {KEY_AT(S, field, KEY_FLOAT, text), .least = (low), .most = (high)}
#define INTS_KEY(S, field) {KEY_AT(S, field, KEY_INTS, NULL), .least = -INT_MAX, .most = INT_MAX}
#define LAYERS_KEY(S, field) {KEY_AT(S, field, KEY_LAYERS, NULL), .least = -INT_MAX, .most = INT_MAX}
#define FLOATS_KEY(S, field, low, high) {KEY_AT(S, field, KEY_FLOATS, NULL), .least = (low), .most = (high)}
#define CHOICE_KEY(S, field, text, names) {KEY_AT(S, field, KEY_CHOICE, text), .choices = (names)}
#define TEXT_KEY(S, field) {KEY_AT(S, field, KEY_TEXT, NULL)}
#define IGNORED_KEY(key) {key, .type = KEY_IGNORED}
#define REFUSED_KEY(key) {key, .type = KEY_REFUSED}
#define OMITTED_KEY(key) {key, .type = KEY_OMITTED}
#define OMITTED_FACTOR_KEY(key) {key, .type = KEY_OMITTED, .least = 1}
#define TRAINING_KEYS_FOLLOW {"", .type = KEY_DIVIDER}
// clang-format on

#define NO_LIMIT 3e38

// How much of the text's start is a layer's name.
size_t layer_name_length(const char *text);

// A bad value of a key that only training reads is a warning here, and the default stands in.
bool keys_read(const Key *keys, const CfgSection *section, void *settings, Error *error);
// Here it is an error.
bool keys_check_training(const Key *keys, const CfgSection *section, Error *error);
void keys_free(const Key *keys, void *settings);

// Warns of each key of the section that is in neither table. `more_keys` may be NULL.
void keys_warn_unknown(const CfgSection *section, const Key *keys, const Key *more_keys);
