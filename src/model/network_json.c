#include "model/network_json.h"

#include <cjson/cJSON.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#define FORMAT_NAME "nn-network"
enum { FORMAT_VERSION = 1 };

// cJSON keeps no positions. The reader meets every member in the order of the text, and follows
// along from one colon to the next.
typedef struct {
    Cfg *cfg;
    const char *next;
    int line;
    Error *error;
} Reader;

#define REJECT(reader, ...)                                                                        \
    (error_set((reader)->error, ERROR_GENERAL, __VA_ARGS__),                                       \
     error_prepend((reader)->error, "%s:%d: ", (reader)->cfg->path, (reader)->line), false)

static void enter_member(Reader *reader) {
    for (bool in_string = false; *reader->next;) {
        char c = *reader->next++;
        reader->line += c == '\n';
        if (in_string && c == '\\')
            reader->next++;
        else if (c == '"')
            in_string = !in_string;
        else if (c == ':' && !in_string)
            return;
    }
}

static bool print_scalar(FILE *stream, const cJSON *item) {
    if (cJSON_IsString(item))
        fputs(item->valuestring, stream);
    else if (cJSON_IsNumber(item))
        fprintf(stream, "%.15g", item->valuedouble);
    else if (cJSON_IsBool(item))
        fputc(cJSON_IsTrue(item) ? '1' : '0', stream);
    else
        return false;
    return true;
}

static bool print_value(FILE *stream, const cJSON *value) {
    if (!cJSON_IsArray(value))
        return print_scalar(stream, value);
    for (const cJSON *item = value->child; item; item = item->next)
        if (!print_scalar(stream, item) || (item->next && fputc(',', stream) == EOF))
            return false;
    return true;
}

static FILE *open_text(char **text, size_t *size) {
    FILE *stream = open_memstream(text, size);
    if (!stream)
        fatal("out of memory");
    return stream;
}

// Each key becomes a line of a cfg, so that both formats read values by the same rules.
static bool read_key(Reader *reader, const cJSON *member) {
    enter_member(reader);
    if (strpbrk(member->string, "[=#;"))
        return REJECT(reader, "\"%.40s\" is not the name of a key", member->string);
    char *line;
    size_t size;
    FILE *stream = open_text(&line, &size);
    fprintf(stream, "%s=", member->string);
    bool printed = print_value(stream, member);
    fclose(stream);
    bool ok = printed ? cfg_add_line(reader->cfg, line, reader->line, reader->error)
                      : REJECT(reader, "%.40s must be a number, a string or a flat array of them",
                               member->string);
    free(line);
    return ok;
}

static bool read_keys(Reader *reader, const cJSON *keys) {
    if (!cJSON_IsObject(keys))
        return REJECT(reader, "\"%s\" must be an object, as in {\"size\": 3}", keys->string);
    for (const cJSON *member = keys->child; member; member = member->next)
        if (!read_key(reader, member))
            return false;
    return true;
}

static bool is_named(const cJSON *member, const char *name) {
    return strcmp(member->string, name) == 0;
}

static bool read_layer(Reader *reader, const cJSON *layer, int index) {
    const char *type = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(layer, "type"));
    if (!type) {
        enter_member(reader);
        return REJECT(reader, "layer %d needs a type, as in {\"type\": \"maxpool\", \"keys\": {}}",
                      index);
    }
    for (const cJSON *member = layer->child; member; member = member->next) {
        enter_member(reader);
        if (member == layer->child &&
            !cfg_add_section(reader->cfg, type, reader->line, reader->error))
            return false;
        if (!is_named(member, "type") && !is_named(member, "keys"))
            return REJECT(reader,
                          "a layer has only \"type\" and \"keys\"; move \"%.40s\" into \"keys\"",
                          member->string);
        if (is_named(member, "keys") && !read_keys(reader, member))
            return false;
    }
    return true;
}

static bool read_member(Reader *reader, const cJSON *member) {
    enter_member(reader);
    if (is_named(member, "format") || is_named(member, "version"))
        return true;
    if (is_named(member, "net")) {
        // A tool that sorts members puts the layers first.
        Cfg *cfg = reader->cfg;
        if (!cfg_add_section(cfg, "net", reader->line, reader->error) || !read_keys(reader, member))
            return false;
        CfgSection net = cfg->sections[cfg->section_count - 1];
        memmove(cfg->sections + 1, cfg->sections, sizeof net * (cfg->section_count - 1));
        cfg->sections[0] = net;
        return true;
    }
    if (!is_named(member, "layers"))
        return REJECT(reader,
                      "unknown member \"%.40s\"; a network has format, version, net and layers",
                      member->string);
    if (!cJSON_IsArray(member))
        return REJECT(reader, "\"layers\" must be an array");
    int index = 0;
    for (const cJSON *layer = member->child; layer; layer = layer->next)
        if (!read_layer(reader, layer, index++))
            return false;
    return true;
}

static bool read_document(Reader *reader, const cJSON *document) {
    const char *format = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(document, "format"));
    double version = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(document, "version"));
    if (!format || strcmp(format, FORMAT_NAME) != 0 || isnan(version))
        return REJECT(reader,
                      "this is not a network: it needs \"format\": \"" FORMAT_NAME
                      "\" and \"version\": %d, as nn export --json writes them",
                      FORMAT_VERSION);
    if (version != FORMAT_VERSION)
        return REJECT(reader, "the network has version %g, and this nn reads version %d; update nn",
                      version, FORMAT_VERSION);
    for (const cJSON *member = document->child; member; member = member->next)
        if (!read_member(reader, member))
            return false;
    return true;
}

static char *read_lines(const char *path, Error *error) {
    TextFile file;
    if (!text_open(&file, path, MAX_CFG_BYTES, error))
        return NULL;
    char *text;
    size_t size;
    FILE *stream = open_text(&text, &size);
    for (const char *line; (line = text_next_line(&file));)
        fprintf(stream, file.line_number > 1 ? "\n%s" : "%s", line);
    fclose(stream);
    text_close(&file);
    return text;
}

static bool reject_syntax(Reader *reader, const char *fault) {
    int depth = 0;
    for (; reader->next < fault; reader->next++) {
        reader->line += *reader->next == '\n';
        depth += (strchr("[{", *reader->next) != NULL) - (strchr("]}", *reader->next) != NULL);
    }
    if (depth >= CJSON_NESTING_LIMIT)
        return REJECT(reader, "the nesting is over the limit of %d levels", CJSON_NESTING_LIMIT);
    return REJECT(reader, "this is not valid JSON; look for a missing or extra comma, quote or "
                          "bracket here");
}

Cfg *network_json_read(const char *path, Error *error) {
    char *text = read_lines(path, error);
    if (!text)
        return NULL;
    Reader reader = {cfg_create(path), text, 1, error};
    const char *end;
    cJSON *document = cJSON_ParseWithOpts(text, &end, true);
    bool ok = document ? read_document(&reader, document) : reject_syntax(&reader, end);
    cJSON_Delete(document);
    free(text);
    if (ok)
        return reader.cfg;
    cfg_free(reader.cfg);
    return NULL;
}

static KeyType type_of(const char *name, const Key *keys, const Key *more_keys) {
    for (; keys; keys = more_keys, more_keys = NULL)
        for (const Key *key = keys; key->name; key++)
            if (strcmp(key->name, name) == 0)
                return key->type;
    return KEY_IGNORED;
}

// Text that is not plainly a number stays text, so that it reads back as it did the first time.
static cJSON *value_of(const char *text, KeyType type) {
    type = type == KEY_LAYERS ? KEY_INTS : type;
    cJSON *numbers = cJSON_CreateArray();
    for (const char *item = text; *item;) {
        char *end;
        double number = type == KEY_INT || type == KEY_INTS ? (double)strtoll(item, &end, 10)
                                                            : strtod(item, &end);
        if (end == item || (*end && *end != ',') || !isfinite(number)) {
            cJSON_Delete(numbers);
            return cJSON_CreateString(text);
        }
        cJSON_AddItemToArray(numbers, cJSON_CreateNumber(number));
        item = end + (*end == ',');
    }
    if (type == KEY_INTS || type == KEY_FLOATS || cJSON_GetArraySize(numbers) != 1)
        return numbers;
    cJSON *number = cJSON_DetachItemFromArray(numbers, 0);
    cJSON_Delete(numbers);
    return number;
}

static cJSON *keys_of(const CfgSection *section, const Key *keys, const Key *more_keys) {
    cJSON *object = cJSON_CreateObject();
    for (int i = 0; i < section->entry_count; i++) {
        const CfgEntry *entry = &section->entries[i];
        cJSON_AddItemToObject(object, entry->key,
                              value_of(entry->value, type_of(entry->key, keys, more_keys)));
    }
    return object;
}

bool network_json_write(const Network *network, const char *path, Error *error) {
    cJSON *document = cJSON_CreateObject();
    cJSON_AddStringToObject(document, "format", FORMAT_NAME);
    cJSON_AddNumberToObject(document, "version", FORMAT_VERSION);
    cJSON_AddItemToObject(document, "net", keys_of(&network->cfg->sections[0], net_keys, NULL));
    cJSON *layers = cJSON_AddArrayToObject(document, "layers");
    for (int i = 0; i < network->layer_count; i++) {
        const Layer *layer = &network->layers[i];
        cJSON *object = cJSON_CreateObject();
        cJSON_AddStringToObject(object, "type", layer->kind->name);
        cJSON_AddItemToObject(object, "keys",
                              keys_of(layer->section, layer->kind->keys, common_keys));
        cJSON_AddItemToArray(layers, object);
    }
    char *text = cJSON_Print(document);
    cJSON_Delete(document);
    if (!text)
        return FAIL_AS(error, ERROR_MEMORY, "%s: out of memory", path);
    size_t length = strlen(text);
    text[length] = '\n';
    bool ok = file_write(path, text, length + 1, error);
    cJSON_free(text);
    return ok;
}
