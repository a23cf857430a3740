#include "fuzz/input.h"
#include "model/network.h"
#include "onnx/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Error error;
    Names names;
    network_free(onnx_import(file_holding(data, size), (TextList){0}, &names, &error));
    names_free(&names);
    return 0;
}
