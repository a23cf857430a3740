#include "model/weights.h"

#include "fuzz/input.h"
#include "model/network.h"

// Each kind of layer that has weights, small enough for the fuzzer to hit the sizes that fit.
static const char cfg[] = "[net]\nwidth=2\nheight=2\nchannels=2\n"
                          "[conv]\nsize=2\nbatch_normalize=1\n"
                          "[conv]\nbatch_normalize=1\ndontloadscales=1\n"
                          "[shortcut]\nfrom=0\nweights_type=per_channel\n"
                          "[batchnorm]\n"
                          "[connected]\noutput=6\nbatch_normalize=1\n"
                          "[yolo]\nclasses=1\nanchors=1,1\n"
                          "[implicit]\nfilters=2\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Network *network;
    Error error;
    if (!network)
        network = network_load(file_holding(cfg, sizeof cfg - 1), NULL, 0, &error);
    if (!network)
        fatal(error.message);
    const char *path = file_holding(data, size);
    int layers;
    bool is_whole = weights_load(network, path, &error);
    bool is_backbone = weights_load_backbone(network, path, &layers, &error);
    if (is_whole != (is_backbone && layers == network->layer_count))
        fatal("the two readers disagree");
    return 0;
}
