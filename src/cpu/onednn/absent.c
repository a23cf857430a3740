// A build without oneDNN.
#include "cpu/kernel.h"

bool plan_onednn(Kernel *kernel) {
    (void)kernel;
    return false;
}
