#include "output/image_ids.h"

#include <search.h>
#include <string.h>

#include "base/alloc.h"

enum { MOST_WARNINGS = 5 };

// Both as they stand in the JSON. The file is the last one that had the id.
typedef struct {
    char *id, *file;
} Owner;

static int by_id(const void *a, const void *b) {
    return strcmp(((const Owner *)a)->id, ((const Owner *)b)->id);
}

static void owner_free(void *argument) {
    Owner *owner = argument;
    free(owner->id);
    free(owner->file);
    free(owner);
}

// A quote within a name is escaped, so no name can hold a key.
static char *value_of(const char *line, const char *key) {
    const char *start = strstr(line, key);
    start = start ? start + strlen(key) : "";
    const char *end = start;
    for (bool is_quoted = false; *end && (is_quoted || *end != ','); end++) {
        is_quoted ^= *end == '"';
        end += *end == '\\' && end[1];
    }
    return must_format("%.*s", (int)(end - start), start);
}

void image_ids_add(ImageIds *ids, const char *line) {
    Owner *owner = NEW(Owner);
    *owner = (Owner){value_of(line, ",\"image_id\":"), value_of(line, "{\"file\":")};
    Owner **found = tsearch(owner, &ids->owners, by_id);
    if (!found)
        fatal("out of memory");
    Owner *earlier = *found;
    if (earlier == owner)
        return;
    if (strcmp(earlier->file, owner->file) != 0 && ++ids->clashes <= MOST_WARNINGS)
        warning("%s and %s both get the image_id %s, so a scorer will mix their objects; rename "
                "one, or go by the \"file\" field%s",
                earlier->file, owner->file, owner->id,
                ids->clashes == MOST_WARNINGS ? ". Further clashes are not listed" : "");
    *found = owner;
    owner_free(earlier);
}

void image_ids_free(ImageIds *ids) {
    tdestroy(ids->owners, owner_free);
}
