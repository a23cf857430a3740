// The model inside the executable: cfg/voc.cfg, cfg/voc.names and data/voc.fp16.
#pragma once

#include "cli/options.h"
#include "formats/names.h"
#include "graph/network.h"

// With its weights. `overrides` are as --set takes them.
Network *builtin_network(TextList overrides, Error *error);
Names builtin_names(void);
