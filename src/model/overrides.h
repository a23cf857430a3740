// --set SECTION.KEY=VALUE, where SECTION is `net`, a layer index, or a type for all of its kind.
#pragma once

#include "cfg/cfg.h"

bool cfg_apply_override(Cfg *cfg, const char *override, Error *error);
