// A network as JSON: the sections and keys of its cfg, with numbers as numbers.
//
//     {"format": "nn-network", "version": 1, "net": {"width": 416, ...},
//      "layers": [{"type": "route", "keys": {"layers": [-1, 8]}}, ...]}
#pragma once

#include "ops/network.h"

// Sections and keys have the lines of the document, for messages.
Cfg *network_json_read(const char *path, Error *error);
bool network_json_write(const Network *network, const char *path, Error *error);
