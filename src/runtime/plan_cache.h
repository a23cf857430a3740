// What tuning found, kept between runs in $NN_CACHE, $XDG_CACHE_HOME/nn or ~/.cache/nn. Each entry
// is a file that is replaced whole and checked when read, so a damaged cache, a read-only one or
// two processes sharing one can cost time but nothing else.
#pragma once

// A key is one line that names all that the value depends on: the card, the libraries, the problem.
// The value, to be freed, or NULL.
char *plan_cache_read(const char *key);
void plan_cache_write(const char *key, const char *value);
