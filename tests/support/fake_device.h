// A stand-in for a GPU, on any machine. It has memory of its own that starts as NaNs, padded
// channels, half precision and captured runs. It puts work off, then does it with the plain C ops
// in a seeded order that only streams and events constrain, so a missing wait changes the result.
#pragma once

#include "runtime/device.h"

typedef struct {
    Device device; // a test may change its target, and lower its memory_bytes

    int uploads, downloads, launches;
    int host_waits;  // calls that blocked the caller
    int allocations; // asked for so far, of either kind
    // The allocation with this number, counting from 1, fails. With 0, none does.
    int failing_allocation;
} FakeDevice;

// It lasts until the test ends.
FakeDevice *fake_device(uint64_t seed);

// Fails the test unless all memory and every event have been released.
void check_all_released(const FakeDevice *fake);
