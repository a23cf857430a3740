// Opening devices by name.
#pragma once

#include "cpu/device.h"
#include "cuda/devices.h"

enum { MAX_DEVICES = 64 };

// `name` is auto, cpu, cpu:plain, gpu or gpu:N. With auto, a GPU that is missing or unusable means
// the CPU, and a note that says why.
Device *device_open(const char *name, Error *error);

// `list` is what --device takes. "gpu:0,1" is short for "gpu:0,gpu:1".
bool open_devices(const char *list, Device *devices[MAX_DEVICES], int *count, Error *error);
int listed_device_count(const char *list);
Device *open_listed_device(const char *list, int index, Error *error);
