// Attention as two matrix products, with a softmax of a block of queries' scores between them.
#include "ops/attention.h"

#include "cpu/vector/kernels.h"
#include "cpu/vector/product.h"

enum { QUERY_BLOCK = 4 * TILE_ROWS };

// One head of one sequence. Its keys and values lie in the kernel's buffer as Product.weights.
typedef struct {
    const Attention *attention;
    int head, length;
    size_t first_pixel;
    float *keys, *values;
} Sequence;

static size_t key_floats(const Attention *attention, int length) {
    return (size_t)round_up(length, LANES) * attention->key_channels;
}

static size_t packed_floats(const Attention *attention, int length) {
    return key_floats(attention, length) +
           (size_t)round_up(attention->value_channels, LANES) * length;
}

static Sequence sequence_of(const Kernel *kernel, int number) {
    const Attention *attention = kernel->step->settings;
    int length = attention_length(attention, kernel->step->inputs);
    float *keys = kernel->buffer + number * packed_floats(attention, length);
    return (Sequence){attention, number % attention->heads,
                      length,    (size_t)(number / attention->heads) * length,
                      keys,      keys + key_floats(attention, length)};
}

static void pack_sequence(const void *context, int item, float *scratch) {
    (void)scratch;
    const Kernel *kernel = context;
    const Sequence sequence = sequence_of(kernel, item);
    const Attention *attention = sequence.attention;
    size_t depth = (size_t)attention->key_channels;
    for (int i = 0; i < round_up(sequence.length, LANES); i++) {
        int source = min_int(i, sequence.length - 1);
        const float *pixel = view_pixel(kernel->step->inputs, sequence.first_pixel + source);
        const float *key = pixel + first_key_channel(attention, sequence.head);
        const float *value = pixel + first_value_channel(attention, sequence.head);
        float *column = sequence.keys + (i - i % LANES) * depth + i % LANES;
        for (size_t c = 0; c < depth; c++)
            column[c * LANES] = attention->scale * key[c];
        FOR_VECTORS (c, count, attention->value_channels)
            store(sequence.values + (size_t)c * sequence.length + (size_t)source * LANES,
                  load_first(value + c, count));
    }
}

// Replaces scores by exponentials, and returns their sum. The row has whole vectors.
static float exponentiate(float *scores, int length) {
    for (int i = length; i % LANES; i++)
        scores[i] = -INFINITY;
    Vector largest = splat(-INFINITY), sums = splat(0);
    for (int i = 0; i < length; i += LANES)
        largest = at_least(largest, load(scores + i));
    float top = -INFINITY, sum = 0;
    for (int i = 0; i < LANES; i++)
        top = largest[i] > top ? largest[i] : top;
    for (int i = 0; i < length; i += LANES) {
        Vector weights = exponential(load(scores + i) - top);
        store(scores + i, weights);
        sums += weights;
    }
    for (int i = 0; i < LANES; i++)
        sum += sums[i];
    return sum;
}

static void attend_block(const void *context, int item, float *scores) {
    const Kernel *kernel = context;
    const View *input = kernel->step->inputs, *output = kernel->step->outputs;
    const Attention *attention = kernel->step->settings;
    int length = attention_length(attention, input), blocks = divide_up(length, QUERY_BLOCK);
    const Sequence sequence = sequence_of(kernel, item / blocks);
    int first = item % blocks * QUERY_BLOCK, rows = min_int(QUERY_BLOCK, length - first);
    size_t pixel = sequence.first_pixel + first, pitch = (size_t)round_up(length, LANES);
    const float *queries = view_pixel(input, pixel) + first_query_channel(attention, sequence.head);
    float *out = view_pixel(output, pixel) + (size_t)sequence.head * attention->value_channels;
    compute_product(&(Product){.rows = rows,
                               .depth = attention->key_channels,
                               .columns = length,
                               .in = queries,
                               .weights = sequence.keys,
                               .out = scores,
                               .in_pitch = (size_t)input->pitch,
                               .out_pitch = pitch,
                               .epilogue = LINEAR_EPILOGUE});
    float sums[QUERY_BLOCK];
    for (int i = 0; i < rows; i++)
        sums[i] = exponentiate(scores + i * pitch, length);
    compute_product(&(Product){.rows = rows,
                               .depth = length,
                               .columns = attention->value_channels,
                               .in = scores,
                               .weights = sequence.values,
                               .out = out,
                               .in_pitch = pitch,
                               .out_pitch = (size_t)output->pitch,
                               .epilogue = LINEAR_EPILOGUE});
    for (int i = 0; i < rows; i++, out += output->pitch)
        FOR_VECTORS (c, count, attention->value_channels)
            store_first(out + c, load_first(out + c, count) / sums[i], count);
}

bool plan_attention(Kernel *kernel) {
    const Step *step = kernel->step;
    if (step->node->op != &attention_op)
        return false;
    const Attention *attention = step->settings;
    int length = attention_length(attention, step->inputs);
    int sequences = step->inputs->batch * attention->areas * attention->heads;
    kernel->name = "vector";
    kernel->pack = (Job){pack_sequence, sequences};
    kernel->compute = (Job){attend_block, sequences * divide_up(length, QUERY_BLOCK)};
    kernel->buffer_floats = sequences * packed_floats(attention, length);
    kernel->scratch_floats = (size_t)QUERY_BLOCK * round_up(length, LANES);
    return true;
}
