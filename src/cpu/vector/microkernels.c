// Panels on vectors. Where the processor lacks the instruction, others give the same sums.
#include "cpu/vector/convolution.h"

typedef enum { INT8_WIDENED, INT8_NATIVE, BF16_EMULATED, BF16_NATIVE } Method;

typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));

enum { ROWS = 24, MOST_TILE_ROWS = 8 }; // every tile's rows divide the first

INLINE Bits multiply_pairs(Shorts a, Shorts b) {
#if LANES == 16
    return (Bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif LANES == 8
    return (Bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    return ((Bits)((Words)a << 16) >> 16) * ((Bits)((Words)b << 16) >> 16) +
           ((Bits)a >> 16) * ((Bits)b >> 16);
#endif
}

// As assembly, these need no build of their own, and GCC keeps the sums in their registers.
INLINE Bits accumulate_natively(Method method, Bits sums, Bits in, Bits weights) {
#if defined ASSEMBLES_AMX && LANES > 4
    if (method == BF16_NATIVE)
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(in), "v"(weights));
    else if (LANES == 16)
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(in), "v"(weights));
    else
        __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(in), "x"(weights));
#else
    (void)method, (void)in, (void)weights;
#endif
    return sums;
}

// Adds the dot product of each lane's words.
INLINE Bits accumulate(Method method, Bits sums, Bits in, Bits weights) {
    switch (method) {
    case INT8_WIDENED: // vpmaddubsw would be quicker, but it saturates
        return sums + multiply_pairs((Shorts)in, (Shorts)weights);
    case BF16_EMULATED:
        return (Bits)((Vector)sums + (Vector)(in & ~0xffff) * (Vector)(weights & ~0xffff) +
                      (Vector)((Words)in << 16) * (Vector)((Words)weights << 16));
    default: return accumulate_natively(method, sums, in, weights);
    }
}

INLINE void multiply_tile(const Panel *panel, Method method, int first_row, int rows, int vectors) {
    const size_t pitch = panel->pitch, run = (size_t)panel->run;
    const size_t vector_words = run * panel->run_count * LANES;
    const uint32_t *weights = panel->weights;
    Bits sums[MOST_TILE_ROWS][TILE_VECTORS];
    FOR_UNROLLED (i, rows)
        FOR_UNROLLED (j, vectors)
            sums[i][j] = (Bits){0};
    for (int r = 0; r < panel->run_count; r++) {
        const uint32_t *in = panel->in + first_row * pitch + panel->run_offsets[r];
        for (const uint32_t *end = in + run; in < end; in++, weights += LANES) {
            Bits factors[TILE_VECTORS];
            FOR_UNROLLED (j, vectors)
                memcpy(&factors[j], weights + j * vector_words, sizeof(Bits));
            FOR_UNROLLED (i, rows) {
                Bits word = (Bits)(in[i * pitch] + (Words){0});
                FOR_UNROLLED (j, vectors)
                    sums[i][j] = accumulate(method, sums[i][j], word, factors[j]);
            }
        }
    }
    uint32_t *out = panel->sums + first_row * PANEL_COLUMNS;
    FOR_UNROLLED (i, rows)
        FOR_UNROLLED (j, vectors)
            store((float *)out + i * PANEL_COLUMNS + j * LANES, (Vector)sums[i][j]);
}

// Emulated bf16 keeps two halves of each operand in registers, which leaves fewer for sums.
INLINE void multiply_tiles(const Panel *panel, Method method, int vectors) {
    int rows = method == BF16_EMULATED       ? 4
               : 2 * vectors <= TILE_VECTORS ? MOST_TILE_ROWS
                                             : TILE_ROWS;
    for (int row = 0; row < panel->rows; row += rows)
        multiply_tile(panel, method, row, rows, vectors);
}

INLINE void multiply_panel(const Panel *panel, Method method) {
    if (panel->vectors == TILE_VECTORS)
        multiply_tiles(panel, method, TILE_VECTORS);
    else if (TILE_VECTORS > 3 && panel->vectors == 3)
        multiply_tiles(panel, method, 3);
    else if (TILE_VECTORS > 2 && panel->vectors == 2)
        multiply_tiles(panel, method, 2);
    else
        multiply_tiles(panel, method, 1);
}

static void multiply_int8_widened(const Panel *panel) {
    multiply_panel(panel, INT8_WIDENED);
}

static void multiply_int8(const Panel *panel) {
    multiply_panel(panel, INT8_NATIVE);
}

static void multiply_bf16_emulated(const Panel *panel) {
    multiply_panel(panel, BF16_EMULATED);
}

static void multiply_bf16(const Panel *panel) {
    multiply_panel(panel, BF16_NATIVE);
}

#define MICROKERNEL(text, packing, function)                                                       \
    { text, packing, ROWS, TILE_VECTORS, .run_multiple = 1, .multiply = (function) }

const Microkernel *choose_microkernel(Precision precision, Extensions extensions) {
    static const Microkernel kernels[] = {
        [INT8_WIDENED] = MICROKERNEL("int8, widened", PACKING_SHORTS, multiply_int8_widened),
        [INT8_NATIVE] = MICROKERNEL("int8, VNNI", PACKING_BYTES, multiply_int8),
        [BF16_EMULATED] = MICROKERNEL("bf16, emulated", PACKING_BF16, multiply_bf16_emulated),
        [BF16_NATIVE] = MICROKERNEL("bf16, AVX-512", PACKING_BF16, multiply_bf16)};
    const Microkernel *amx = extensions.has_amx ? amx_microkernel(precision) : NULL;
    if (amx)
        return amx;
    if (precision == PRECISION_INT8)
        return &kernels[extensions.has_vnni ? INT8_NATIVE : INT8_WIDENED];
    return &kernels[extensions.has_bf16 ? BF16_NATIVE : BF16_EMULATED];
}
