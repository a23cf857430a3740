// Panels on AMX. A tile register has 16 rows of 16 words. Tiles 0 to 3 hold 32 x 32 sums, 4 and 5
// the input, and 6 and 7 the weights.
#include "cpu/microkernel.h"

#ifdef ASSEMBLES_AMX
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TILE_SIDE = 16 };
// More weights than this would push the input out of the first cache, so they pass it by.
enum { CACHED_WEIGHT_WORDS = 6 << 10 };
enum { ARCH_REQUEST_PERMISSION = 0x1023, FEATURE_TILE_DATA = 18 }; // for Linux's arch_prctl

// GCC's intrinsics do not tell the optimiser which memory they touch.
#define CLEAR(tile) __asm__ volatile("tilezero %%tmm" #tile ::)
#define LOAD_BY(instruction, tile, from, pitch)                                                    \
    __asm__ volatile(instruction " (%0,%1), %%tmm" #tile ::"r"(from),                              \
                     "r"(sizeof(uint32_t) * (pitch))                                               \
                     : "memory")
#define LOAD(tile, from, pitch) LOAD_BY("tileloadd", tile, from, pitch)
#define LOAD_WEIGHTS(are_streamed, tile, from)                                                     \
    do {                                                                                           \
        if (are_streamed)                                                                          \
            LOAD_BY("tileloaddt1", tile, from, TILE_SIDE);                                         \
        else                                                                                       \
            LOAD(tile, from, TILE_SIDE);                                                           \
    } while (0)
#define STORE(tile, to)                                                                            \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1)" ::"r"(to),                               \
                     "r"(sizeof(uint32_t) * PANEL_COLUMNS)                                         \
                     : "memory")
#define ACCUMULATE(instruction, sums, in, weights)                                                 \
    __asm__ volatile(instruction " %%tmm" #weights ", %%tmm" #in ", %%tmm" #sums ::)
#define MULTIPLY(is_int8, sums, in, weights)                                                       \
    do {                                                                                           \
        if (is_int8)                                                                               \
            ACCUMULATE("tdpbusd", sums, in, weights);                                              \
        else                                                                                       \
            ACCUMULATE("tdpbf16ps", sums, in, weights);                                            \
    } while (0)

static void configure_tiles(void) {
    static const struct {
        uint8_t palette, first_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } configuration = {.palette = 1,
                       .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                       .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" ::"m"(configuration));
}

// Otherwise each context switch would save 8 KiB of tiles.
static void release_tiles(void) {
    __asm__ volatile("tilerelease");
}

// One or two tiles down, and one or two across from that vector on.
static inline __attribute__((always_inline)) void
multiply_tiles(const Panel *panel, int vector, bool is_int8, bool is_tall, bool is_wide) {
    const size_t pitch = panel->pitch, run = (size_t)panel->run;
    const size_t vector_words = run * panel->run_count * TILE_SIDE;
    const uint32_t *weights = panel->weights + vector * vector_words;
    const bool are_streamed = panel->vectors * vector_words > CACHED_WEIGHT_WORDS;
    CLEAR(0);
    CLEAR(1);
    CLEAR(2);
    CLEAR(3);
    for (int r = 0; r < panel->run_count; r++) {
        const uint32_t *in = panel->in + panel->run_offsets[r], *end = in + run;
        for (; in < end; in += TILE_SIDE, weights += TILE_SIDE * TILE_SIDE) {
            LOAD(4, in, pitch);
            LOAD_WEIGHTS(are_streamed, 6, weights);
            MULTIPLY(is_int8, 0, 4, 6);
            if (is_wide) {
                LOAD_WEIGHTS(are_streamed, 7, weights + vector_words);
                MULTIPLY(is_int8, 1, 4, 7);
            }
            if (is_tall) {
                LOAD(5, in + TILE_SIDE * pitch, pitch);
                MULTIPLY(is_int8, 2, 5, 6);
            }
            if (is_tall && is_wide)
                MULTIPLY(is_int8, 3, 5, 7);
        }
    }
    uint32_t *upper = panel->sums + vector * TILE_SIDE, *lower = upper + TILE_SIDE * PANEL_COLUMNS;
    STORE(0, upper);
    if (is_wide)
        STORE(1, upper + TILE_SIDE);
    if (is_tall)
        STORE(2, lower);
    if (is_tall && is_wide)
        STORE(3, lower + TILE_SIDE);
}

static void multiply_int8(const Panel *panel) {
    for (int i = 0; i < panel->vectors; i += 2)
        multiply_tiles(panel, i, true, panel->rows > TILE_SIDE, i + 1 < panel->vectors);
}

static void multiply_bf16(const Panel *panel) {
    for (int i = 0; i < panel->vectors; i += 2)
        multiply_tiles(panel, i, false, panel->rows > TILE_SIDE, i + 1 < panel->vectors);
}

const Microkernel *amx_microkernel(Precision precision) {
    static const Microkernel kernels[] = {
        {"bf16, AMX", PACKING_BF16, PANEL_ROWS, PANEL_COLUMNS / TILE_SIDE, TILE_SIDE, multiply_bf16,
         configure_tiles, release_tiles},
        {"int8, AMX", PACKING_BYTES, PANEL_ROWS, PANEL_COLUMNS / TILE_SIDE, TILE_SIDE,
         multiply_int8, configure_tiles, release_tiles}};
    bool is_allowed = syscall(SYS_arch_prctl, ARCH_REQUEST_PERMISSION, FEATURE_TILE_DATA) == 0;
    return is_allowed ? &kernels[precision == PRECISION_INT8] : NULL;
}
#else
const Microkernel *amx_microkernel(Precision precision) {
    (void)precision;
    return NULL;
}
#endif
