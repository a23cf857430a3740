// A build without oneDNN has only plain C for the CPU.
#include "runtime/device.h"

Device *cpu_device(void) {
    return plain_device();
}
