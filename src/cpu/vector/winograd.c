// 3x3 convolutions by Winograd's F(4x4, 3x3), with the points 0, 1, -1, 2, -2 and infinity. A patch
// of 6x6 pixels gives 4x4 outputs for 36 products instead of 144. Each of the 36 positions is a
// matrix product of its own, whose rows are the patches.
#include "cpu/vector/convolution.h"

enum { SIZE = 3, OUTPUTS = 4, PATCH = 6, POSITIONS = PATCH * PATCH };

enum { LEAST_PATCHES = 9, LEAST_CHANNELS = 16 };

// Transformed filters are four times the size. Small ones are kept that way, and a block takes as
// many patches as stay in the second cache beside them.
enum { MOST_KEPT_FLOATS = 192 << 10, BLOCK_FLOATS = 96 << 10 };
// Large ones would have to come from memory. Each block transforms them anew, a slab at a time, and
// takes enough patches to repay that.
enum { SLAB_CHANNELS = 32, SLAB_FILTERS = TILE_VECTORS * LANES, SLAB_PATCHES = 64 };

// Each transform works along one axis, on values `step` apart.
INLINE void transform_filter(const Vector *g, Vector *out, size_t step) {
    Vector outer = g[0] + g[2 * step], weighted = g[0] * (1 / 24.F) + g[2 * step] * (1 / 6.F);
    out[0] = g[0] * (1 / 4.F);
    out[step] = (outer + g[step]) * (-1 / 6.F);
    out[2 * step] = (outer - g[step]) * (-1 / 6.F);
    out[3 * step] = weighted + g[step] * (1 / 12.F);
    out[4 * step] = weighted - g[step] * (1 / 12.F);
    out[5 * step] = g[2 * step];
}

INLINE void transform_input(Vector *d, size_t step) {
    Vector even = d[4 * step] - 4 * d[2 * step], odd = d[3 * step] - 4 * d[step];
    Vector near_even = d[4 * step] - d[2 * step], near_odd = d[3 * step] - d[step];
    d[0] = 4 * d[0] - 5 * d[2 * step] + d[4 * step];
    d[5 * step] += 4 * d[step] - 5 * d[3 * step];
    d[step] = even + odd;
    d[2 * step] = even - odd;
    d[3 * step] = near_even + 2 * near_odd;
    d[4 * step] = near_even - 2 * near_odd;
}

INLINE void transform_output(Vector *m, size_t step) {
    Vector near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step];
    Vector far_sum = m[3 * step] + m[4 * step], far_difference = m[3 * step] - m[4 * step];
    m[0] += near_sum + far_sum;
    m[step] = near_difference + 2 * far_difference;
    m[2 * step] = near_sum + 4 * far_sum;
    m[3 * step] = near_difference + 8 * far_difference + m[5 * step];
}

// Transformed values lie position by position. One more line between positions keeps them out of
// each other's cache sets.
static size_t position_spacing(int rows, int columns) {
    return (size_t)rows * round_up(columns, LANES) + 16;
}

// From one vector of packed filters to [position][channel][LANES], for some of the channels.
static void transform_filters(const float *packed, size_t all_channels, Range channels, float *to,
                              size_t spacing) {
    for (size_t c = 0; c < (size_t)channels.count; c++) {
        Vector taps[SIZE * SIZE], tall[PATCH * SIZE], row[PATCH];
        FOR_UNROLLED (i, SIZE * SIZE)
            taps[i] = load(packed + (i * all_channels + channels.first + c) * LANES);
        FOR_UNROLLED (u, SIZE)
            transform_filter(&taps[u], &tall[u], SIZE);
        float *next = to + c * LANES;
        FOR_UNROLLED (v, PATCH) {
            transform_filter(&tall[v * SIZE], row, 1);
            FOR_UNROLLED (u, PATCH) {
                store(next, row[u]);
                next += spacing;
            }
        }
    }
}

static size_t kept_spacing(const Convolution *convolution) {
    return position_spacing(convolution->channels, convolution->output.channels);
}

static bool keeps_filters(const Convolution *convolution) {
    return POSITIONS * kept_spacing(convolution) <= MOST_KEPT_FLOATS;
}

static void keep_filters(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    int channels = convolution->channels, first = item * LANES;
    pack_filters(convolution, (Range){first, convolution->output.channels - first}, scratch);
    transform_filters(scratch, channels, (Range){0, channels},
                      kernel->buffer + (size_t)first * channels, kept_spacing(convolution));
}

// The first output pixel of a patch.
typedef struct {
    int picture, y, x;
} Corner;

static int patches_per_picture(const View *output) {
    return divide_up(output->height, OUTPUTS) * divide_up(output->width, OUTPUTS);
}

static Corner corner_of(const View *output, int patch) {
    int across = divide_up(output->width, OUTPUTS), index = patch % patches_per_picture(output);
    return (Corner){patch / patches_per_picture(output), index / across * OUTPUTS,
                    index % across * OUTPUTS};
}

static void read_patch(const Convolution *convolution, Corner corner, Range channels, float *to,
                       size_t spacing) {
    const View *input = &convolution->input;
    int padding = convolution->window.padding;
    const float *pixels[PATCH][PATCH];
    for (int v = 0, y = corner.y - padding; v < PATCH; v++, y++)
        for (int u = 0, x = corner.x - padding; u < PATCH; u++, x++)
            pixels[v][u] = y >= 0 && y < input->height && x >= 0 && x < input->width
                               ? view_at(input, corner.picture, y, x) + channels.first
                               : NULL;
    FOR_VECTORS (c, count, channels.count) {
        Vector values[POSITIONS];
        FOR_UNROLLED (u, PATCH) {
            FOR_UNROLLED (v, PATCH)
                values[v * PATCH + u] =
                    pixels[v][u] ? load_first(pixels[v][u] + c, count) : splat(0);
            transform_input(&values[u], PATCH);
        }
        float *next = to + c;
        FOR_UNROLLED (v, PATCH) {
            transform_input(&values[v * PATCH], 1);
            FOR_UNROLLED (u, PATCH) {
                store(next, values[v * PATCH + u]);
                next += spacing;
            }
        }
    }
}

static void write_patch(const Convolution *convolution, Corner corner, Range filters,
                        const float *from, size_t spacing) {
    const View output = convolution->output;
    const Epilogue epilogue = convolution->epilogue;
    int height = min_int(output.height - corner.y, OUTPUTS);
    int width = min_int(output.width - corner.x, OUTPUTS);
    FOR_VECTORS (c, count, filters.count) {
        Vector values[POSITIONS], shift = load_shift(convolution->shift, filters.first + c, count);
        const float *next = from + c;
        FOR_UNROLLED (v, PATCH) {
            FOR_UNROLLED (u, PATCH) {
                values[v * PATCH + u] = load(next);
                next += spacing;
            }
            transform_output(&values[v * PATCH], 1);
        }
        FOR_UNROLLED (u, OUTPUTS) {
            transform_output(&values[u], PATCH);
            FOR_UNROLLED (v, OUTPUTS) {
                if (u < width && v < height)
                    store_first(view_at(&output, corner.picture, corner.y + v, corner.x + u) +
                                    filters.first + c,
                                apply_epilogue(epilogue, values[v * PATCH + u] + shift), count);
            }
        }
    }
    for (int v = 0; v < height; v++)
        finish_pixels(convolution,
                      view_pixel_index(&output, corner.picture, corner.y + v, corner.x), width,
                      filters);
}

// How a block goes through its filters and channels, and what it keeps in its scratch: the patches
// for all slabs of channels, then the sums and the filters of one slab.
typedef struct {
    int channels, filters; // of a whole slab
    size_t patch_spacing, sum_spacing, filter_spacing;
    size_t sums_at, filters_at, end;
} Slabs;

static Slabs slabs_of(const Convolution *convolution) {
    bool whole = keeps_filters(convolution);
    int patches = block_rows(&convolution->grid);
    Slabs slabs = {.channels = whole ? round_up(convolution->channels, LANES) : SLAB_CHANNELS,
                   .filters = whole ? block_columns(&convolution->grid) : SLAB_FILTERS};
    slabs.patch_spacing = position_spacing(patches, slabs.channels);
    slabs.sum_spacing = position_spacing(patches, slabs.filters);
    slabs.filter_spacing =
        whole ? kept_spacing(convolution) : position_spacing(slabs.channels, slabs.filters);
    slabs.sums_at =
        POSITIONS * slabs.patch_spacing * divide_up(convolution->channels, slabs.channels);
    slabs.filters_at = slabs.sums_at + POSITIONS * slabs.sum_spacing;
    slabs.end = slabs.filters_at + (whole ? 0 : POSITIONS * slabs.filter_spacing);
    return slabs;
}

static float *slab_patches(const Slabs *slabs, int first_channel, float *scratch) {
    return scratch + POSITIONS * slabs->patch_spacing * (first_channel / slabs->channels);
}

static const float *slab_filters(const Kernel *kernel, const Slabs *slabs, Range filters,
                                 Range channels, float *scratch) {
    const Convolution *convolution = kernel->details;
    if (keeps_filters(convolution))
        return kernel->buffer + (size_t)filters.first * convolution->channels;
    float *transformed = scratch + slabs->filters_at;
    for (size_t i = 0; i < (size_t)filters.count; i += LANES)
        transform_filters(kernel->buffer + (filters.first + i) * convolution->depth,
                          convolution->channels, channels, transformed + i * channels.count,
                          slabs->filter_spacing);
    return transformed;
}

static void sum_slabs(const Kernel *kernel, const Slabs *slabs, int patches, Range filters,
                      float *scratch) {
    const Convolution *convolution = kernel->details;
    for (int c = 0; c < convolution->channels; c += slabs->channels) {
        Range channels = {c, min_int(convolution->channels - c, slabs->channels)};
        Product product = {.rows = patches,
                           .depth = channels.count,
                           .columns = round_up(filters.count, LANES),
                           .in = slab_patches(slabs, c, scratch),
                           .weights = slab_filters(kernel, slabs, filters, channels, scratch),
                           .out = scratch + slabs->sums_at,
                           .in_pitch = slabs->channels,
                           .out_pitch = slabs->filters,
                           .epilogue = LINEAR_EPILOGUE,
                           .continues = c > 0};
        for (int position = 0; position < POSITIONS; position++) {
            compute_product(&product);
            product.in += slabs->patch_spacing;
            product.weights += slabs->filter_spacing;
            product.out += slabs->sum_spacing;
        }
    }
}

static void convolve_block(const void *context, int item, float *scratch) {
    const Kernel *kernel = context;
    const Convolution *convolution = kernel->details;
    const View *output = &convolution->output;
    Block block = grid_block(&convolution->grid, item);
    Slabs slabs = slabs_of(convolution);
    for (int c = 0; c < convolution->channels; c += slabs.channels)
        for (int i = 0; i < block.rows.count; i++)
            read_patch(convolution, corner_of(output, block.rows.first + i),
                       (Range){c, min_int(convolution->channels - c, slabs.channels)},
                       slab_patches(&slabs, c, scratch) + (size_t)i * slabs.channels,
                       slabs.patch_spacing);
    for (int f = 0; f < block.columns.count; f += slabs.filters) {
        Range filters = {block.columns.first + f, min_int(block.columns.count - f, slabs.filters)};
        sum_slabs(kernel, &slabs, block.rows.count, filters, scratch);
        for (int i = 0; i < block.rows.count; i++)
            write_patch(convolution, corner_of(output, block.rows.first + i), filters,
                        scratch + slabs.sums_at + (size_t)i * slabs.filters, slabs.sum_spacing);
    }
}

// The choice does not depend on the batch or the threads, so neither changes a picture's result.
static bool suits_winograd(const Convolution *convolution) {
    const Window *window = &convolution->window;
    return window->size == SIZE && window->stride_x == 1 && window->stride_y == 1 &&
           window->dilation == 1 && window->groups == 1 &&
           convolution->channels >= LEAST_CHANNELS &&
           patches_per_picture(&convolution->output) >= LEAST_PATCHES;
}

bool plan_winograd(Kernel *kernel, Convolution *convolution) {
    if (!suits_winograd(convolution))
        return false;
    const View *output = &convolution->output;
    int patches = SLAB_PATCHES;
    if (keeps_filters(convolution)) {
        patches = BLOCK_FLOATS / POSITIONS / (convolution->channels + output->channels);
        kernel->pack = (Job){keep_filters, divide_up(output->channels, LANES)};
        kernel->buffer_floats = POSITIONS * kept_spacing(convolution);
    } else {
        plan_packed_filters(kernel, convolution, output->channels);
    }
    convolution->grid = plan_grid(output->batch * patches_per_picture(output), output->channels,
                                  patches, kernel->team->threads);
    kernel->name = "Winograd";
    kernel->compute = (Job){convolve_block, block_count(&convolution->grid)};
    kernel->scratch_floats = slabs_of(convolution).end;
    return true;
}
