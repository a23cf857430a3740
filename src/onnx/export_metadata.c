#include "onnx/export_metadata.h"

#include "base/text.h"

static char *names_literal(const Names *names) {
    char *text;
    size_t length;
    FILE *stream = must_open_memory(&text, &length);
    fputc('{', stream);
    for (int i = 0; i < names->count; i++) {
        fprintf(stream, "%s%d: '", i ? ", " : "", i);
        for (const char *rest = names->items[i]; *rest;) {
            const char *start = rest;
            unsigned code = take_character(&rest);
            if (code < ' ' || code == 0x7f)
                fprintf(stream, "\\x%02x", code);
            else if (code < 0x80)
                fprintf(stream, "%s%c", code == '\'' || code == '\\' ? "\\" : "", (char)code);
            else
                fwrite(start, 1, (size_t)(rest - start), stream);
        }
        fputc('\'', stream);
    }
    fputc('}', stream);
    must_close_memory(stream);
    return text;
}

static void print_keys(FILE *stream, const char *prefix, const CfgSection *section,
                       const char *const *keys) {
    for (; *keys; keys++)
        if (cfg_find(section, *keys))
            fprintf(stream, "%s.%s=%s\n", prefix, *keys, cfg_find(section, *keys)->value);
}

static char *cfg_keys(const Network *network) {
    static const char *const fitting[] = {"letter_box",    "letter_box_style", "pad_value",
                                          "interpolation", "crop_fraction",    NULL};
    static const char *const choosing[] = {"nms_kind",     "beta_nms",   "end_to_end",
                                           "max_objects",  "nms_thresh", "min_confidence",
                                           "agnostic_nms", NULL};
    char *text;
    size_t length;
    FILE *stream = must_open_memory(&text, &length);
    print_keys(stream, "net", &network->cfg->sections[0], fitting);
    const Layer *last = network_last_head(network);
    if (last) {
        print_keys(stream, "head", last->section, choosing);
        fprintf(stream, "head.best_class=%d\n", last->head->best_class);
    }
    must_close_memory(stream);
    return text;
}

static int largest_stride(const Graph *graph) {
    int stride = 1;
    for (int i = 0; i < graph->output_count && graph->outputs[i].head; i++)
        stride = max_int(stride, graph->network->input.width /
                                     tensor_shape(graph, graph->outputs[i].tensor).width);
    return stride;
}

void onnx_add_metadata(OnnxBuilder *onnx, const Names *names, OnnxLayout layout) {
    const Network *network = onnx->graph->network;
    const Head *head = onnx->graph->outputs->head;
    Shape input = network->input;
    if (names->count)
        onnx_set_metadata(onnx, "names", names_literal(names));
    onnx_set_metadata(onnx, "imgsz", must_format("[%d, %d]", input.height, input.width));
    if (head && head->keypoint_count)
        onnx_set_metadata(onnx, "kpt_shape",
                          must_format("[%d, %d]", head->keypoint_count, head->keypoint_values));
    if (layout == LAYOUT_NN) {
        onnx_set_metadata(onnx, CFG_KEYS_METADATA, cfg_keys(network));
        return;
    }
    const char *task = !head                  ? "classify"
                       : head->mask_count     ? "segment"
                       : head->keypoint_count ? "pose"
                                              : "detect";
    onnx_set_metadata(onnx, "task", must_strdup(task));
    onnx_set_metadata(onnx, "stride", must_format("%d", largest_stride(onnx->graph)));
    onnx_set_metadata(onnx, "batch", must_format("%d", max_int(onnx->batch, 1)));
    onnx_set_metadata(onnx, "channels", must_format("%d", input.channels));
}
