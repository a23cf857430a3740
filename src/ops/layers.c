#include "ops/layers.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

const LayerKind *const layer_kinds[] = {
    &activation_layer,
    &attention_layer,
    &avgpool_layer,
    &batchnorm_layer,
    &connected_layer,
    &convolutional_layer,
    &cost_layer,
    &crop_layer,
    &deconvolutional_layer,
    &detect_layer,
    &dropout_layer,
    &empty_layer,
    &gaussian_yolo_layer,
    &implicit_layer,
    &local_avgpool_layer,
    &local_response_norm_layer,
    &maxpool_layer,
    &normalization_layer,
    &region_layer,
    &reorg_layer,
    &reorg3d_layer,
    &route_layer,
    &sam_layer,
    &scale_channels_layer,
    &shortcut_layer,
    &softmax_layer,
    &upsample_layer,
    &yolo_layer,
    NULL,
};

const Key no_keys[] = {{0}};

static const struct {
    const char *name, *what;
} refused_sections[] = {
    {"rnn", "recurrent layers"},           {"gru", "recurrent layers"},
    {"lstm", "recurrent layers"},          {"crnn", "recurrent layers"},
    {"conv_lstm", "recurrent layers"},     {"history", "recurrent layers"},
    {"local", "locally connected layers"}, {"detection", "YOLOv1's detection layer"},
    {"contrastive", "contrastive losses"},
};

bool is_net_section(const char *name) {
    return strcmp(name, "net") == 0 || strcmp(name, "network") == 0;
}

const LayerKind *layer_kind_named(const char *name) {
    for (const LayerKind *const *kind = layer_kinds; *kind; kind++)
        if (strcmp(name, (*kind)->name) == 0 ||
            ((*kind)->alias && strcmp(name, (*kind)->alias) == 0))
            return *kind;
    return NULL;
}

static bool explain_unknown(const CfgSection *section, Error *error) {
    if (is_net_section(section->name))
        return CFG_FAIL(error, section, NULL, "a cfg has one [net], at its start; remove this one");
    for (int i = 0; i < COUNT_OF(refused_sections); i++)
        if (strcmp(section->name, refused_sections[i].name) == 0)
            return CFG_FAIL(error, section, NULL, "[%s] is not supported: nn does not run %s",
                            section->name, refused_sections[i].what);
    const char *names[COUNT_OF(layer_kinds)] = {0};
    for (int i = 0; layer_kinds[i]; i++)
        names[i] = layer_kinds[i]->name;
    const char *nearest = nearest_word(section->name, names);
    if (nearest)
        return CFG_FAIL(error, section, NULL, "unknown section [%.40s]; did you mean [%s]?",
                        section->name, nearest);
    (void)CFG_FAIL(error, section, NULL, "unknown section [%.40s]; nn has", section->name);
    for (int i = 0; names[i]; i++)
        error_append(error, "%s %s", i ? "," : "", names[i]);
    return false;
}

const LayerKind *layer_kind_of(const CfgSection *section, Error *error) {
    const LayerKind *kind = layer_kind_named(section->name);
    if (!kind)
        explain_unknown(section, error);
    return kind;
}
