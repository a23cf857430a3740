#include "load/devices.h"
#include "base/json.h"
#include "cli/command.h"

static void print_device(FILE *stream, const Device *device) {
    fprintf(stream, "%-7s %s", device->name, device->description);
    if (device->memory_bytes)
        fprintf(stream, ", %.0f MiB", mebibytes(device->memory_bytes));
    fputc('\n', stream);
}

static cJSON *device_json(const Device *device) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "name", device->name);
    cJSON_AddStringToObject(object, "description", device->description);
    if (device->memory_bytes)
        cJSON_AddNumberToObject(object, "memory_mib", (double)(device->memory_bytes >> 20));
    cJSON_AddBoolToObject(object, "fp16", device->target.has_fp16);
    cJSON_AddBoolToObject(object, "bf16", device->target.has_bf16);
    return object;
}

// A machine without a usable GPU is no failure: the reason is part of the answer.
static bool run_devices(const Arguments *arguments, Error *error) {
    FILE *stream = arguments->stream;
    int gpus = 0;
    if (!gpu_count(&gpus, error))
        note("no GPU: %s", error->message);
    cJSON *document = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(document, "devices");
    for (int i = -1; i < gpus; i++) {
        const Device *device = i < 0 ? cpu_device() : gpu_device(i, error);
        if (!device)
            warning("gpu:%d cannot be used: %s", i, error->message);
        else if (arguments->format == FORMAT_JSON)
            cJSON_AddItemToArray(list, device_json(device));
        else
            print_device(stream, device);
    }
    if (arguments->format == FORMAT_JSON)
        json_print_document(stream, document);
    else
        cJSON_Delete(document);
    return true;
}

const Command devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List the CPU and the GPUs that nn can use",
    .examples = "  nn devices\n"
                "  nn devices --format json\n",
    .shared = TAKES_OUT,
    .formats = FORMAT_BIT(FORMAT_JSON),
    .run = run_devices,
};
