// Finds a detector's head, and adds it to the plan as [detect] or as a [yolo] for each scale.
#include "onnx/import/file.h"
#include "onnx/import/head.h"
#include "onnx/import/lower.h"

typedef struct {
    Plan *plan;
    FoundHead *head;
    Selection selection;
    // The branches of each scale.
    const Branch *scales[MAX_ROW_GROUPS][MAX_ROW_GROUPS];
    int scale_count, anchor_count;
} HeadBuilder;

static bool fit_table(HeadBuilder *builder) {
    FoundHead *head = builder->head;
    BoxTable *table = &head->table;
    table->group_count = 0;
    if (!table_group_rows(table))
        return false;
    const Selection *selection = &builder->selection;
    for (int column = 0; column < table->column_count; column++) {
        if (column && table->columns[column].tensor == table->columns[column - 1].tensor)
            continue;
        head->box_column = column;
        bool may_be_undecoded = column == 0 && !selection->has_nms && !selection->has_top_k;
        if (head_fit_boxes(head, may_be_undecoded) && head_fit_columns(head))
            return true;
    }
    return false;
}

// The first output usually has it all, and any others are for training or are mask prototypes. Else
// the boxes, scores and so on are an output each.
static bool find_head(HeadBuilder *builder, Value *const *outputs, int count) {
    Import *import = builder->plan->import;
    Selection *selection = &builder->selection;
    for (int i = 0, taken = 0; i < count && !import->failed; i++) {
        selection_add(import, selection, outputs[i]);
        if (i + 1 < count && (i > 0 || outputs[i + 1]->is_selective))
            continue;
        bool has_grown = false;
        for (; taken < selection->candidate_count; taken++)
            has_grown |= table_add_columns(&builder->head->table, selection->candidates[taken]);
        if (has_grown && fit_table(builder))
            return true;
    }
    return false;
}

static bool group_by_scale(HeadBuilder *builder) {
    const BoxTable *table = &builder->head->table;
    Cell planes[MAX_ROW_GROUPS];
    int counts[MAX_ROW_GROUPS] = {0};
    bool has_anchors = builder->head->decoding >= BOXES_YOLOV5;
    for (int i = 0; i < table->group_count; i++) {
        Cell plane = table->groups[i].plane;
        int scale = builder->scale_count - 1;
        if (scale < 0 || !has_anchors || planes[scale].height != plane.height ||
            planes[scale].width != plane.width)
            planes[scale = builder->scale_count++] = plane;
        builder->scales[scale][counts[scale]++] = &builder->head->branches[i];
    }
    builder->anchor_count = counts[0];
    for (int i = 0; i < builder->scale_count; i++)
        if (counts[i] != counts[0])
            return false;
    return true;
}

// The parts of each anchor in turn.
static Feature *scale_feature(const HeadBuilder *builder, int scale, const HeadPart *parts,
                              int part_count) {
    const int *sizes = builder->head->sizes;
    int total = 0, count = 0;
    for (int i = 0; i < part_count; i++)
        total += sizes[parts[i]] * builder->anchor_count;
    Feature *feature = feature_create(builder->plan, total);
    for (int anchor = 0; anchor < builder->anchor_count; anchor++) {
        for (const HeadPart *part = parts; part < parts + part_count; part++) {
            const Logit *logits = builder->scales[scale][anchor]->logits[*part];
            for (int i = 0; i < sizes[*part]; i++) {
                Draft *layer = lower_layer(builder->plan, logits[i].layer);
                if (!layer)
                    return NULL;
                feature->channels[count++] = (Channel){.layer = layer, .index = logits[i].channel};
            }
        }
    }
    return feature;
}

static void add_anchors(const HeadBuilder *builder, Draft *draft) {
    for (int scale = 0; scale < builder->scale_count; scale++) {
        for (int i = 0; i < builder->anchor_count; i++) {
            const double *anchor = builder->scales[scale][i]->anchor;
            draft_add_keys(builder->plan, draft, "%s%.6g,%.6g",
                           scale || i ? "," : "anchors=", anchor[0], anchor[1]);
        }
    }
    draft_add_keys(builder->plan, draft, "\n");
}

static bool add_yolo_layer(const HeadBuilder *builder, int scale) {
    Plan *plan = builder->plan;
    Feature *input =
        scale_feature(builder, scale, (HeadPart[]){PART_BOXES, PART_OBJECTNESS, PART_SCORES}, 3);
    if (!input)
        return false;
    bool is_squared = builder->head->decoding == BOXES_YOLOV5;
    if (is_squared) {
        Draft *logistic = plan_add(plan, "activation", feature_shape(input), input);
        logistic->has_activation = true;
        logistic->activation = ACTIVATION_LOGISTIC;
        input = feature_of_layer(plan, logistic);
    }
    Draft *draft = plan_add(plan, "yolo", feature_shape(input), input);
    int anchors = builder->anchor_count;
    draft_add_keys(plan, draft, "classes=%d\nnum=%d\nmask=", builder->head->sizes[PART_SCORES],
                   builder->scale_count * anchors);
    for (int i = 0; i < anchors; i++)
        draft_add_keys(plan, draft, "%d%s", scale * anchors + i, i + 1 < anchors ? "," : "\n");
    add_anchors(builder, draft);
    draft_add_keys(plan, draft, "scale_x_y=%g\n%sbest_class=1\n",
                   builder->scales[scale][0]->scale_xy, is_squared ? "new_coords=1\n" : "");
    return true;
}

// As "p3.box", for the layer that gives all of a part at stride 8.
static void label_part(const HeadBuilder *builder, const Feature *feature, const char *part) {
    Draft *layer = feature->channels[0].layer;
    if (layer->shape.channels != feature->count)
        return;
    while (layer->only_scales && layer->input->channels[0].layer->section)
        layer = layer->input->channels[0].layer;
    int level = (int)lround(log2((double)builder->head->input.width / layer->shape.width));
    layer->label = import_format(builder->plan->import, "p%d.%s", max_int(level, 0), part);
}

static void add_decoding_keys(const HeadBuilder *builder, Draft *draft) {
    Plan *plan = builder->plan;
    const FoundHead *head = builder->head;
    int bins = head->sizes[PART_BOXES] / 4;
    draft_add_keys(plan, draft, "classes=%d\n", head->sizes[PART_SCORES]);
    if (head->decoding != BOXES_DISTANCES)
        draft_add_keys(plan, draft, "decoding=%s\n",
                       head->decoding == BOXES_YOLOX ? "yolox" : "yolov5");
    if (head->decoding == BOXES_YOLOV5)
        add_anchors(builder, draft);
    bool bins_are_whole = true;
    for (int i = 0; bins > 1 && i < bins; i++)
        bins_are_whole &= fabs(head->bin_values[i] - i) < 1e-4;
    if (bins > 1)
        draft_add_keys(plan, draft, "bins=%d\n", bins);
    for (int i = 0; !bins_are_whole && i < bins; i++)
        draft_add_keys(plan, draft, "%s%g%s",
                       i ? "," : "bin_values=", round(head->bin_values[i] * 1e4) / 1e4,
                       i + 1 < bins ? "" : "\n");
    if (head->sizes[PART_KEYPOINTS])
        draft_add_keys(plan, draft, "keypoint_values=%d\nkeypoint_scale=%g\nkeypoint_offset=%g\n",
                       head->keypoint_values, head->keypoint_scale, head->keypoint_offset);
}

// The rows of a first output of N x rows x columns, or 0.
static int64_t declared_rows(const Import *import) {
    const Onnx__TypeProto *type = import->model->graph->output[0]->type;
    if (!type || type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return 0;
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    return shape && shape->n_dim == 3 &&
                   shape->dim[1]->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE
               ? shape->dim[1]->dim_value
               : 0;
}

static void add_selection_keys(const HeadBuilder *builder, Draft *draft) {
    Plan *plan = builder->plan;
    const Selection *selection = &builder->selection;
    if (!selection->has_nms && !selection->has_top_k)
        return;
    if (!selection->has_nms)
        draft_add_keys(plan, draft, "end_to_end=1\n");
    if (selection->takes_best_class != selection->has_nms)
        draft_add_keys(plan, draft, "best_class=%d\n", selection->takes_best_class);
    int64_t declared = declared_rows(plan->import);
    int64_t most = declared > 0 ? declared : selection->max_objects;
    if (most > 0 && most <= INT_MAX)
        draft_add_keys(plan, draft, "max_objects=%d\n", (int)most);
    if (selection->overlap > 0)
        draft_add_keys(plan, draft, "nms_thresh=%g\n", selection->overlap);
    if (selection->min_confidence > 0)
        draft_add_keys(plan, draft, "min_confidence=%g\n", selection->min_confidence);
    if (selection->ignores_classes && selection->takes_best_class &&
        builder->head->sizes[PART_SCORES] > 1)
        draft_add_keys(plan, draft, "agnostic_nms=1\n");
}

static Feature *prototypes_of(const HeadBuilder *builder, Value *const *outputs, int count) {
    int masks = builder->head->sizes[PART_MASKS];
    for (int i = 0; i < count; i++)
        if (outputs[i]->dims.rank == 4 && outputs[i]->dims.size[1] == masks)
            return lower_feature(builder->plan, outputs[i], false);
    import_fail(builder->plan->import, outputs[0]->node,
                "each box has %d further values, and no output holds as many mask prototypes; nn "
                "reads boxes, keypoints and masks",
                masks);
    return NULL;
}

static bool add_detect_layer(const HeadBuilder *builder, Value *const *outputs, int count) {
    static const char *const keys[] = {"boxes", "scores", "objectness", "keypoints", "masks"};
    static const char *const labels[] = {"box", "class", "objectness", "keypoints", "mask"};
    const int *sizes = builder->head->sizes;
    Feature *features[PART_PROTOTYPES][MAX_ROW_GROUPS], *prototypes = NULL;
    for (int scale = 0; scale < builder->scale_count; scale++) {
        for (HeadPart part = 0; part < PART_PROTOTYPES; part++) {
            if (!sizes[part])
                continue;
            features[part][scale] = scale_feature(builder, scale, &part, 1);
            if (!features[part][scale])
                return false;
            label_part(builder, features[part][scale], labels[part]);
        }
    }
    if (sizes[PART_MASKS] && !(prototypes = prototypes_of(builder, outputs, count)))
        return false;
    Draft *draft = plan_add(builder->plan, "detect", builder->head->input, NULL);
    draft->groups_filters = true;
    for (HeadPart part = 0; part < PART_PROTOTYPES; part++)
        if (sizes[part])
            draft_refer(builder->plan, draft, keys[part], features[part], builder->scale_count);
    if (prototypes)
        draft_refer(builder->plan, draft, "prototypes", &prototypes, 1);
    add_decoding_keys(builder, draft);
    add_selection_keys(builder, draft);
    return true;
}

static bool add_head(HeadBuilder *builder, Value *const *outputs, int count) {
    const FoundHead *head = builder->head;
    if (!group_by_scale(builder))
        return false;
    bool suits_yolo = head->decoding >= BOXES_YOLOV5 && head->sizes[PART_OBJECTNESS] &&
                      !head->sizes[PART_KEYPOINTS] && !head->sizes[PART_MASKS] &&
                      !builder->selection.has_nms && !builder->selection.has_top_k;
    bool suits_detect = head->decoding != BOXES_DARKNET;
    for (int scale = 0; scale < builder->scale_count; scale++) {
        const Branch *const *branches = builder->scales[scale];
        for (int i = 0; i < builder->anchor_count && head->decoding >= BOXES_YOLOV5; i++) {
            suits_yolo &= branches[i]->scale_xy == branches[0]->scale_xy;
            suits_detect &= branches[i]->scale_xy == 2;
        }
    }
    for (int scale = 0; suits_yolo && scale < builder->scale_count; scale++)
        if (!add_yolo_layer(builder, scale))
            return false;
    return suits_yolo || (suits_detect && add_detect_layer(builder, outputs, count));
}

bool lower_detector(Plan *plan, Value *const *outputs, int count, bool *takes_yolox_input) {
    Import *import = plan->import;
    HeadBuilder *builder = import_allocate(import, 1, sizeof *builder);
    FoundHead *head = builder->head = import_allocate(import, 1, sizeof *head);
    builder->plan = plan;
    head->table.import = import;
    head->input = plan->input->shape;
    if (!find_head(builder, outputs, count) || !add_head(builder, outputs, count))
        import_fail(import, outputs[0]->node,
                    "nn does not know the head that gives this output. It reads the upright boxes "
                    "of YOLOv5 to YOLO26 and of YOLOX, exported with their decoding; see "
                    "docs/onnx.md");
    // nn's own exports of YOLOX take the same input as any other of its exports.
    bool is_own_export = head->scores_include_objectness && onnx_file_metadata(import, "imgsz");
    *takes_yolox_input = head->decoding == BOXES_YOLOX && !is_own_export;
    free(builder->selection.candidates);
    free(head->table.columns);
    return !import->failed;
}
