#include "fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Error error;
    compile_cfg(cfg_read(file_holding(data, size), &error));
    return 0;
}
