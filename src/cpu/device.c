// The fast CPU back end.
#include <dnnl.h>
#include <pthread.h>
#include <stdio.h>

#include "runtime/device.h"

static Backend backend;
static Device cpu = {.backend = &backend, .target = CPU_TARGET, .name = "cpu"};

static void open_cpu(void) {
    backend = plain_backend;
    snprintf(cpu.description, sizeof cpu.description, "the CPU, with oneDNN %d.%d",
             dnnl_version()->major, dnnl_version()->minor);
}

Device *cpu_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_cpu);
    return &cpu;
}
