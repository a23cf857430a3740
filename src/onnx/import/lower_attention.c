// Recognises softmax(scale * q k^T) v by tracing elements, whatever reshapes and transposes stand
// around its two products.
#include "onnx/import/lower.h"

enum { MAX_ATTENTION_MATRICES = 1 << 16 };

// One matrix of the product's batch: a head, in an area of a picture.
typedef struct {
    int picture, head, area;
} Matrix;

typedef struct TracedAttention {
    Plan *plan;
    Value *product;
    int weights_side; // which of its operands is the softmax
    int query_side;   // which operand of the first product is the queries
    int tokens, key_channels, value_channels, heads;
    double scale;
    Matrix *matrices;
    int matrix_count;
    Feature *input;
    Draft *layer;
} TracedAttention;

typedef struct {
    Location query, key, value;
    double scale;
    int64_t key_channels;
} Term;

static int pixel_of(Location at) {
    return at.y * at.layer->shape.width + at.x;
}

// What query token i reads of token j, in channel d of the keys and channel e of the values.
static bool trace_term(const TracedAttention *a, int matrix, int64_t i, int64_t j, int64_t d,
                       int64_t e, Term *term) {
    Import *import = a->plan->import;
    int64_t within = a->weights_side ? e * a->tokens + i : i * a->value_channels + e;
    ValueElement pair[2], factors[2];
    product_terms(a->product, (int64_t)matrix * a->tokens * a->value_channels + within, j, pair);
    ValueElement weight = unscaled_source(import, pair[a->weights_side], NULL);
    const Value *softmax = weight.value;
    if (softmax->kind != KIND_SOFTMAX || softmax->axis.length != a->tokens ||
        weight.index / softmax->axis.inner % a->tokens != j)
        return false;
    term->scale = 1;
    ValueElement score =
        unscaled_source(import, (ValueElement){softmax->inputs[0], weight.index}, &term->scale);
    if (import->failed || score.value->kind != KIND_MATMUL || d >= product_length(score.value))
        return false;
    term->key_channels = product_length(score.value);
    product_terms(score.value, score.index, d, factors);
    return locate_element(a->plan, unscaled_source(import, factors[a->query_side], &term->scale),
                          &term->query) &&
           locate_element(a->plan, unscaled_source(import, factors[!a->query_side], &term->scale),
                          &term->key) &&
           locate_element(a->plan, pair[!a->weights_side], &term->value);
}

static bool read_sizes(TracedAttention *a) {
    const Value *product = a->product;
    const int64_t *size = product->dims.size + product->dims.rank - 2;
    int64_t tokens = product_length(product);
    if (tokens == 0)
        return false;
    a->weights_side =
        unscaled_source(a->plan->import, (ValueElement){product->inputs[1], 0}, NULL).value->kind ==
        KIND_SOFTMAX;
    int64_t matrices = product->count / size[0] / size[1];
    if (size[a->weights_side] != tokens || tokens > INT_MAX ||
        size[!a->weights_side] > MAX_CHANNELS || matrices > MAX_ATTENTION_MATRICES)
        return false;
    a->tokens = (int)tokens;
    a->value_channels = (int)size[!a->weights_side];
    a->matrix_count = (int)matrices;
    Term term;
    if (!trace_term(a, 0, 0, tokens - 1, 0, 0, &term) || term.key_channels > MAX_CHANNELS)
        return false;
    a->query_side = pixel_of(term.query) > pixel_of(term.key);
    a->key_channels = (int)term.key_channels;
    a->scale = term.scale;
    return true;
}

// The heads are numbered in the order of the first picture's first area.
static bool number_heads(TracedAttention *a) {
    Import *import = a->plan->import;
    a->matrices = import_allocate(import, (size_t)a->matrix_count, sizeof(Matrix));
    Location *firsts = import_allocate(import, (size_t)a->matrix_count, sizeof(Location));
    for (int m = 0; m < a->matrix_count; m++) {
        Term term;
        if (!trace_term(a, m, 0, 0, 0, 0, &term) || !import_spend(import, a->heads))
            return false;
        int head = 0;
        while (head < a->heads && (firsts[head].layer != term.value.layer ||
                                   firsts[head].channel != term.value.channel))
            head++;
        if (head == a->heads)
            firsts[a->heads++] = term.value;
        a->matrices[m] = (Matrix){term.value.picture, head, pixel_of(term.value) / a->tokens};
    }
    return (int64_t)a->heads * (2 * a->key_channels + a->value_channels) <= MAX_CHANNELS;
}

// The first time that a channel of the input is seen it is noted; later it must agree.
static bool agrees(const TracedAttention *a, Matrix matrix, int channel, Location at,
                   int64_t token) {
    Channel *known = &a->input->channels[channel];
    if (!known->layer)
        *known = (Channel){.layer = at.layer, .index = at.channel};
    return at.layer == known->layer && at.channel == known->index && at.picture == 0 &&
           same_plane(at.layer->shape, a->input->channels[0].layer->shape) &&
           pixel_of(at) == (int64_t)matrix.area * a->tokens + token;
}

static bool check_matrix(const TracedAttention *a, int m) {
    Matrix matrix = a->matrices[m];
    int keys = a->heads * a->key_channels;
    // Each channel is seen at least once, and each token by one of the heads.
    int share = divide_up(a->tokens, a->heads);
    for (int n = 0; n < max_int(share, max_int(a->key_channels, a->value_channels)); n++) {
        int64_t i = ((int64_t)matrix.head * share + n) % a->tokens,
                j = sample_below(a->tokens, m + n);
        int d = n % a->key_channels, e = n % a->value_channels;
        int query = matrix.head * a->key_channels + d;
        Term term;
        if (!trace_term(a, m, i, j, d, e, &term) || term.scale != a->scale ||
            term.key_channels != a->key_channels || !agrees(a, matrix, query, term.query, i) ||
            !agrees(a, matrix, keys + query, term.key, j) ||
            !agrees(a, matrix, 2 * keys + matrix.head * a->value_channels + e, term.value, j))
            return false;
    }
    return true;
}

static bool recognise(TracedAttention *a) {
    Plan *plan = a->plan;
    if (!read_sizes(a) || !number_heads(a) || a->matrices[0].picture != 0)
        return false;
    a->input = feature_create(plan, a->heads * (2 * a->key_channels + a->value_channels));
    for (int m = 0; m < a->matrix_count; m++)
        if (a->matrices[m].picture == 0 && !check_matrix(a, m))
            return false;
    for (int i = 0; i < a->input->count; i++)
        if (!a->input->channels[i].layer)
            return false;
    Shape shape = feature_shape(a->input);
    int pixels = shape.height * shape.width;
    if (pixels % a->tokens)
        return false;
    shape.channels = a->heads * a->value_channels;
    a->layer = plan_add(plan, "attention", shape, a->input);
    a->layer->label = label_of(plan->import, a->product->node);
    a->layer->groups_filters = true;
    draft_add_keys(plan, a->layer, "heads=%d\nkey_channels=%d\n", a->heads, a->key_channels);
    if (pixels > a->tokens)
        draft_add_keys(plan, a->layer, "areas=%d\n", pixels / a->tokens);
    if (!(fabs(a->scale * sqrt(a->key_channels) - 1) < 1e-6))
        draft_add_keys(plan, a->layer, "scale=%.7g\n", a->scale);
    return true;
}

bool locate_in_attention(Plan *plan, ValueElement element, Location *location) {
    Value *product = element.value;
    if (!product->attention) {
        product->attention = import_allocate(plan->import, 1, sizeof(TracedAttention));
        *product->attention = (TracedAttention){.plan = plan, .product = product};
        if (!recognise(product->attention))
            import_fail(
                plan->import, product->node,
                "nn multiplies two computed matrices only in self-attention between pixels, "
                "softmax(scale * q k^T) v; see docs/onnx.md for the models that nn runs");
    }
    const TracedAttention *a = product->attention;
    if (plan->import->failed)
        return false;
    int64_t size = (int64_t)a->tokens * a->value_channels, within = element.index % size;
    Matrix matrix = a->matrices[element.index / size];
    int token = (int)(a->weights_side ? within % a->tokens : within / a->value_channels);
    int channel = (int)(a->weights_side ? within / a->tokens : within % a->value_channels);
    int pixel = matrix.area * a->tokens + token, width = a->layer->shape.width;
    *location = (Location){a->layer, matrix.picture, matrix.head * a->value_channels + channel,
                           pixel / width, pixel % width};
    return true;
}
