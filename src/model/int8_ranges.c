#include "model/int8_ranges.h"

#include <stdlib.h>

void network_set_int8_range(Network *network, int layer, Interval range) {
    CfgSection *section = &network->cfg->sections[layer + 1];
    char text[64], *comma;
    snprintf(text, sizeof text, "%.4g,%.4g", range.low, range.high);
    // Read back, so that a saved cfg gives the same results.
    range.low = (float)strtod(text, &comma);
    range.high = (float)strtod(comma + 1, NULL);
    network->origins[layer].int8_range = range;
    if (interval_is_set(range))
        cfg_set(section, "int8_range", text);
    else
        cfg_remove(section, "int8_range");
}

void network_clear_int8_ranges(Network *network) {
    for (int i = 0; i < network->layer_count; i++)
        network_set_int8_range(network, i, (Interval){0});
}

bool network_has_int8_ranges(const Network *network) {
    for (int i = 0; i < network->layer_count; i++)
        if (interval_is_set(network->origins[i].int8_range))
            return true;
    return false;
}
