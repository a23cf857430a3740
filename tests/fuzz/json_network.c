#include "fuzz/input.h"
#include "model/network_json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Error error;
    compile_cfg(network_json_read(file_holding(data, size), &error));
    return 0;
}
