// The innermost loop of a matrix product in bf16 or int8.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/precision.h"

// How operands fill words of 32 bits. Integers are unsigned in the input and signed in the weights.
typedef enum {
    PACKING_BF16,
    PACKING_BYTES,
    PACKING_SHORTS, // int8 values, widened for a processor that has no exact product of bytes
} Packing;

// A panel's sums are [PANEL_ROWS][PANEL_COLUMNS] words: floats for bf16, and integers for int8.
enum { PANEL_ROWS = 32, PANEL_COLUMNS = 64 };

typedef struct {
    int rows, vectors; // a vector has a column in each lane
    // Row i is `run_count` runs of `run` words. Run r starts at in + i * pitch + run_offsets[r].
    const uint32_t *in;
    size_t pitch;
    const size_t *run_offsets;
    int run_count, run;
    const uint32_t *weights; // [vectors][run_count][run][lanes]
    uint32_t *sums;
} Panel;

typedef struct {
    const char *name;
    Packing packing;
    // The most of a panel. `multiply` may read and write that many rows whatever the panel says.
    int rows, vectors;
    int run_multiple;
    void (*multiply)(const Panel *panel);
    // A thread calls these around its panels. They may be NULL.
    void (*begin)(void);
    void (*end)(void);
} Microkernel;

// For 16 lanes, on a processor that has AMX. NULL if the operating system does not allow it.
const Microkernel *amx_microkernel(Precision precision);
