// The ops that do little arithmetic. An item is one row of the output.
#include "base/alloc.h"
#include "cpu/vector/activate.h"
#include "cpu/vector/kernels.h"
#include "ops/deconvolutional.h"
#include "ops/layers.h"
#include "ops/local_avgpool.h"
#include "ops/shortcut.h"
#include "ops/upsample.h"

// Its views are copies, which no store can alias.
typedef struct {
    const Step *step;
    View input, output;
    int picture, y;
} Row;

INLINE Row row_of(const Kernel *kernel, int item) {
    const Step *step = kernel->step;
    int height = step->outputs[0].height;
    return (Row){step, step->inputs[0], step->outputs[0], item / height, item % height};
}

INLINE float *pixel_in(const Row *row, const View *view, int x) {
    return view_at(view, row->picture, row->y, x);
}

static void activate_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Row row = row_of(context, item);
    Activation activation =
        row.step->node->op == &copy_op ? ACTIVATION_LINEAR : *(Activation *)row.step->settings;
    for (int x = 0; x < row.output.width; x++) {
        const float *in = pixel_in(&row, &row.input, x);
        float *out = pixel_in(&row, &row.output, x);
        FOR_VECTORS (c, count, row.output.channels)
            store_first(out + c, vector_activate(activation, load_first(in + c, count)), count);
    }
}

// The channels that the source lacks pass through.
static void add_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Row row = row_of(context, item);
    const View source = row.step->inputs[1];
    for (int x = 0; x < row.output.width; x++) {
        const float *in = pixel_in(&row, &row.input, x), *added = pixel_in(&row, &source, x);
        float *out = pixel_in(&row, &row.output, x);
        FOR_VECTORS (c, count, row.output.channels) {
            Vector term =
                c < source.channels ? load_first(added + c, source.channels - c) : splat(0);
            store_first(out + c, load_first(in + c, count) + term, count);
        }
    }
}

static void multiply_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Row row = row_of(context, item);
    const View factor = row.step->inputs[1];
    for (int x = 0; x < row.output.width; x++) {
        const float *in = pixel_in(&row, &row.input, x);
        const float *factors =
            view_at(&factor, row.picture, row.y % factor.height, x % factor.width);
        float *out = pixel_in(&row, &row.output, x);
        FOR_VECTORS (c, count, row.output.channels) {
            Vector by = factor.channels > 1 ? load_first(factors + c, count) : splat(factors[0]);
            store_first(out + c, load_first(in + c, count) * by, count);
        }
    }
}

static void upsample_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Row row = row_of(context, item);
    const UpsampleSettings settings = *(const UpsampleSettings *)row.step->settings;
    for (int x = 0; x < row.output.width; x++) {
        const float *in =
            view_at(&row.input, row.picture, row.y / settings.stride, x / settings.stride);
        float *out = pixel_in(&row, &row.output, x);
        FOR_VECTORS (c, count, row.output.channels)
            store_first(out + c, settings.scale * load_first(in + c, count), count);
    }
}

// The largest of `length` runs of values that lie `spacing` apart. A NaN wins.
INLINE void find_largest(const float *in, size_t spacing, int length, int channels, float *out) {
    FOR_VECTORS (c, count, channels) {
        Vector largest = splat(-INFINITY), nans = splat(0);
        for (int i = 0; i < length; i++) {
            Vector value = load_first(in + i * spacing + c, count);
            largest = at_least(largest, value);
            nans = choose(is_nan(value), value, nans);
        }
        store_first(out + c, largest + nans, count);
    }
}

// Down each column first, so that a large window costs twice its side and not its square.
static void maxpool_row(const void *context, int item, float *columns) {
    const Row row = row_of(context, item);
    const PoolWindow window = *(const PoolWindow *)row.step->settings;
    size_t channels = (size_t)row.input.channels;
    int top = row.y * window.stride_y - window.offset;
    int height = min_int(top + window.size, row.input.height) - max_int(top, 0);
    for (int x = 0; x < row.input.width; x++)
        find_largest(view_at(&row.input, row.picture, max_int(top, 0), x),
                     (size_t)row.input.width * row.input.pitch, height, row.input.channels,
                     columns + x * channels);
    for (int x = 0; x < row.output.width; x++) {
        int left = x * window.stride_x - window.offset;
        int width = min_int(left + window.size, row.input.width) - max_int(left, 0);
        find_largest(columns + max_int(left, 0) * channels, channels, width, row.input.channels,
                     pixel_in(&row, &row.output, x));
    }
}

// Row by row, which keeps the rounding error of a large picture small.
static void avgpool_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Row row = row_of(context, item);
    FOR_VECTORS (c, count, row.input.channels) {
        Vector total = splat(0);
        for (int y = 0; y < row.input.height; y++) {
            Vector sum = splat(0);
            for (int x = 0; x < row.input.width; x++)
                sum += load_first(view_at(&row.input, row.picture, y, x) + c, count);
            total += sum / (float)row.input.width;
        }
        store_first(pixel_in(&row, &row.output, 0) + c, total / (float)row.input.height, count);
    }
}

static void local_avgpool_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Row row = row_of(context, item);
    const PoolWindow window = *(const PoolWindow *)row.step->settings;
    Span rows = pooled_span(&window, row.y, window.stride_y, row.input.height);
    for (int x = 0; x < row.output.width; x++) {
        Span columns = pooled_span(&window, x, window.stride_x, row.input.width);
        float share = 1 / cell_count(rows, columns);
        FOR_VECTORS (c, count, row.output.channels) {
            Vector sum = splat(0);
            for (int v = rows.first; v < rows.end; v++)
                for (int u = columns.first; u < columns.end; u++)
                    sum += load_first(view_at(&row.input, row.picture, v, u) + c, count);
            store_first(pixel_in(&row, &row.output, x) + c, share * sum, count);
        }
    }
}

static void col2im_row(const void *context, int item, float *scratch) {
    (void)scratch;
    const Row row = row_of(context, item);
    const Col2im window = *(const Col2im *)row.step->settings;
    size_t channels = (size_t)row.output.channels;
    Contributors rows = col2im_contributors(&window, row.y, row.input.height);
    for (int x = 0; x < row.output.width; x++) {
        Contributors columns = col2im_contributors(&window, x, row.input.width);
        FOR_VECTORS (c, count, row.output.channels) {
            Vector sum = splat(0);
            for (int v = rows.first; v <= rows.last; v++)
                for (int u = columns.first; u <= columns.last; u++)
                    sum += load_first(view_at(&row.input, row.picture, v, u) +
                                          col2im_tap(&window, row.y, x, v, u) * channels + c,
                                      count);
            store_first(pixel_in(&row, &row.output, x) + c, sum, count);
        }
    }
}

static bool works_by_value(const Step *step) {
    return activation_is_fusable(*(const Activation *)step->settings);
}

static bool has_one_plane(const Step *step) {
    return step->inputs[1].height == step->outputs[0].height &&
           step->inputs[1].width == step->outputs[0].width;
}

static bool enlarges(const Step *step) {
    return ((const UpsampleSettings *)step->settings)->stride > 0;
}

static const struct {
    const Op *op;
    void (*run)(const void *context, int item, float *scratch);
    bool (*takes)(const Step *step); // NULL takes all
} row_kernels[] = {
    {&activation_op, activate_row, works_by_value},
    {&add_op, add_row, has_one_plane},
    {&avgpool_op, avgpool_row, NULL},
    {&col2im_op, col2im_row, NULL},
    {&copy_op, activate_row, NULL},
    {&local_avgpool_op, local_avgpool_row, NULL},
    {&maxpool_op, maxpool_row, NULL},
    {&multiply_op, multiply_row, NULL},
    {&upsample_op, upsample_row, enlarges},
};

bool plan_rows(Kernel *kernel) {
    const Step *step = kernel->step;
    for (int i = 0; i < COUNT_OF(row_kernels); i++) {
        if (row_kernels[i].op != step->node->op ||
            (row_kernels[i].takes && !row_kernels[i].takes(step)))
            continue;
        kernel->name = "vector";
        kernel->compute =
            (Job){row_kernels[i].run, step->outputs[0].batch * step->outputs[0].height};
        if (step->node->op == &maxpool_op)
            kernel->scratch_floats = (size_t)step->inputs[0].width * step->inputs[0].channels;
        return true;
    }
    return false;
}
