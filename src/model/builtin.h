// The model inside the executable: cfg/voc.cfg, cfg/voc.names and data/voc.fp16.
#pragma once

#include "core/lists.h"
#include "core/names.h"
#include "ops/network.h"

// With its weights. `overrides` are as --set takes them.
Network *builtin_network(TextList overrides, Error *error);
Names builtin_names(void);
