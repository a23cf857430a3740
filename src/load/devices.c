#include "load/devices.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

static Device *open_best(void) {
    Error reason;
    Device *gpu = gpu_device(0, &reason);
    if (!gpu)
        note("running on the CPU: %s", reason.message);
    return gpu ? gpu : cpu_device();
}

static bool parse_gpu_index(const char *name, int *index) {
    if (strncmp(name, "gpu:", 4) != 0)
        return strcmp(name, "gpu") == 0;
    size_t digits = strspn(name + 4, "0123456789");
    *index = (int)strtol(name + 4, NULL, 10);
    return digits > 0 && digits < 6 && name[4 + digits] == '\0';
}

Device *device_open(const char *name, Error *error) {
    if (strcmp(name, "auto") == 0)
        return open_best();
    if (strcmp(name, "cpu") == 0)
        return cpu_device();
    if (strcmp(name, "cpu:plain") == 0)
        return plain_device();
    int index = 0;
    if (!parse_gpu_index(name, &index)) {
        error_set(error, ERROR_USAGE, "--device %s: write auto, cpu, cpu:plain, gpu or gpu:N",
                  name);
        return NULL;
    }
    Device *gpu = gpu_device(index, error);
    if (!gpu)
        error_prepend(error, "--device %s: ", name);
    return gpu;
}

int listed_device_count(const char *list) {
    int count = 1;
    for (; *list; list++)
        count += *list == ',';
    return count;
}

Device *open_listed_device(const char *list, int index, Error *error) {
    for (int i = 0; i < index; i++)
        list = strchr(list, ',') + 1;
    char *name = must_format("%s%.*s", index && isdigit((unsigned char)*list) ? "gpu:" : "",
                             (int)strcspn(list, ","), list);
    Device *device = device_open(name, error);
    free(name);
    return device;
}

bool open_devices(const char *list, Device *devices[MAX_DEVICES], int *count, Error *error) {
    *count = listed_device_count(list);
    if (*count > MAX_DEVICES)
        return FAIL_AS(error, ERROR_USAGE, "--device takes at most %d devices", MAX_DEVICES);
    bool ok = true;
    for (int i = 0; ok && i < *count; i++) {
        devices[i] = open_listed_device(list, i, error);
        ok = devices[i] != NULL;
    }
    return ok;
}
