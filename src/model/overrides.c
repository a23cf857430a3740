#include "model/overrides.h"

#include <string.h>

#include "base/alloc.h"
#include "ops/layers.h"

static bool selects(const char *selector, const CfgSection *section, int layer_index) {
    if (layer_index < 0)
        return is_net_section(selector);
    char *end;
    long index = strtol(selector, &end, 10);
    if (end != selector && *end == '\0')
        return index == layer_index;
    const LayerKind *kind = layer_kind_named(selector);
    if (kind)
        return kind == layer_kind_named(section->name);
    const CfgEntry *name = cfg_find(section, "name");
    return name && !is_net_section(selector) && strcmp(name->value, selector) == 0;
}

static bool set_in_sections(Cfg *cfg, const char *selector, const char *key, const char *value) {
    bool found = false;
    for (int i = 0; i < cfg->section_count; i++) {
        if (selects(selector, &cfg->sections[i], i - 1)) {
            cfg_set(&cfg->sections[i], key, value);
            found = true;
        }
    }
    return found;
}

bool cfg_apply_override(Cfg *cfg, const char *override, Error *error) {
    char *text = must_strdup(override), *value = text;
    const char *selector = strsep(&value, "=");
    char *key = strrchr(text, '.'); // a name may have dots too
    if (key)
        *key++ = '\0';
    bool ok = true;
    if (!value || !*value || !key || !*key)
        ok = FAIL_AS(error, ERROR_USAGE,
                     "--set %s: write SECTION.KEY=VALUE, as in --set net.width=608", override);
    else if (!set_in_sections(cfg, selector, key, value))
        ok = FAIL_AS(error, ERROR_USAGE,
                     "--set %s: %s has no section \"%s\"; use net, a layer index from 0 to %d, or "
                     "a type or a name that the cfg has",
                     override, cfg->path, selector, cfg->section_count - 2);
    free(text);
    return ok;
}
