#include "onnx/import.h"

#include "model/network.h"
#include "onnx/export_metadata.h"
#include "onnx/import/file.h"
#include "onnx/import/head.h"
#include "onnx/import/lower.h"
#include "onnx/import/metadata.h"
#include "onnx/import/translate.h"

enum { CLASSIFIER_SIDE = 224 };

// A graph that first multiplies by less than this expects bytes, not numbers from 0 to 1.
#define BYTE_SCALE_LIMIT 0.05F

typedef enum { TASK_OTHER, TASK_CLASSIFY, TASK_DETECT } Task;

typedef struct {
    Plan plan;
    Translation graph;
    Task task;
    bool is_yolox;
} Conversion;

static Task task_of(const Import *import, const Translation *graph) {
    const Value *output = graph->outputs[0];
    const Dims *dims = &output->dims;
    if (output->kind == KIND_SELECTED || (dims->rank != 2 && dims->rank != 4) ||
        dims->size[0] != import->batch)
        return TASK_DETECT;
    if (output->count == dims->size[0] * dims->size[1])
        return TASK_CLASSIFY;
    bool has_boxes = dims->size[2] == 1 && dims->size[3] == 4;
    return graph->output_count > 1 || has_boxes ? TASK_DETECT : TASK_OTHER;
}

static bool gives_probabilities(const Draft *layer) {
    return layer->section &&
           (strcmp(layer->section, "softmax") == 0 || layer->activation == ACTIVATION_LOGISTIC);
}

static bool lower_output(Conversion *conversion) {
    Plan *plan = &conversion->plan;
    Feature *output = lower_feature(plan, conversion->graph.outputs[0], false);
    if (!output)
        return false;
    plan->output = output;
    if (conversion->task == TASK_CLASSIFY && output->count > 1 &&
        !gives_probabilities(output->channels[0].layer))
        plan->output =
            feature_of_layer(plan, plan_add(plan, "softmax", feature_shape(output), output));
    return true;
}

static void print_list(FILE *stream, const char *key, const float *numbers, int count) {
    bool are_equal = true;
    for (int i = 1; i < count; i++)
        are_equal &= numbers[i] == numbers[0];
    fprintf(stream, "%s=", key);
    for (int i = 0; i < (are_equal ? 1 : count); i++)
        fprintf(stream, "%s%.7g", i ? "," : "", numbers[i]);
    fputc('\n', stream);
}

// What the graph does to the colours before its first layer goes into [net]. False if it is
// nothing.
static bool print_normalization(FILE *stream, const Draft *input) {
    float means[3], deviations[3];
    bool shifts = false, scales = false;
    for (int i = 0; input->scale && i < input->shape.channels; i++) {
        means[i] = (0 - input->shift[i]) / input->scale[i];
        deviations[i] = 1 / input->scale[i];
        shifts |= input->shift[i] != 0;
        scales |= input->scale[i] != 1;
    }
    if (shifts)
        print_list(stream, "mean", means, input->shape.channels);
    if (scales)
        print_list(stream, "std", deviations, input->shape.channels);
    return shifts || scales;
}

static void print_preprocessing(FILE *stream, const Conversion *conversion) {
    const Draft *input = conversion->plan.input;
    bool is_yolox = conversion->is_yolox;
    bool is_own_export = onnx_file_metadata(conversion->plan.import, CFG_KEYS_METADATA);
    if (conversion->task == TASK_DETECT && !is_own_export)
        fprintf(stream, "letter_box=1\nletter_box_style=%s\npad_value=114\ninterpolation=opencv\n",
                is_yolox ? "yolox" : "ultralytics");
    if (conversion->task == TASK_CLASSIFY && !is_own_export)
        fputs("interpolation=pillow\n", stream);
    if (is_yolox)
        fputs("channel_order=bgr\n", stream);
    bool takes_bytes =
        conversion->graph.takes_bytes || is_yolox ||
        (conversion->task != TASK_OTHER && input->scale && input->scale[0] < BYTE_SCALE_LIMIT);
    if (takes_bytes)
        fputs("input_range=255\n", stream);
    // Ultralytics' classifiers, and nn's, state their size and take plain colours. Others follow
    // ImageNet's custom.
    if (!print_normalization(stream, input) && !takes_bytes && conversion->task == TASK_CLASSIFY &&
        input->shape.channels == 3 && !onnx_file_metadata(conversion->plan.import, "imgsz"))
        fputs("mean=.485,.456,.406\nstd=.229,.224,.225\n", stream);
}

// nn's own exports state what the graph leaves out: how pictures are fitted, and boxes chosen.
static void restore_keys(Import *import, Cfg *cfg) {
    const char *stored = onnx_file_metadata(import, CFG_KEYS_METADATA);
    char *rest = import_format(import, "%.1000s", stored ? stored : "");
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *place = strsep(&value, "."), *key = strsep(&value, "=");
        for (int i = 0; value && *value && *key && i < cfg->section_count; i++) {
            const char *name = cfg->sections[i].name;
            bool is_head = strcmp(name, "yolo") == 0 || strcmp(name, "detect") == 0;
            if (strcmp(place, is_head ? "head" : name) == 0)
                cfg_set(&cfg->sections[i], key, value);
        }
    }
}

static Network *create_network(Conversion *conversion, TextList overrides) {
    Shape input = conversion->plan.input->shape;
    if (conversion->task == TASK_CLASSIFY && conversion->graph.size_is_guessed)
        input.width = input.height = CLASSIFIER_SIDE;
    char *keys;
    size_t length;
    FILE *stream = must_open_memory(&keys, &length);
    fprintf(stream, "width=%d\nheight=%d\nchannels=%d\n", input.width, input.height,
            input.channels);
    print_preprocessing(stream, conversion);
    must_close_memory(stream);
    Import *import = conversion->plan.import;
    Cfg *cfg = plan_cfg(&conversion->plan, keys);
    free(keys);
    if (!cfg)
        return NULL;
    restore_keys(import, cfg);
    Network *network = network_create(cfg, overrides.items, overrides.count, import->error);
    import->failed |= !network;
    return network;
}

static Network *convert(Import *import, Conversion *conversion, TextList overrides) {
    Translation *graph = &conversion->graph;
    Plan *plan = &conversion->plan;
    Shape input;
    if (!onnx_file_read(import) || !translate_graph(import, graph) ||
        !picture_shape(import, graph->input, &input))
        return NULL;
    plan_start(plan, import, input);
    conversion->task = task_of(import, graph);
    if (conversion->task == TASK_DETECT
            ? !lower_detector(plan, graph->outputs, graph->output_count, &conversion->is_yolox)
            : !lower_output(conversion))
        return NULL;
    plan_finish(plan);
    Network *network = import->failed ? NULL : create_network(conversion, overrides);
    if (network)
        plan_write_weights(plan, network);
    return network;
}

Network *onnx_import(const char *path, TextList overrides, Names *names, Error *error) {
    Import import = {.path = path, .error = error};
    Conversion conversion = {0};
    Network *network = convert(&import, &conversion, overrides);
    *names = (Names){0};
    if (import.failed) {
        network_free(network);
        network = NULL;
    } else if (conversion.task != TASK_OTHER) {
        *names = onnx_class_names(&import, network_output_classes(network),
                                  conversion.task == TASK_DETECT);
    }
    plan_free(&conversion.plan);
    import_free(&import);
    return network;
}
