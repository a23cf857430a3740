// Dense convolutions in bf16 or int8, as an implicit GEMM between fp32 tensors.
//
// Each block rounds the input that it needs into a padded band. A band has a plane for each of the
// `stride_y` kinds of row, so the windows of successive output positions are always the same
// distance apart, from one row to the next too. The positions that this adds at the end of each row
// are computed and dropped.
#include "base/alloc.h"
#include "cpu/vector/convolution.h"

// A band and a panel's weights should stay in the second cache together. Where all the weights fit
// the first, so should a band that no other block overlaps.
enum { BAND_WORDS = 24 << 10, SMALL_WORDS = 4 << 10, LEAST_POSITIONS = 96 };

typedef struct {
    Convolution convolution;
    const Microkernel *microkernel;
    Quantiser quantiser; // of the input, for int8

    int pixel_words, run; // a run is one row of a window
    int row_positions;    // at least the output's width
    int planes;
    size_t plane_words;
    size_t run_offsets[]; // one for each row of a window
} Rounded;

static bool sums_integers(const Rounded *rounded) {
    return rounded->microkernel->packing != PACKING_BF16;
}

// The kernel's buffer has each filter's scale, then each one's shift, then the weights.
static size_t padded_filters(const Rounded *rounded) {
    return (size_t)round_up(rounded->convolution.output.channels, 16);
}

static size_t filter_words(const Rounded *rounded) {
    return (size_t)rounded->run * rounded->convolution.window.size;
}

static uint32_t *packed_weights(const Kernel *kernel, int first_filter) {
    const Rounded *rounded = kernel->details;
    return (uint32_t *)kernel->buffer + 2 * padded_filters(rounded) +
           first_filter * filter_words(rounded);
}

// Each of these two keeps the low bits of values that fit them.
#if LANES == 8
INLINE __m128i narrowed(Bits values) {
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)values),
                            _mm256_extracti128_si256((__m256i)values, 1));
}

INLINE void store_shorts(uint8_t *to, Bits values) {
    _mm_storeu_si128((__m128i *)to, narrowed(values));
}

INLINE void store_bytes(uint8_t *to, Bits values) {
    _mm_storeu_si64(to, _mm_packus_epi16(narrowed(values), narrowed(values)));
}
#else
INLINE void store_shorts(uint8_t *to, Bits values) {
    typedef uint16_t Shorts __attribute__((vector_size(2 * LANES)));
    Shorts shorts = __builtin_convertvector(values, Shorts);
    memcpy(to, &shorts, sizeof shorts);
}

INLINE void store_bytes(uint8_t *to, Bits values) {
    typedef uint8_t Bytes __attribute__((vector_size(LANES)));
    Bytes bytes = __builtin_convertvector(values, Bytes);
    memcpy(to, &bytes, sizeof bytes);
}
#endif

// As quantised_level, with the zero point added.
INLINE Bits quantised(Vector values, Quantiser quantiser) {
    const Vector rounder = splat(0x1.8p23F); // adding it leaves the nearest integer in the low bits
    Vector lowest = splat((float)-quantiser.zero_point);
    Vector levels = at_most(lowest + 255, at_least(values * quantiser.inverse_scale, lowest));
    return (Bits)(levels + rounder) - ((Bits)rounder - quantiser.zero_point);
}

// As float_to_bf16, for the NaNs that arithmetic gives too.
INLINE Bits rounded_to_bf16(Vector values) {
    Words bits = (Words)values;
    return (Bits)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

INLINE void store_rounded(uint8_t *to, Vector values, Packing packing, Quantiser quantiser) {
    if (packing == PACKING_BYTES)
        store_bytes(to, quantised(values, quantiser));
    else
        store_shorts(to, packing == PACKING_BF16 ? rounded_to_bf16(values)
                                                 : quantised(values, quantiser));
}

INLINE int values_per_word(Packing packing) {
    return packing == PACKING_BYTES ? 4 : 2;
}

// It may write up to a vector of zeros too much.
INLINE void round_pixels_as(Packing packing, const Rounded *rounded, uint32_t *words,
                            const float *from, int pitch, int pixels, Quantiser quantiser) {
    const size_t pixel_words = (size_t)rounded->pixel_words;
    size_t count = (size_t)rounded->convolution.channels;
    if (count == (size_t)pitch && count == pixel_words * values_per_word(packing)) {
        count *= pixels;
        pixels = 1;
    }
    for (; pixels > 0; pixels--, words += pixel_words, from += pitch) {
        uint8_t *to = (uint8_t *)words;
        size_t c = 0;
        for (; c + LANES <= count; c += LANES, to += sizeof(Vector) / values_per_word(packing))
            store_rounded(to, load(from + c), packing, quantiser);
        if (c < count)
            store_rounded(to, load_first(from + c, (int)(count - c)), packing, quantiser);
    }
}

static void round_pixels(const Rounded *rounded, uint32_t *to, const float *from, int pitch,
                         int pixels, Quantiser quantiser) {
    if (rounded->microkernel->packing == PACKING_BF16)
        round_pixels_as(PACKING_BF16, rounded, to, from, pitch, pixels, quantiser);
    else if (rounded->microkernel->packing == PACKING_BYTES)
        round_pixels_as(PACKING_BYTES, rounded, to, from, pitch, pixels, quantiser);
    else
        round_pixels_as(PACKING_SHORTS, rounded, to, from, pitch, pixels, quantiser);
}

// The word that stands for zeros.
static uint32_t zero_word(Packing packing, Quantiser quantiser) {
    uint32_t ones = packing == PACKING_BYTES ? 0x01010101 : packing == PACKING_SHORTS ? 0x10001 : 0;
    return ones * (uint32_t)quantiser.zero_point;
}

// Takes the weights' zero point, 128, off each integer, and adds what is left to the sum.
static uint32_t signed_word(Packing packing, uint32_t word, int *sum) {
    if (packing == PACKING_BYTES) {
        word ^= 0x80808080U;
        *sum += (int8_t)word + (int8_t)(word >> 8) + (int8_t)(word >> 16) + (int8_t)(word >> 24);
    } else if (packing == PACKING_SHORTS) {
        word = (word + 0x7f807f80U) ^ 0x80008000U;
        *sum += (int16_t)word + (int16_t)(word >> 16);
    }
    return word;
}

// Returns the sum of its levels.
static int pack_filter(const Rounded *rounded, const float *weights, Quantiser quantiser,
                       uint32_t *packed, uint32_t *row) {
    int size = rounded->convolution.window.size, channels = rounded->convolution.channels, sum = 0;
    for (int v = 0; v < size; v++, packed += (size_t)rounded->run * LANES) {
        round_pixels(rounded, row, weights + (size_t)v * size * channels, channels, size,
                     quantiser);
        for (size_t k = 0; k < (size_t)size * rounded->pixel_words; k++)
            packed[k * LANES] = signed_word(rounded->microkernel->packing, row[k], &sum);
    }
    return sum;
}

// An item is one vector of filters. The input's zero point goes into their shifts.
static void pack_item(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Rounded *rounded = kernel->details;
    const Convolution *convolution = &rounded->convolution;
    int first = item * LANES;
    uint32_t *packed = packed_weights(kernel, first);
    float *scales = kernel->buffer + first, *shifts = scales + padded_filters(rounded);
    memset(packed, 0, sizeof *packed * LANES * filter_words(rounded));
    store(scales, load_first(convolution->scale + first, convolution->output.channels - first));
    store(shifts, load_first(convolution->shift + first, convolution->output.channels - first));
    for (int i = 0; i < min_int(LANES, convolution->output.channels - first); i++) {
        const float *weights = convolution->weights + (size_t)(first + i) * convolution->depth;
        Quantiser quantiser = quantiser_for_weights(weights, convolution->depth);
        int sum = pack_filter(rounded, weights, quantiser, packed + i, (uint32_t *)scratch);
        if (sums_integers(rounded)) {
            scales[i] *= quantiser.scale * rounded->quantiser.scale;
            shifts[i] -= scales[i] * (float)sum * (float)rounded->quantiser.zero_point;
        }
    }
}

static int row_pixels(const Rounded *rounded) {
    return rounded->row_positions * rounded->convolution.window.stride_x;
}

// The pixels of a plane that so many positions read.
static int plane_pixels(const Rounded *rounded, int plane, int positions) {
    const Window *window = &rounded->convolution.window;
    return (positions - 1) * window->stride_x + window->size +
           (window->size - 1 - plane) / window->stride_y * row_pixels(rounded);
}

// The padding that starts a row also ends the one before.
static void fill_plane(const Rounded *rounded, int picture, int plane, Range positions,
                       uint32_t *to) {
    const Window *window = &rounded->convolution.window;
    const View *input = &rounded->convolution.input;
    const uint32_t zero = zero_word(rounded->microkernel->packing, rounded->quantiser);
    const int width = row_pixels(rounded), padding = window->padding;
    const size_t words = (size_t)rounded->pixel_words;
    int y = positions.first / rounded->row_positions * window->stride_y + plane - padding;
    int column = positions.first % rounded->row_positions * window->stride_x;
    for (int left = plane_pixels(rounded, plane, positions.count), count; left > 0; left -= count) {
        bool has_row = y >= 0 && y < input->height;
        int x = column - padding;
        bool is_inside = has_row && x >= 0 && x < input->width;
        int end = is_inside ? padding + input->width : has_row && x < 0 ? padding : width;
        count = min_int(end - column, left);
        if (is_inside)
            round_pixels(rounded, to, view_at(input, picture, y, x), input->pitch, count,
                         rounded->quantiser);
        else
            for (size_t i = 0; i < words * count; i++)
                to[i] = zero;
        to += words * count;
        column = (column + count) % width;
        y += column == 0 ? window->stride_y : 0;
    }
    // A padded run goes on past its window. Its weights there are 0, but 0 times a NaN is not.
    memset(to, 0, sizeof *to * (rounded->run - words * window->size));
}

INLINE void store_pixels(const Kernel *kernel, const uint32_t *sums, size_t first_pixel, int pixels,
                         Range filters, bool is_int8, Epilogue epilogue) {
    const Rounded *rounded = kernel->details;
    const View output = rounded->convolution.output;
    const float *scales = kernel->buffer + filters.first,
                *shifts = scales + padded_filters(rounded);
    for (int i = 0; i < pixels; i++, sums += PANEL_COLUMNS) {
        float *out = view_pixel(&output, first_pixel + i) + filters.first;
        FOR_VECTORS (c, count, filters.count) {
            Vector sum = load((const float *)sums + c);
            if (is_int8)
                sum = __builtin_convertvector((Bits)sum, Vector);
            store_first(out + c,
                        apply_epilogue(epilogue, sum * load(scales + c) + load(shifts + c)), count);
        }
    }
}

static void finish_row(const Kernel *kernel, const uint32_t *sums, size_t first_pixel, int pixels,
                       Range filters) {
    const Rounded *rounded = kernel->details;
    store_pixels(kernel, sums, first_pixel, pixels, filters, sums_integers(rounded),
                 rounded->convolution.epilogue);
    finish_pixels(&rounded->convolution, first_pixel, pixels, filters);
}

static void finish_panel(const Kernel *kernel, const uint32_t *sums, int picture, Range positions,
                         Range filters) {
    const Rounded *rounded = kernel->details;
    const View *output = &rounded->convolution.output;
    int y = positions.first / rounded->row_positions, x = positions.first % rounded->row_positions;
    for (int done = 0; done < positions.count; done += rounded->row_positions - x, x = 0, y++)
        if (x < output->width)
            finish_row(kernel, sums + (size_t)done * PANEL_COLUMNS,
                       view_pixel_index(output, picture, y, x),
                       min_int(output->width - x, positions.count - done), filters);
}

// Otherwise the stores would wait for memory after the products, and not during them.
static void prefetch_outputs(const Rounded *rounded, int picture, Range positions, Range filters) {
    enum { LINE_FLOATS = 16, SECOND_CACHE = 2 };
    const View *output = &rounded->convolution.output;
    int y = positions.first / rounded->row_positions, x = positions.first % rounded->row_positions;
    for (int i = 0; i < positions.count; i++) {
        for (int c = 0; x < output->width && c < filters.count; c += LINE_FLOATS)
            __builtin_prefetch(view_at(output, picture, y, x) + filters.first + c, 0, SECOND_CACHE);
        if (++x == rounded->row_positions)
            x = 0, y++;
    }
}

// The panels are as wide as they can be, and as even.
static int panel_vectors(const Microkernel *microkernel, int filters) {
    int vectors = divide_up(filters, LANES);
    return divide_up(vectors, divide_up(vectors, microkernel->vectors));
}

// The scratch has a panel's sums, then the band.
static void convolve_block(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Rounded *rounded = kernel->details;
    const Microkernel *microkernel = rounded->microkernel;
    const Grid *grid = &rounded->convolution.grid;
    const Window *window = &rounded->convolution.window;
    int picture = item / block_count(grid);
    Block block = grid_block(grid, item % block_count(grid));
    uint32_t *band = (uint32_t *)scratch + PANEL_ROWS * PANEL_COLUMNS;
    for (int plane = 0; plane < rounded->planes; plane++)
        fill_plane(rounded, picture, plane, block.rows, band + plane * rounded->plane_words);

    Panel panel = {.pitch = (size_t)rounded->pixel_words * window->stride_x,
                   .run_offsets = rounded->run_offsets,
                   .run_count = window->size,
                   .run = rounded->run,
                   .sums = (uint32_t *)scratch};
    if (microkernel->begin)
        microkernel->begin();
    for (int done = 0; done < block.columns.count; done += panel.vectors * LANES) {
        panel.vectors = panel_vectors(microkernel, block.columns.count - done);
        Range filters = {block.columns.first + done,
                         min_int(panel.vectors * LANES, block.columns.count - done)};
        panel.weights = packed_weights(kernel, filters.first);
        for (int row = 0; row < block.rows.count; row += panel.rows) {
            panel.rows = min_int(microkernel->rows, block.rows.count - row);
            panel.in = band + row * panel.pitch;
            Range positions = {block.rows.first + row, panel.rows};
            prefetch_outputs(rounded, picture, positions, filters);
            microkernel->multiply(&panel);
            finish_panel(kernel, panel.sums, picture, positions, filters);
        }
    }
    if (microkernel->end)
        microkernel->end();
}

static View as_one_row(View view) {
    view.width = (int)view_pixel_count(&view);
    view.batch = view.height = 1;
    return view;
}

static void plan_blocks(Rounded *rounded, int threads) {
    Convolution *convolution = &rounded->convolution;
    const Window *window = &convolution->window;
    const View *output = &convolution->output;
    rounded->row_positions = max_int(
        output->width, divide_up(window->padding + convolution->input.width, window->stride_x));
    rounded->planes = min_int(window->stride_y, window->size);
    bool is_small = window->size == 1 && filter_words(rounded) * output->channels <= SMALL_WORDS;
    int most = (is_small ? SMALL_WORDS : BAND_WORDS) / rounded->pixel_words / window->stride_x /
               rounded->planes;
    convolution->grid =
        plan_grid((output->height - 1) * rounded->row_positions + output->width, output->channels,
                  max_int(most, LEAST_POSITIONS), divide_up(threads, output->batch));
    size_t pixels = (size_t)plane_pixels(rounded, 0, block_rows(&convolution->grid) + PANEL_ROWS);
    rounded->plane_words = round_up_size(pixels * rounded->pixel_words + 2 * 16, 16);
    for (int v = 0; v < window->size; v++)
        rounded->run_offsets[v] =
            v % window->stride_y * rounded->plane_words +
            (size_t)(v / window->stride_y) * row_pixels(rounded) * rounded->pixel_words;
}

void plan_low_precision(Kernel *kernel, const Convolution *convolution) {
    const FusedConvolution *fused = kernel->step->settings;
    int size = convolution->window.size;
    Rounded *rounded = kernel->details = must_calloc(1, sizeof *rounded + sizeof(size_t) * size);
    kernel->release = free;
    rounded->convolution = *convolution;
    if (window_is_pointwise(&convolution->window)) {
        rounded->convolution.input = as_one_row(convolution->input);
        rounded->convolution.output = as_one_row(convolution->output);
        rounded->convolution.residual = as_one_row(convolution->residual);
    }
    rounded->microkernel = choose_microkernel(fused->operands, kernel->extensions);
    rounded->quantiser = quantiser_for_range(fused->input_range);
    rounded->pixel_words =
        divide_up(convolution->channels, values_per_word(rounded->microkernel->packing));
    rounded->run = round_up(size * rounded->pixel_words, rounded->microkernel->run_multiple);
    plan_blocks(rounded, kernel->team->threads);

    const View *output = &rounded->convolution.output;
    kernel->name = rounded->microkernel->name;
    kernel->pack = (Job){pack_item, divide_up(output->channels, LANES)};
    kernel->compute =
        (Job){convolve_block, output->batch * block_count(&rounded->convolution.grid)};
    kernel->buffer_floats = padded_filters(rounded) * (2 + filter_words(rounded));
    kernel->scratch_floats = PANEL_ROWS * PANEL_COLUMNS + rounded->planes * rounded->plane_words;
}
