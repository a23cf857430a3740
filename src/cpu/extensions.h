// Instructions for products in bf16 and int8, which only some processors have.
#pragma once

#include <stdbool.h>

// The first two are for vectors of one width.
typedef struct {
    bool has_vnni, has_bf16, has_amx;
} Extensions;

// Those of this processor that this build can use.
Extensions extensions_of_avx2(void);
Extensions extensions_of_avx512(void);
