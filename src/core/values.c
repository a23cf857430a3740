#include "core/values.h"

const char *value_type_name(ValueType type) {
    static const char *const names[] = {"fp32", "fp16", "bf16", "int8"};
    return names[type];
}
