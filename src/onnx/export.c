#include "onnx/export.h"

#include "base/file.h"
#include "model/lower.h"
#include "onnx/export_heads.h"
#include "onnx/export_metadata.h"
#include "onnx/export_nodes.h"
#include "passes/passes.h"

// Old enough for any runtime in use.
enum { IR_VERSION = 7, OPSET_VERSION = 13 };
// Protobuf's readers take no more.
#define MAX_MODEL_BYTES ((size_t)INT_MAX)

static void add_detections(OnnxBuilder *onnx, OnnxLayout layout) {
    const Network *network = onnx->graph->network;
    Decoded decoded = onnx_decode_heads(onnx, layout == LAYOUT_ULTRALYTICS);
    static const char *const names[] = {"boxes", "scores", "keypoints", "masks"};
    Name parts[DECODED_PARTS];
    int count = 0;
    int64_t columns = 0;
    for (int i = 0; i < DECODED_PARTS; i++) {
        if (!decoded.sizes[i])
            continue;
        if (layout == LAYOUT_NN)
            onnx_add_output(onnx, names[i], decoded.parts[i],
                            INTS(BATCH, decoded.count, decoded.sizes[i]));
        parts[count++] = decoded.parts[i];
        columns += decoded.sizes[i];
    }
    if (layout == LAYOUT_ULTRALYTICS)
        onnx_add_output(onnx, "output0",
                        onnx_transpose(onnx, onnx_concat(onnx, parts, count, 2), INTS(0, 2, 1)),
                        INTS(BATCH, columns, decoded.count));
    const Head *head = network_last_head(network)->head;
    if (!head->mask_count)
        return;
    Tensor prototypes = onnx->graph->outputs[head->first_input[PART_PROTOTYPES]].tensor;
    Shape shape = tensor_shape(onnx->graph, prototypes);
    onnx_add_output(onnx, layout == LAYOUT_NN ? "prototypes" : "output1",
                    onnx_value(onnx, prototypes),
                    INTS(BATCH, shape.channels, shape.height, shape.width));
}

static bool add_outputs(OnnxBuilder *onnx, OnnxLayout layout, Error *error) {
    const GraphOutput *output = &onnx->graph->outputs[0];
    onnx->origin = output->origin;
    if (output->head) {
        add_detections(onnx, layout);
        return true;
    }
    Shape shape = tensor_shape(onnx->graph, output->tensor);
    Name value = onnx_value(onnx, output->tensor);
    if (shape.height == 1 && shape.width == 1)
        onnx_add_output(onnx, layout == LAYOUT_NN ? "scores" : "output0",
                        NODE(onnx, "Flatten", value), INTS(BATCH, shape.channels));
    else if (layout == LAYOUT_NN)
        onnx_add_output(onnx, "output", value,
                        INTS(BATCH, shape.channels, shape.height, shape.width));
    else
        return FAIL(error,
                    "%s is no detector or classifier, so it has no Ultralytics layout; leave "
                    "out --layout",
                    onnx->graph->network->cfg->path);
    return true;
}

// Every export takes RGB from 0 to 1, so the graph does what [net] asks beyond that.
static Name normalized_input(OnnxBuilder *onnx) {
    const Network *network = onnx->graph->network;
    const Preprocessing *wanted = &network->preprocessing;
    int channels = network->input.channels;
    Name x = "images";
    if (channels > MAX_PICTURE_CHANNELS)
        return x;
    bool swaps = wanted->is_bgr && channels == 3, scales = false, shifts = false;
    float *scale = graph_allocate(onnx->graph, 2 * sizeof *scale * channels),
          *shift = scale + channels;
    for (int c = 0; c < channels; c++) {
        scale[c] = 255 * wanted->scale[swaps ? 2 - c : c];
        shift[c] = wanted->shift[swaps ? 2 - c : c];
        scales |= fabsf(scale[c] - 1) > 1e-6F;
        shifts |= shift[c] != 0;
    }
    if (scales)
        x = NODE(onnx, "Mul", x, onnx_floats(onnx, scale, INTS(channels, 1, 1)));
    if (shifts)
        x = NODE(onnx, "Add", x, onnx_floats(onnx, shift, INTS(channels, 1, 1)));
    return swaps ? onnx_gather(onnx, x, 1, INTS(2, 1, 0)) : x;
}

typedef struct {
    ProtobufCBuffer buffer;
    FILE *stream;
} StreamBuffer;

static void append_to_stream(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    fwrite(bytes, 1, size, ((StreamBuffer *)buffer)->stream);
}

static bool write_model(OnnxBuilder *onnx, const char *path, Error *error) {
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT, *opsets[] = {&opset};
    opset.has_version = true;
    opset.version = OPSET_VERSION;
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer_name = "nn";
    model.opset_import = opsets;
    model.n_opset_import = 1;
    model.graph = &onnx->message;
    model.metadata_props = onnx->metadata;
    model.n_metadata_props = onnx->metadata_count;
    size_t bytes = onnx__model_proto__get_packed_size(&model);
    if (bytes > MAX_MODEL_BYTES)
        return FAIL(error, "%s: the model takes %.0f MiB, over the limit of 2048 for an ONNX file",
                    path, mebibytes(bytes));
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    StreamBuffer sink = {{append_to_stream}, file.stream};
    onnx__model_proto__pack_to_buffer(&model, &sink.buffer);
    return atomic_file_commit(&file, FILE_ORDINARY, error);
}

static size_t weight_bytes(const Graph *graph) {
    size_t bytes = 0;
    for (int i = 0; i < graph->storage_count; i++)
        if (graph->storages[i].values)
            bytes += storage_bytes(&graph->storages[i]);
    return bytes;
}

static bool translate(OnnxBuilder *onnx, OnnxLayout layout, Error *error) {
    Graph *graph = onnx->graph;
    Shape input = graph->network->input;
    onnx->message.name = "network";
    onnx->values = graph_allocate(graph, sizeof(Name) * graph->storage_count);
    onnx->origin = &graph->network->origins[0];
    onnx->values[graph->input.storage] = normalized_input(onnx);
    onnx_add_input(onnx, "images", INTS(BATCH, input.channels, input.height, input.width));
    return onnx_add_nodes(onnx, error) && add_outputs(onnx, layout, error);
}

bool onnx_write(const Network *network, const OnnxOptions *options, const char *path,
                Error *error) {
    Graph *graph = graph_lower(network, 1, NULL, 0);
    graph_prune(graph);
    float *weights = try_alloc(weight_bytes(graph), error);
    OnnxBuilder onnx = {ONNX__GRAPH_PROTO__INIT, .graph = graph, .weight_room = weights};
    onnx.batch = options->batch;
    onnx.is_int8 = options->is_int8;
    // Ultralytics takes a batch with a name to mean that the height and width are dynamic too.
    onnx.batch_name = options->layout == LAYOUT_NN ? "N" : NULL;
    onnx_add_metadata(&onnx, &options->names, options->layout);
    bool ok =
        weights && translate(&onnx, options->layout, error) && write_model(&onnx, path, error);
    onnx_builder_free(&onnx);
    free(weights);
    graph_free(graph);
    return ok;
}
