#include "onnx/import/translate.h"

#include <string.h>

#include "cfg/keys.h"
#include "onnx/import/file.h"
#include "onnx/import/metadata.h"
#include "onnx/import/operator.h"

enum { DEFAULT_SIDE = 640, MAX_BATCH = 4096 };

// What a name in the graph stands for.
typedef struct {
    const char *name;
    const OnnxNode *node;
    const Onnx__TensorProto *tensor;
    Value *value;
    bool is_pending;
} Symbol;

typedef struct {
    Import *import;
    Symbol *symbols; // sorted by name
    size_t count;
} Symbols;

static int by_name(const void *left, const void *right) {
    return strcmp(((const Symbol *)left)->name, ((const Symbol *)right)->name);
}

static Symbol *symbol_named(const Symbols *symbols, const char *name) {
    Symbol key = {.name = name ? name : ""};
    return bsearch(&key, symbols->symbols, symbols->count, sizeof key, by_name);
}

static void add_symbol(Symbols *symbols, Symbol symbol) {
    if (symbol.name && *symbol.name)
        symbols->symbols[symbols->count++] = symbol;
}

static bool list_symbols(Symbols *symbols) {
    Import *import = symbols->import;
    const Onnx__GraphProto *graph = import->model->graph;
    size_t room = graph->n_initializer + 1;
    for (size_t i = 0; i < graph->n_node; i++)
        room += graph->node[i]->n_output;
    symbols->symbols = import_try_allocate(import, room, sizeof(Symbol));
    if (!symbols->symbols)
        return false;
    for (size_t i = 0; i < graph->n_initializer; i++)
        add_symbol(symbols, (Symbol){graph->initializer[i]->name, .tensor = graph->initializer[i]});
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t j = 0; j < graph->node[i]->n_output; j++)
            add_symbol(symbols, (Symbol){graph->node[i]->output[j], .node = graph->node[i]});
    qsort(symbols->symbols, symbols->count, sizeof(Symbol), by_name);
    for (size_t i = 1; i < symbols->count; i++) {
        const Symbol *pair = &symbols->symbols[i - 1];
        if (by_name(pair, pair + 1) == 0 && (pair[0].node || pair[1].node))
            return import_fail(import, NULL, "\"%.100s\" is defined twice; the file is damaged",
                               pair->name);
    }
    return true;
}

// Older files list their weights among the inputs.
static const Onnx__ValueInfoProto *picture_input(const Symbols *symbols) {
    const Onnx__GraphProto *graph = symbols->import->model->graph;
    const Onnx__ValueInfoProto *found = NULL;
    int count = 0;
    for (size_t i = 0; i < graph->n_input; i++)
        if (!symbol_named(symbols, graph->input[i]->name) && count++ == 0)
            found = graph->input[i];
    if (count != 1)
        import_fail(symbols->import, NULL,
                    "the model has %d inputs; nn runs models that take just a picture", count);
    return count == 1 ? found : NULL;
}

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3;
}

static bool add_input(Symbols *symbols, Translation *translation) {
    Import *import = symbols->import;
    const Onnx__ValueInfoProto *info = picture_input(symbols);
    if (!info)
        return false;
    const Onnx__TypeProto__Tensor *tensor =
        info->type && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE
            ? info->type->tensor_type
            : NULL;
    if (!tensor || !tensor->shape || tensor->shape->n_dim != 4)
        return import_fail(import, NULL, "its input is no batch of pictures, N x C x H x W");
    int64_t sizes[4];
    for (int i = 0; i < 4; i++) {
        const Onnx__TensorShapeProto__Dimension *axis = tensor->shape->dim[i];
        bool is_fixed = axis->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        sizes[i] = is_fixed && axis->dim_value > 0 ? axis->dim_value : 0;
    }
    bool channels_are_last = is_channel_count(sizes[3]) && !is_channel_count(sizes[1]);
    Dims dims = channels_are_last ? DIMS(sizes[0], sizes[3], sizes[1], sizes[2])
                                  : DIMS(sizes[0], sizes[1], sizes[2], sizes[3]);
    int64_t defaults[] = {1, 3, DEFAULT_SIDE, DEFAULT_SIDE};
    translation->size_is_guessed =
        !onnx_stored_size(import, &defaults[2], &defaults[3]) && !dims.size[2] && !dims.size[3];
    for (int i = 0; i < 4; i++)
        dims.size[i] = dims.size[i] ? dims.size[i] : defaults[i];
    if (dims.size[0] > MAX_BATCH || dims.size[1] > MAX_CHANNELS || dims.size[2] > MAX_EXTENT ||
        dims.size[3] > MAX_EXTENT)
        return import_fail(import, NULL,
                           "its input, %s, is over the limit of %d pictures or %d pixels a side",
                           dims_text(import, &dims), MAX_BATCH, MAX_EXTENT);
    import->batch = dims.size[0];
    translation->takes_bytes = tensor->elem_type == ONNX_TYPE(UINT8);
    Value *input = translation->input = value_create(import, KIND_INPUT, dims, NULL, 0);
    if (channels_are_last)
        input = value_transpose(import, input, (int64_t[]){0, 2, 3, 1});
    add_symbol(symbols, (Symbol){info->name, .value = input});
    qsort(symbols->symbols, symbols->count, sizeof(Symbol), by_name);
    return !import->failed;
}

static bool is_any_of(const OnnxNode *node, const char *const *types) {
    while (*types && !node_is(node, *types))
        types++;
    return *types;
}

// Choosing among a head's boxes is nn's own work, so those nodes are noted and not translated.
static Value *selection(const Call *call) {
    static const char *const starts[] = {"TopK",    "ArgMax",           "NonMaxSuppression",
                                         "NonZero", "EfficientNMS_TRT", NULL};
    static const char *const layers[] = {"Conv", "ConvTranspose", "ConvInteger", "QLinearConv",
                                         "Gemm", "GridSample",    "RoiAlign",    NULL};
    Value **inputs = import_allocate(call->import, (size_t)call->input_count, sizeof(Value *));
    bool selects = is_any_of(call->node, starts), is_constant = true;
    for (int i = 0; i < call->input_count; i++) {
        inputs[i] = call->in[i] ? call->in[i] : value_integers(call->import, NULL, DIMS(0));
        selects |= inputs[i]->kind == KIND_SELECTED;
        is_constant &= inputs[i]->is_constant;
    }
    if (!selects || is_constant)
        return NULL;
    if (is_any_of(call->node, layers))
        return value_fail(call->import, "a layer follows the choice of boxes, as in two-stage and "
                                        "DETR models; nn runs the detectors in docs/onnx.md");
    Value *value = value_create(call->import, KIND_SELECTED, (Dims){0}, inputs, call->input_count);
    for (size_t i = 0; i < call->node->n_output; i++)
        call->out[i] = value;
    return value;
}

static bool is_known_domain(const char *domain) {
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0 ||
           strcmp(domain, "com.microsoft") == 0;
}

static Value *translate_call(Call *call) {
    const OnnxNode *node = call->node;
    Value *selected = selection(call);
    if (selected)
        return selected;
    const Operator *entry =
        node->op_type && is_known_domain(node->domain) ? operator_named(node->op_type) : NULL;
    if (!entry)
        return value_fail(call->import,
                          "nn has no such operator. Simplifying the model with onnxslim may remove "
                          "it; docs/onnx.md lists the models and operators that nn takes");
    int required = entry->required_inputs == ALL_INPUTS ? call->input_count + !call->input_count
                                                        : entry->required_inputs;
    for (int i = 0; i < required; i++)
        if (!call->in[i])
            return value_fail(call->import, "input %d is missing; the file is damaged", i);
    call->variant = entry->variant;
    return entry->translate(call);
}

static Value *value_named(Symbols *symbols, const char *name, const OnnxNode *reader, int depth);

static void translate_node(Symbols *symbols, const OnnxNode *node, int depth) {
    Import *import = symbols->import;
    Value **slots = import_try_allocate(import, node->n_input + MIN_CALL_INPUTS + node->n_output,
                                        sizeof(Value *));
    if (!slots)
        return;
    Call call = {import, node, slots + node->n_output, (int)node->n_input, slots, 0};
    for (int i = 0; i < call.input_count && !import->failed; i++)
        if (*node->input[i])
            call.in[i] = value_named(symbols, node->input[i], node, depth + 1);
    if (import->failed)
        return;
    import->node = node;
    call.out[0] = translate_call(&call);
    import->node = NULL;
    for (size_t i = 0; i < node->n_output; i++)
        if (*node->output[i])
            symbol_named(symbols, node->output[i])->value = call.out[i];
}

// NULL after a failure.
static Value *value_named(Symbols *symbols, const char *name, const OnnxNode *reader, int depth) {
    Import *import = symbols->import;
    Symbol *symbol = symbol_named(symbols, name);
    if (!symbol) {
        import_fail(import, reader, "nothing defines \"%.100s\"; the file is damaged",
                    name ? name : "");
        return NULL;
    }
    if (symbol->value)
        return symbol->value;
    if (symbol->is_pending)
        import_fail(import, reader, "the graph has a cycle through \"%.100s\"; the file is damaged",
                    name);
    else if (depth > MAX_ONNX_DEPTH)
        import_fail(import, NULL, "the graph is over the limit of %d operations in a row",
                    MAX_ONNX_DEPTH);
    if (import->failed)
        return NULL;
    symbol->is_pending = true;
    if (symbol->tensor)
        symbol->value = onnx_file_tensor(import, symbol->tensor);
    else
        translate_node(symbols, symbol->node, depth);
    if (!symbol->value)
        import_fail(import, symbol->node, "nn does not compute its output \"%.100s\"", name);
    return import->failed ? NULL : symbol->value;
}

bool translate_graph(Import *import, Translation *translation) {
    const Onnx__GraphProto *graph = import->model->graph;
    Symbols symbols = {.import = import};
    if (graph->n_node > MAX_ONNX_NODES)
        return import_fail(import, NULL, "the graph is over the limit of %d nodes", MAX_ONNX_NODES);
    if (!list_symbols(&symbols) || !add_input(&symbols, translation))
        return false;
    if (graph->n_output == 0)
        return import_fail(import, NULL, "the model has no output");
    translation->outputs = import_try_allocate(import, graph->n_output, sizeof(Value *));
    for (size_t i = 0; i < graph->n_output && !import->failed; i++)
        translation->outputs[translation->output_count++] =
            value_named(&symbols, graph->output[i]->name, NULL, 0);
    return !import->failed;
}
