#include "data/labels.h"

#include <stdlib.h>

#include "fuzz/input.h"

enum { CLASSES = 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Faults faults = {0};
    Truths truths = labels_read(file_holding(data, size), CLASSES, &faults);
    for (const Truth *truth = truths.items; truths.count-- > 0; truth++) {
        Box box = truth->box;
        if (truth->class_id < 0 || truth->class_id >= CLASSES || !(box.width > 0) ||
            !(box.height > 0) || !isfinite(box.x + box.y + box.width + box.height))
            fatal("a label that training cannot use was let through");
    }
    free(truths.items);
    faults_free(&faults);
    return 0;
}
