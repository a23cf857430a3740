#include "onnx/export.h"

#include "base/file.h"
#include "model/lower.h"
#include "onnx/export_nodes.h"
#include "passes/passes.h"

// Old enough for any runtime in use.
enum { IR_VERSION = 7, OPSET_VERSION = 13 };
// Protobuf's readers take no more.
#define MAX_MODEL_BYTES ((size_t)INT_MAX)

// A head's input as [N, slots, values].
typedef struct {
    const Head *head;
    Shape grid;
    int count;
    Name values;
} Slots;

enum { AXIS_SLOTS = 1, AXIS_VALUES };

static Slots slots_of(OnnxBuilder *onnx, const GraphOutput *output) {
    const Head *head = output->head;
    Shape grid = tensor_shape(onnx->graph, output->tensor);
    int count = grid.height * grid.width * head->anchor_count;
    Name pixels = onnx_transpose(onnx, onnx_value(onnx, output->tensor), INTS(0, 2, 3, 1));
    return (Slots){head, grid, count,
                   onnx_reshape(onnx, pixels, INTS(BATCH, count, head_slot_values(head)))};
}

static Name gathered(OnnxBuilder *onnx, const Slots *slots, Ints indices) {
    Name result = NODE(onnx, "Gather", slots->values, onnx_ints(onnx, indices));
    onnx_set_int(onnx, "axis", AXIS_VALUES);
    return result;
}

static Name probabilities(OnnxBuilder *onnx, const Head *head, Name x) {
    return head->new_coords ? x : NODE(onnx, "Sigmoid", x);
}

// As slot_box.
static Name boxes_of(OnnxBuilder *onnx, const Slots *slots) {
    const Head *head = slots->head;
    float(*corners)[2] = graph_allocate(onnx->graph, sizeof *corners * slots->count);
    float(*anchors)[2] = graph_allocate(onnx->graph, sizeof *anchors * slots->count);
    float *cells = graph_allocate(onnx->graph, 2 * sizeof *cells);
    cells[0] = (float)slots->grid.width;
    cells[1] = (float)slots->grid.height;
    View grid = {.height = slots->grid.height, .width = slots->grid.width};
    for (int i = 0; i < slots->count; i++) {
        Slot slot = head_slot(head, &grid, 0, i);
        for (int axis = 0; axis < 2; axis++) {
            corners[i][axis] = (float)(axis ? slot.y : slot.x) - (head->scale_xy - 1) / 2;
            anchors[i][axis] = head->anchors[slot.anchor][axis] * (head->new_coords ? 4.F : 1.F);
        }
    }
    int64_t step = head_box_values(head) / 4;
    Name size = gathered(onnx, slots, INTS(2 * step, 3 * step));
    size = head->new_coords ? NODE(onnx, "Mul", size, size) : NODE(onnx, "Exp", size);
    size = NODE(onnx, "Mul", size, onnx_floats(onnx, *anchors, INTS(slots->count, 2)));
    Name centre = probabilities(onnx, head, gathered(onnx, slots, INTS(0, step)));
    centre = onnx_with_scalar(onnx, "Mul", centre, head->scale_xy);
    centre = NODE(onnx, "Add", centre, onnx_floats(onnx, *corners, INTS(slots->count, 2)));
    centre = NODE(onnx, "Div", centre, onnx_floats(onnx, cells, INTS(2)));
    if (head->centre_shift != 0)
        centre = NODE(onnx, "Add", centre, onnx_with_scalar(onnx, "Mul", size, head->centre_shift));
    return onnx_concat(onnx, (Name[]){centre, size}, 2, AXIS_VALUES);
}

// As slot_score.
static Name scores_of(OnnxBuilder *onnx, const Slots *slots) {
    const Head *head = slots->head;
    int objectness = head_box_values(head);
    Name factor = probabilities(onnx, head, gathered(onnx, slots, INTS(objectness)));
    if (head->kind == HEAD_GAUSSIAN) {
        Name doubts = NODE(onnx, "Sigmoid", gathered(onnx, slots, INTS(1, 3, 5, 7)));
        Name doubt = onnx_reduce(onnx, "ReduceMean", doubts, INTS(AXIS_VALUES));
        factor = NODE(onnx, "Mul", factor, NODE(onnx, "Sub", onnx_scalar(onnx, 1), doubt));
    }
    Name classes = onnx_slice(onnx, slots->values, AXIS_VALUES, objectness + 1, head->classes);
    if (head->kind != HEAD_REGION)
        classes = probabilities(onnx, head, classes);
    else if (head->softmax)
        classes = onnx_softmax(onnx, classes, AXIS_VALUES);
    return NODE(onnx, "Mul", factor, classes);
}

static void add_detections(OnnxBuilder *onnx) {
    Graph *graph = onnx->graph;
    int heads = graph->output_count;
    Name *boxes = graph_allocate(graph, 2 * sizeof *boxes * heads), *scores = boxes + heads;
    int64_t count = 0;
    for (int i = 0; i < heads; i++) {
        onnx->origin = graph->outputs[i].origin;
        Slots slots = slots_of(onnx, &graph->outputs[i]);
        boxes[i] = boxes_of(onnx, &slots);
        scores[i] = scores_of(onnx, &slots);
        count += slots.count;
    }
    onnx_add_output(onnx, "boxes", onnx_concat(onnx, boxes, heads, AXIS_SLOTS),
                    INTS(BATCH, count, 4));
    onnx_add_output(onnx, "scores", onnx_concat(onnx, scores, heads, AXIS_SLOTS),
                    INTS(BATCH, count, network_class_count(graph->network)));
}

static void add_outputs(OnnxBuilder *onnx) {
    const GraphOutput *output = &onnx->graph->outputs[0];
    if (output->head) {
        add_detections(onnx);
        return;
    }
    onnx->origin = output->origin;
    Shape shape = tensor_shape(onnx->graph, output->tensor);
    Name value = onnx_value(onnx, output->tensor);
    if (shape.height == 1 && shape.width == 1)
        onnx_add_output(onnx, "scores", NODE(onnx, "Flatten", value), INTS(BATCH, shape.channels));
    else
        onnx_add_output(onnx, "output", value,
                        INTS(BATCH, shape.channels, shape.height, shape.width));
}

typedef struct {
    ProtobufCBuffer buffer;
    FILE *stream;
} StreamBuffer;

static void append_to_stream(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    fwrite(bytes, 1, size, ((StreamBuffer *)buffer)->stream);
}

static bool write_model(Onnx__GraphProto *graph, const char *path, Error *error) {
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT, *opsets[] = {&opset};
    opset.has_version = true;
    opset.version = OPSET_VERSION;
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer_name = "nn";
    model.opset_import = opsets;
    model.n_opset_import = 1;
    model.graph = graph;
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

static bool translate(OnnxBuilder *onnx, Error *error) {
    Graph *graph = onnx->graph;
    Shape input = graph->network->input;
    onnx->message.name = "network";
    onnx->values = graph_allocate(graph, sizeof(Name) * graph->storage_count);
    onnx->values[graph->input.storage] = "images";
    onnx_add_input(onnx, "images", INTS(BATCH, input.channels, input.height, input.width));
    if (!onnx_add_nodes(onnx, error))
        return false;
    add_outputs(onnx);
    return true;
}

bool onnx_write(const Network *network, const char *path, Error *error) {
    Graph *graph = graph_lower(network, 1, NULL, 0);
    graph_prune(graph);
    float *weights = try_alloc(weight_bytes(graph), error);
    OnnxBuilder onnx = {ONNX__GRAPH_PROTO__INIT, .graph = graph, .weight_room = weights};
    bool ok = weights && translate(&onnx, error) && write_model(&onnx.message, path, error);
    onnx_builder_free(&onnx);
    free(weights);
    graph_free(graph);
    return ok;
}
