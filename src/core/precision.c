#include "core/precision.h"

#include <stddef.h>

const char *const precision_names[] = {"auto", "fp32", "tf32", "fp16", "bf16", "int8", NULL};
