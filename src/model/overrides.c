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
    return kind && kind == layer_kind_named(section->name);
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
    char *text = must_strdup(override), *rest = text;
    const char *selector = strsep(&rest, "."), *key = strsep(&rest, "="), *value = rest;
    bool ok = true;
    if (!value || !*value || !*key || strchr(selector, '='))
        ok = FAIL_AS(error, ERROR_USAGE,
                     "--set %s: write SECTION.KEY=VALUE, as in --set net.width=608", override);
    else if (!set_in_sections(cfg, selector, key, value))
        ok = FAIL_AS(error, ERROR_USAGE,
                     "--set %s: %s has no section \"%s\"; use net, a layer index from 0 to %d, or "
                     "a type that the cfg has",
                     override, cfg->path, selector, cfg->section_count - 2);
    free(text);
    return ok;
}
