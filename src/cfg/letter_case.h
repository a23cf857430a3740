// Keys and sections that were typed with capitals, as in Batch=64 and [Net].
#pragma once

#include "cfg/cfg.h"

// Gives each its usual spelling, with one warning for the file. A key stays as it is if its section
// also has the usual spelling, which is the one that Darknet reads.
void cfg_normalize_case(Cfg *cfg);
