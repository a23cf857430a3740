// Batch norm in training. An item is a chunk of pixels. Sums are taken for each chunk and merged in
// order, so the number of threads does not change them.
#include "ops/normalize.h"

#include "cpu/vector/activate.h"
#include "cpu/vector/kernels.h"

enum { CHUNK_FLOATS = 1 << 15, LEAST_CHUNK_PIXELS = 64, MOST_CHUNK_PIXELS = 1024 };

// The buffer has rows of one value for each channel: these, then two sums for each chunk.
enum { MEAN, INVERSE_DEVIATION, SCALE, BIAS, MEAN_GRADIENT, MEAN_PRODUCT, FIRST_SUM };

static float *buffer_row(const Kernel *kernel, int row) {
    return kernel->buffer + (size_t)row * round_up(kernel->step->inputs[0].channels, LANES);
}

static size_t chunk_pixels(const View *input) {
    return (size_t)clamp_int(CHUNK_FLOATS / input->channels, LEAST_CHUNK_PIXELS, MOST_CHUNK_PIXELS);
}

static size_t chunk_end(const View *input, int item) {
    size_t end = (item + 1) * chunk_pixels(input);
    return end < view_pixel_count(input) ? end : view_pixel_count(input);
}

// The inputs that follow the vectors.
static const View *further_inputs(const Step *step) {
    return step->inputs + normalization_input_count(step->settings);
}

static void gather_factors(const void *context, int item, float *scratch) {
    (void)item, (void)scratch;
    const Kernel *kernel = context;
    const Step *step = kernel->step;
    NormVectors vectors = norm_vectors(step);
    bool has_sums = step->node->op == &normalize_gradient_op && vectors.scale;
    float pixels = (float)view_pixel_count(&step->inputs[0]);
    memset(kernel->buffer, 0, sizeof(float) * (buffer_row(kernel, FIRST_SUM) - kernel->buffer));
    for (int c = 0; c < step->inputs[0].channels; c++) {
        ChannelNorm norm = channel_norm(&vectors, c);
        buffer_row(kernel, MEAN)[c] = norm.mean;
        buffer_row(kernel, INVERSE_DEVIATION)[c] = norm.inverse_deviation;
        buffer_row(kernel, SCALE)[c] = norm.scale;
        buffer_row(kernel, BIAS)[c] = norm.bias;
        for (int i = 0; has_sums && i < 2; i++)
            buffer_row(kernel, MEAN_GRADIENT + i)[c] =
                view_pixel(&further_inputs(step)[1 + i], 0)[c] / pixels;
    }
}

// Copies, which no store can alias.
typedef struct {
    View input, further, output; // `further` is the residual or the output's gradient, or empty
    Activation activation;
    const float *factors;
    size_t row_floats, first, end;
} Chunk;

INLINE Chunk chunk_of(const Kernel *kernel, int item) {
    const Step *step = kernel->step;
    const View *input = &step->inputs[0], *further = further_inputs(step);
    return (Chunk){.input = *input,
                   .further =
                       further < step->inputs + step->node->input_count ? *further : (View){0},
                   .output = step->outputs[0],
                   .activation = ((const Normalization *)step->settings)->activation,
                   .factors = kernel->buffer,
                   .row_floats = (size_t)round_up(input->channels, LANES),
                   .first = item * chunk_pixels(input),
                   .end = chunk_end(input, item)};
}

INLINE Vector factor(const Chunk *chunk, int row, int c) {
    return load(chunk->factors + row * chunk->row_floats + c);
}

INLINE Vector standardize(const Chunk *chunk, size_t pixel, int c, int count) {
    return (load_first(view_pixel(&chunk->input, pixel) + c, count) - factor(chunk, MEAN, c)) *
           factor(chunk, INVERSE_DEVIATION, c);
}

INLINE Vector argument(const Chunk *chunk, Vector standardized, int c) {
    return standardized * factor(chunk, SCALE, c) + factor(chunk, BIAS, c);
}

INLINE Vector argument_gradient(const Chunk *chunk, Vector standardized, size_t pixel, int c,
                                int count) {
    return load_first(view_pixel(&chunk->further, pixel) + c, count) *
           vector_slope(chunk->activation, argument(chunk, standardized, c));
}

static void normalize_chunk(const void *context, int item, float *scratch) {
    (void)scratch;
    const Chunk chunk = chunk_of(context, item);
    for (size_t pixel = chunk.first; pixel < chunk.end; pixel++) {
        FOR_VECTORS (c, count, chunk.input.channels) {
            Vector value = vector_activate(
                chunk.activation, argument(&chunk, standardize(&chunk, pixel, c, count), c));
            if (chunk.further.data)
                value += load_first(view_pixel(&chunk.further, pixel) + c, count);
            store_first(view_pixel(&chunk.output, pixel) + c, value, count);
        }
    }
}

static void differentiate_chunk(const void *context, int item, float *scratch) {
    (void)scratch;
    const Chunk chunk = chunk_of(context, item);
    for (size_t pixel = chunk.first; pixel < chunk.end; pixel++) {
        FOR_VECTORS (c, count, chunk.input.channels) {
            Vector x = standardize(&chunk, pixel, c, count);
            Vector gradient = argument_gradient(&chunk, x, pixel, c, count) -
                              factor(&chunk, MEAN_GRADIENT, c) -
                              factor(&chunk, MEAN_PRODUCT, c) * x;
            store_first(view_pixel(&chunk.output, pixel) + c,
                        gradient * factor(&chunk, SCALE, c) * factor(&chunk, INVERSE_DEVIATION, c),
                        count);
        }
    }
}

static float *cleared_sum(const Kernel *kernel, int item, int which) {
    return memset(buffer_row(kernel, FIRST_SUM + 2 * item + which), 0,
                  sizeof(float) * round_up(kernel->step->inputs[0].channels, LANES));
}

static void sum_chunk(const void *context, int item, float *scratch) {
    (void)scratch;
    const Chunk chunk = chunk_of(context, item);
    float *gradients = cleared_sum(context, item, 0), *products = cleared_sum(context, item, 1);
    for (size_t pixel = chunk.first; pixel < chunk.end; pixel++) {
        FOR_VECTORS (c, count, chunk.input.channels) {
            Vector x = standardize(&chunk, pixel, c, count);
            Vector gradient = argument_gradient(&chunk, x, pixel, c, count);
            add_to(gradients + c, gradient);
            add_to(products + c, gradient * x);
        }
    }
}

static void merge_sums(const void *context, int first, float *scratch) {
    (void)scratch;
    const Kernel *kernel = context;
    const Step *step = kernel->step;
    for (int c = first * LANES; c < min_int((first + 1) * LANES, step->inputs[0].channels); c++) {
        for (int which = 0; which < step->node->output_count; which++) {
            double total = 0;
            for (int item = 0; item < kernel->compute.items; item++)
                total += buffer_row(kernel, FIRST_SUM + 2 * item + which)[c];
            view_pixel(&step->outputs[which], 0)[c] = (float)total;
        }
    }
}

// Measured from the chunk's first pixel, so that a large mean does not drown the variance.
static void measure_chunk(const void *context, int item, float *scratch) {
    (void)scratch;
    const View input = ((const Kernel *)context)->step->inputs[STATISTICS_INPUT];
    size_t first = item * chunk_pixels(&input), end = chunk_end(&input, item);
    float *sums = cleared_sum(context, item, 0), *squares = cleared_sum(context, item, 1);
    for (size_t pixel = first; pixel < end; pixel++) {
        FOR_VECTORS (c, count, input.channels) {
            Vector x = load_first(view_pixel(&input, pixel) + c, count) -
                       load_first(view_pixel(&input, first) + c, count);
            add_to(sums + c, x);
            add_to(squares + c, x * x);
        }
    }
}

static void merge_statistics(const void *context, int first, float *scratch) {
    (void)scratch;
    const Kernel *kernel = context;
    const View *input = &kernel->step->inputs[STATISTICS_INPUT];
    int first_channel = first * LANES, count = min_int(input->channels - first_channel, LANES);
    double sums[LANES] = {0}, squares[LANES] = {0};
    for (int item = 0; item < kernel->compute.items; item++) {
        size_t start = item * chunk_pixels(input);
        double pixels = (double)(chunk_end(input, item) - start);
        const float *origins = view_pixel(input, start) + first_channel;
        const float *own_sums = buffer_row(kernel, FIRST_SUM + 2 * item) + first_channel;
        const float *own_squares = buffer_row(kernel, FIRST_SUM + 2 * item + 1) + first_channel;
        for (int i = 0; i < count; i++) {
            sums[i] += own_sums[i] + pixels * origins[i];
            squares[i] += own_squares[i] + origins[i] * (2.0 * own_sums[i] + pixels * origins[i]);
        }
    }
    for (int i = 0; i < count; i++)
        store_statistics(kernel->step, first_channel + i, sums[i], squares[i]);
}

bool plan_normalization(Kernel *kernel) {
    const Op *op = kernel->step->node->op;
    if (op != &statistics_op && op != &normalize_op && op != &normalize_sums_op &&
        op != &normalize_gradient_op)
        return false;
    const View *input = &kernel->step->inputs[0];
    int chunks = (int)((view_pixel_count(input) - 1) / chunk_pixels(input)) + 1;
    int vectors = divide_up(input->channels, LANES);
    kernel->name = "vector";
    kernel->buffer_floats = (FIRST_SUM + 2 * (size_t)chunks) * vectors * LANES;
    kernel->pack = (Job){gather_factors, op != &statistics_op};
    if (op == &statistics_op) {
        kernel->compute = (Job){measure_chunk, chunks};
        kernel->merge = (Job){merge_statistics, vectors};
    } else if (op == &normalize_sums_op) {
        kernel->compute = (Job){sum_chunk, chunks};
        kernel->merge = (Job){merge_sums, vectors};
    } else {
        kernel->compute =
            (Job){op == &normalize_op ? normalize_chunk : differentiate_chunk, chunks};
    }
    return true;
}
