#include "cli/darknet/commands.h"

#include <string.h>

#include "load/devices.h"

static bool stands_for_cpu(const char *gpus) {
    int count;
    Error reason;
    return (strcmp(gpus, "0") == 0 || strncmp(gpus, "0,", 2) == 0) && !gpu_count(&count, &reason);
}

Arguments with_flagged_device(const Arguments *arguments, DeviceName *name) {
    const Flags *flags = arguments->own;
    const char *gpus = flags->gpus ? flags->gpus : flags->i;
    Arguments result = *arguments;
    if (flags->nogpu || (gpus && *gpus == '-')) {
        result.device = "cpu";
    } else if (gpus && !stands_for_cpu(gpus)) {
        snprintf(name->text, sizeof name->text, "gpu:%s", gpus);
        result.device = name->text;
    }
    return result;
}

bool run_on_model(const Arguments *arguments, ModelWork work, Error *error) {
    const char *const *operands = arguments->operands.items;
    DataFile *data = data_file_read(operands[0], error);
    if (!data)
        return false;
    DeviceName device;
    Arguments placed = with_flagged_device(arguments, &device);
    ModelRequest request = {
        .source = {operands[1], operands[2]}, .names = data_file_names(data), .needs_names = true};
    Model model;
    bool ok = model_load(&model, &placed, request, error);
    if (ok) {
        ok = work(&placed, data, &model, error);
        model_free(&model);
    }
    data_file_free(data);
    return ok;
}

InputSource input_source_of(const Arguments *arguments) {
    return arguments->operands.count > 3 ? (InputSource){arguments->operands.items[3], ""}
                                         : (InputSource){STANDARD_INPUT, "Enter Image Path: "};
}

void print_heads(const Network *network) {
    static const int darknet_types[] = {[HEAD_REGION] = 27, [HEAD_YOLO] = 28, [HEAD_GAUSSIAN] = 29};
    for (int i = 0; i < network->layer_count; i++)
        if (network->layers[i].head && !head_is_split(network->layers[i].head))
            printf(" Detection layer: %d - type = %d \n", i,
                   darknet_types[network->layers[i].head->kind]);
}

void print_timing(FILE *stream, const char *path, double seconds) {
    fprintf(stream, "%s: Predicted in %f milli-seconds.\n", path, 1000 * seconds);
}

bool check_failures(long failures, Error *error) {
    return failures == 0 || FAIL(error, "%ld input%s failed", failures, failures > 1 ? "s" : "");
}
