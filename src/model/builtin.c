#include "model/builtin.h"

#include "base/alloc.h"
#include "base/text.h"
#include "model/network.h"

// The file's bytes and a NUL, and how many bytes it has.
#define EMBED(name, path)                                                                          \
    extern const char(name)[];                                                                     \
    extern const uint32_t name##_size;                                                             \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ": .incbin \"" path "\"\n"                  \
            "1: .byte 0\n.balign 4\n" #name "_size: .4byte 1b - " #name "\n.popsection")

EMBED(embedded_cfg, "cfg/voc.cfg");
EMBED(embedded_names, "cfg/voc.names");
EMBED(embedded_weights, "data/voc.fp16");

// scripts/pack_weights.py writes this, whose last byte is the format's version, and then the values
// of a .weights file in half precision.
static const char packed_header[8] = "nn-fp16\x01";

static TextFile embedded_text(const char *bytes) {
    char *copy = must_strdup(bytes);
    return (TextFile){.bytes = copy, .next = copy};
}

// The file has [rows][channels][taps].
static const uint16_t *unpack_parameter(const Parameter *parameter, const uint16_t *halves) {
    for (int row = 0; row < parameter->rows; row++) {
        float *values = parameter->values + (size_t)row * parameter->taps * parameter->channels;
        for (int channel = 0; channel < parameter->channels; channel++)
            for (int tap = 0; tap < parameter->taps; tap++)
                values[tap * parameter->channels + channel] = fp16_to_float(*halves++);
    }
    return halves;
}

static bool unpack_weights(Network *network, Error *error) {
    if (memcmp(embedded_weights, packed_header, sizeof packed_header) != 0)
        return FAIL(error, "data/voc.fp16 had another format when nn was built; pack it again");
    if (embedded_weights_size !=
        sizeof packed_header + network_parameter_size(network) * sizeof(uint16_t))
        return FAIL(error, "the built-in weights do not fit these layers; --set cannot change "
                           "their filters, sizes or classes");
    if (!network_allocate_parameters(network, error))
        return false;
    const uint16_t *halves = (const uint16_t *)(embedded_weights + sizeof packed_header);
    for (int i = 0; i < network->layer_count; i++)
        for (int j = 0; j < network->layers[i].parameter_count; j++)
            halves = unpack_parameter(&network->layers[i].parameters[j], halves);
    return true;
}

Network *builtin_network(TextList overrides, Error *error) {
    TextFile text = embedded_text(embedded_cfg);
    Cfg *cfg = cfg_parse(&text, "the built-in model", error);
    Network *network = cfg ? network_create(cfg, overrides.items, overrides.count, error) : NULL;
    if (!network || unpack_weights(network, error))
        return network;
    network_free(network);
    return NULL;
}

Names builtin_names(void) {
    Names names = {0};
    TextFile text = embedded_text(embedded_names);
    for (char *line; (line = text_next_line(&text));)
        APPEND(names.items, names.count, must_strdup(line));
    text_close(&text);
    return names;
}
