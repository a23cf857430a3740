#include "model/layer_names.h"

#include <string.h>

#include "base/alloc.h"
#include "ops/layers.h"

#define INPUT_NAME "input"

// The named layers, sorted by name and then by number.
typedef struct {
    const Layer **layers;
    int count;
} Directory;

static int by_name(const void *name, const void *item) {
    return strcmp(name, (*(const Layer *const *)item)->common.name);
}

static int by_name_and_number(const void *left, const void *right) {
    const Layer *a = *(const Layer *const *)left, *b = *(const Layer *const *)right;
    int order = by_name(a->common.name, right);
    return order ? order : a->index - b->index;
}

// A cfg from another Darknet may have any text here, so a bad name is only a warning.
static bool has_usable_name(const Layer *layer) {
    const char *name = layer->common.name;
    if (!name)
        return false;
    if (name[layer_name_length(name)] == '\0' && strcmp(name, INPUT_NAME) != 0 &&
        !is_net_section(name))
        return true;
    warning("%s: name=%.40s is ignored; a name is a letter or _, then letters, digits, _, . and -, "
            "and is not " INPUT_NAME " or net",
            cfg_place(layer->section, "name").text, name);
    return false;
}

static bool explain_unknown(const Directory *directory, const Layer *layer, const char *key,
                            const char *name, Error *error) {
    const char **names = NEW_ARRAY(const char *, directory->count + 1);
    for (int i = 0; i < directory->count; i++)
        names[i] = directory->layers[i]->common.name;
    const char *nearest = nearest_word(name, names);
    free(names);
    if (nearest)
        return LAYER_FAIL(error, layer, key, "no layer has name=%.40s; did you mean %.40s?", name,
                          nearest);
    return LAYER_FAIL(error, layer, key,
                      "%s needs a number or a layer's name, and no layer has name=%.40s", key,
                      name);
}

static bool resolve(const Directory *directory, const Layer *layer, const char *key,
                    LayerReference *reference, Error *error) {
    const char *name = reference->name;
    if (strcmp(name, INPUT_NAME) == 0) {
        reference->layer = NETWORK_INPUT;
        return true;
    }
    const Layer **first = directory->layers, **end = first + directory->count;
    const Layer **found =
        bsearch(name, first, (size_t)directory->count, sizeof(const Layer *), by_name);
    if (!found)
        return explain_unknown(directory, layer, key, name, error);
    while (found > first && by_name(name, found - 1) == 0)
        found--;
    if (found + 1 < end && by_name(name, found + 1) == 0)
        return LAYER_FAIL(error, layer, key,
                          "the layers on lines %d and %d both have name=%.40s; rename one",
                          found[0]->section->line, found[1]->section->line, name);
    if ((*found)->index >= layer->index)
        return LAYER_FAIL(error, layer, key,
                          "%.40s is the layer on line %d; %s can only name an earlier one", name,
                          (*found)->section->line, key);
    reference->layer = (*found)->index;
    return true;
}

static bool resolve_keys(const Directory *directory, const Layer *layer, Error *error) {
    for (const Key *key = layer->kind->keys; key->name; key++) {
        if (key->type != KEY_LAYERS)
            continue;
        const LayerList *list = (const void *)((const char *)layer->settings + key->offset);
        for (int i = 0; i < list->count; i++)
            if (list->items[i].name &&
                !resolve(directory, layer, key->name, &list->items[i], error))
                return false;
    }
    return true;
}

bool network_resolve_names(Network *network, Error *error) {
    Directory directory = {NEW_ARRAY(const Layer *, network->layer_count), 0};
    for (int i = 0; i < network->layer_count; i++)
        if (has_usable_name(&network->layers[i]))
            directory.layers[directory.count++] = &network->layers[i];
    qsort(directory.layers, (size_t)directory.count, sizeof(const Layer *), by_name_and_number);
    bool ok = true;
    for (int i = 0; ok && i < network->layer_count; i++)
        ok = resolve_keys(&directory, &network->layers[i], error);
    free(directory.layers);
    return ok;
}
