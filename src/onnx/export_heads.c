#include "onnx/export_heads.h"

#include "onnx/export_nodes.h"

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
    return (Slots){
        head, grid, count,
        onnx_reshape(onnx, pixels, INTS(BATCH, count, grid.channels / head->anchor_count))};
}

static Name gathered(OnnxBuilder *onnx, const Slots *slots, Ints indices) {
    return onnx_gather(onnx, slots->values, AXIS_VALUES, indices);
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

// A pair of numbers for each slot: its cell's column and row, plus `offset`.
static Name cells_of(OnnxBuilder *onnx, const Slots *slots, float offset) {
    float(*cells)[2] = graph_allocate(onnx->graph, sizeof *cells * slots->count);
    for (int i = 0; i < slots->count; i++) {
        int cell = i / slots->head->anchor_count, row = cell / slots->grid.width;
        cells[i][0] = (float)(cell % slots->grid.width) + offset;
        cells[i][1] = (float)row + offset;
    }
    return onnx_floats(onnx, *cells, INTS(slots->count, 2));
}

static Name pair(OnnxBuilder *onnx, float x, float y) {
    float *numbers = graph_allocate(onnx->graph, 2 * sizeof *numbers);
    numbers[0] = x;
    numbers[1] = y;
    return onnx_floats(onnx, numbers, INTS(2));
}

static Name in_fractions(OnnxBuilder *onnx, const Slots *slots, Name cells) {
    return NODE(onnx, "Div", cells,
                pair(onnx, (float)slots->grid.width, (float)slots->grid.height));
}

// As side_distance.
static Name bin_means(OnnxBuilder *onnx, const Slots *slots) {
    const Head *head = slots->head;
    Name bins = onnx_reshape(onnx, slots->values, INTS(BATCH, 4L * slots->count, head->bins));
    Name means = NODE(onnx, "MatMul", onnx_softmax(onnx, bins, AXIS_VALUES),
                      onnx_floats(onnx, head->bin_values, INTS(head->bins, 1)));
    return onnx_reshape(onnx, means, INTS(BATCH, slots->count, 4));
}

static Name anchor_sizes(OnnxBuilder *onnx, const Slots *slots, int scale) {
    const Head *head = slots->head;
    float(*sizes)[2] = graph_allocate(onnx->graph, sizeof *sizes * slots->count);
    for (int i = 0; i < slots->count; i++)
        memcpy(sizes[i], head->anchors[scale * head->anchor_count + i % head->anchor_count],
               sizeof *sizes);
    return onnx_floats(onnx, *sizes, INTS(slots->count, 2));
}

// As prediction_box.
static Name split_boxes_of(OnnxBuilder *onnx, const Slots *slots, int scale) {
    const Head *head = slots->head;
    Name values = head->bins > 1 ? bin_means(onnx, slots) : slots->values;
    if (head->kind == HEAD_YOLOV5)
        values = onnx_with_scalar(onnx, "Mul", NODE(onnx, "Sigmoid", values), 2);
    Name offset = onnx_slice(onnx, values, AXIS_VALUES, 0, 2);
    Name size = onnx_slice(onnx, values, AXIS_VALUES, 2, 2);
    float middle = head->kind == HEAD_DISTANCES ? .5F : head->kind == HEAD_YOLOV5 ? -.5F : 0;
    if (head->kind == HEAD_DISTANCES) {
        Name before = offset, after = size;
        offset = onnx_with_scalar(onnx, "Div", NODE(onnx, "Sub", after, before), 2);
        size = in_fractions(onnx, slots, NODE(onnx, "Add", before, after));
    } else if (head->kind == HEAD_YOLOX) {
        size = in_fractions(onnx, slots, NODE(onnx, "Exp", size));
    } else {
        size = NODE(onnx, "Mul", size, size);
        size = NODE(onnx, "Mul", size, anchor_sizes(onnx, slots, scale));
    }
    Name centre =
        in_fractions(onnx, slots, NODE(onnx, "Add", offset, cells_of(onnx, slots, middle)));
    return onnx_concat(onnx, (Name[]){centre, size}, 2, AXIS_VALUES);
}

// `unit` is the input's size in the units wanted.
static Name keypoints_of(OnnxBuilder *onnx, const Slots *slots, Shape unit) {
    const Head *head = slots->head;
    int count = head->keypoint_count, values = head->keypoint_values;
    Name all = onnx_reshape(onnx, slots->values, INTS(BATCH, slots->count, count, values));
    Name cells =
        onnx_reshape(onnx, cells_of(onnx, slots, head->keypoint_offset), INTS(slots->count, 1, 2));
    Name points =
        onnx_with_scalar(onnx, "Mul", onnx_slice(onnx, all, 3, 0, 2), head->keypoint_scale);
    points = NODE(onnx, "Add", points, cells);
    Name parts[2] = {NODE(onnx, "Mul", points,
                          pair(onnx, (float)unit.width / (float)slots->grid.width,
                               (float)unit.height / (float)slots->grid.height))};
    if (values == 3)
        parts[1] = NODE(onnx, "Sigmoid", onnx_slice(onnx, all, 3, 2, 1));
    return onnx_reshape(onnx, onnx_concat(onnx, parts, values - 1, 3),
                        INTS(BATCH, slots->count, (int64_t)count * values));
}

static Slots part_of(OnnxBuilder *onnx, HeadPart part, int scale) {
    const GraphOutput *outputs = onnx->graph->outputs;
    return slots_of(onnx, &outputs[outputs->head->first_input[part] + scale]);
}

// Each gives the number of its boxes.
static int decode_split_scale(OnnxBuilder *onnx, int scale, Shape unit, Name parts[DECODED_PARTS]) {
    Slots boxes = part_of(onnx, PART_BOXES, scale);
    parts[DECODED_BOXES] = split_boxes_of(onnx, &boxes, scale);
    parts[DECODED_SCORES] = NODE(onnx, "Sigmoid", part_of(onnx, PART_SCORES, scale).values);
    if (head_has(boxes.head, PART_OBJECTNESS))
        parts[DECODED_SCORES] =
            NODE(onnx, "Mul", parts[DECODED_SCORES],
                 NODE(onnx, "Sigmoid", part_of(onnx, PART_OBJECTNESS, scale).values));
    if (head_has(boxes.head, PART_KEYPOINTS)) {
        Slots keypoints = part_of(onnx, PART_KEYPOINTS, scale);
        parts[DECODED_KEYPOINTS] = keypoints_of(onnx, &keypoints, unit);
    }
    if (head_has(boxes.head, PART_MASKS))
        parts[DECODED_MASKS] = part_of(onnx, PART_MASKS, scale).values;
    return boxes.count;
}

static int decode_darknet_head(OnnxBuilder *onnx, const GraphOutput *output,
                               Name parts[DECODED_PARTS]) {
    onnx->origin = output->origin;
    Slots slots = slots_of(onnx, output);
    parts[DECODED_BOXES] = boxes_of(onnx, &slots);
    parts[DECODED_SCORES] = scores_of(onnx, &slots);
    return slots.count;
}

Decoded onnx_decode_heads(OnnxBuilder *onnx, bool in_pixels) {
    Graph *graph = onnx->graph;
    const Head *head = graph->outputs->head;
    Shape unit = in_pixels ? graph->network->input : (Shape){1, 1, 1};
    int scales = head_is_split(head) ? head->scale_count : graph->output_count;
    Decoded decoded = {.sizes = {4, head->classes, head->keypoint_count * head->keypoint_values,
                                 head->mask_count}};
    Name *pieces = graph_allocate(graph, sizeof *pieces * DECODED_PARTS * scales);
    for (int scale = 0; scale < scales; scale++) {
        Name parts[DECODED_PARTS] = {0};
        decoded.count += head_is_split(head)
                             ? decode_split_scale(onnx, scale, unit, parts)
                             : decode_darknet_head(onnx, &graph->outputs[scale], parts);
        for (int i = 0; i < DECODED_PARTS; i++)
            pieces[i * scales + scale] = parts[i];
    }
    for (int i = 0; i < DECODED_PARTS; i++)
        if (decoded.sizes[i])
            decoded.parts[i] = onnx_concat(onnx, pieces + i * scales, scales, AXIS_SLOTS);
    if (in_pixels) {
        float *sides = graph_allocate(graph, 4 * sizeof *sides);
        for (int i = 0; i < 4; i++)
            sides[i] = (float)(i % 2 ? unit.height : unit.width);
        decoded.parts[DECODED_BOXES] =
            NODE(onnx, "Mul", decoded.parts[DECODED_BOXES], onnx_floats(onnx, sides, INTS(4)));
    }
    return decoded;
}
