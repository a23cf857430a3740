// Darknet's boxes: every one that passes a threshold, with all its classes, before NMS.
#include "api/darknet/internal.h"
#include "base/alloc.h"
#include "ops/head_kinds.h"

typedef struct {
    const network *net;
    BoxRequest request;
    Placement placement;
    det_num_pair found;
} DecodeCall;

// `bounds` is in fractions of the picture.
static detection *add_box(DecodeCall *call, Box bounds, float objectness) {
    const BoxRequest *request = &call->request;
    float across = request->is_relative ? 1 : (float)request->width;
    float down = request->is_relative ? 1 : (float)request->height;
    int classes = call->net->model->loaded.names.count;
    APPEND(call->found.dets, call->found.num,
           (detection){.bbox = {bounds.x * across, bounds.y * down, bounds.width * across,
                                bounds.height * down},
                       .classes = classes,
                       .best_class_idx = -1,
                       .prob = NEW_ARRAY(float, classes),
                       .objectness = objectness});
    return &call->found.dets[call->found.num - 1];
}

static void set_score(detection *det, int class_id, float score) {
    if (class_id >= det->classes)
        return;
    det->prob[class_id] = score;
    if (det->best_class_idx < 0 || score > det->prob[det->best_class_idx])
        det->best_class_idx = class_id;
}

// A box whose objectness passes is listed even if no class does, since do_nms_obj uses it. Both
// decoders return false on a NaN or an infinity.
static bool decode_darknet_head(DecodeCall *call, const HeadView *input) {
    const Head *head = input->head;
    float threshold = call->request.threshold, sum = 0;
    for (int number = 0; number < head_slot_count(head, &input->view); number++) {
        Slot slot = head_slot(head, &input->view, call->request.picture, number);
        float objectness = slot_objectness(head, slot);
        sum += objectness;
        if (!slot_may_pass(head, objectness, threshold))
            continue;
        Box bounds = box_in_picture(slot_box(head, slot), &call->placement);
        detection *det = add_box(call, bounds, head->kind == HEAD_REGION ? 1 : objectness);
        ScoreTerms terms = slot_score_terms(head, slot, objectness);
        for (int i = 0; i < head->classes; i++) {
            float score = slot_score(head, slot, terms, i);
            if (score > threshold)
                set_score(det, i, score);
            sum += score;
        }
        sum += bounds.x + bounds.y + bounds.width + bounds.height;
    }
    return isfinite(sum);
}

// A box's objectness is its best score.
static bool decode_split_head(DecodeCall *call, const HeadView *inputs) {
    int picture = call->request.picture;
    Placement *placements = NEW_ARRAY(Placement, picture + 1);
    placements[picture] = call->placement;
    Postprocessing job = {.placements = placements,
                          .threshold = call->request.threshold,
                          .best_class = inputs->head->best_class};
    DetectionCounts counts = {0};
    Candidates candidates = {&job, picture, &counts, NULL};
    head_kinds[inputs->head->kind].decode(&candidates, inputs, 0); // with no room, it only counts
    job.capacity = counts.candidates;
    counts.candidates = 0;
    Detection *items = candidates.items = NEW_ARRAY(Detection, job.capacity);
    head_kinds[inputs->head->kind].decode(&candidates, inputs, 0);
    for (int i = 0; i < counts.candidates;) {
        detection *det = add_box(call, items[i].box, 0);
        for (int slot = items[i].slot; i < counts.candidates && items[i].slot == slot; i++) {
            set_score(det, items[i].class_id, items[i].confidence);
            det->objectness = fmaxf(det->objectness, items[i].confidence);
        }
    }
    free(items);
    free(placements);
    return !counts.not_finite;
}

static bool decode_heads(void *context, Error *error) {
    DecodeCall *call = context;
    Program *program = call->net->last_run;
    int count = program->graph->output_count;
    HeadView *inputs = NEW_ARRAY(HeadView, count);
    call->found.dets = must_grow(NULL, 0, sizeof(detection));
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        inputs[i].head = program->graph->outputs[i].head;
        ok = read_output(program, i, &inputs[i].view, error);
    }
    for (int i = 0; ok && i < count && inputs[i].head; i += head_input_count(inputs[i].head)) {
        ok = (head_is_split(inputs[i].head) ? decode_split_head : decode_darknet_head)(call,
                                                                                       &inputs[i]);
        if (!ok)
            program_explain_overflow(program, error);
    }
    free(inputs);
    return ok;
}

det_num_pair decode_boxes(network *net, BoxRequest request) {
    if (!is_network(net) ||
        !DARKNET_REQUIRE(net->last_run, "there is no prediction to take boxes from") ||
        !DARKNET_REQUIRE(!request.is_letterboxed || (request.width > 0 && request.height > 0),
                         "a letterboxed picture cannot be %d x %d", request.width, request.height))
        return (det_num_pair){0};
    Shape input = net->model->loaded.network->input;
    DecodeCall call = {net, request,
                       .placement =
                           request.is_letterboxed
                               ? place_picture(request.width, request.height, input, FIT_LETTERBOX)
                               : place_picture(input.width, input.height, input, FIT_STRETCH)};
    if (darknet_checked(library_call(&net->model->scope, decode_heads, &call)))
        return call.found;
    free_detections(call.found.dets, call.found.num);
    return (det_num_pair){0};
}

detection *get_network_boxes(network *net, int w, int h, float thresh, float hier, int *map,
                             int relative, int *num, int letter) {
    (void)hier, (void)map; // for class trees, which nn does not load
    det_num_pair found = decode_boxes(net, (BoxRequest){0, w, h, thresh, relative, letter});
    if (num)
        *num = found.num;
    return found.dets;
}

// As many as get_network_boxes would give, but blank.
detection *make_network_boxes(network *net, float thresh, int *num) {
    det_num_pair found = decode_boxes(net, (BoxRequest){.threshold = thresh, .is_relative = true});
    for (detection *det = found.dets; det && det < found.dets + found.num; det++) {
        memset(det->prob, 0, sizeof(float) * (size_t)det->classes);
        *det = (detection){.prob = det->prob};
    }
    if (num)
        *num = found.num;
    return found.dets;
}

void free_detections(detection *dets, int count) {
    for (int i = 0; dets && i < count; i++)
        free(dets[i].prob);
    free(dets);
}

void free_batch_detections(det_num_pair *pairs, int count) {
    for (int i = 0; pairs && i < count; i++)
        free_detections(pairs[i].dets, pairs[i].num);
    free(pairs);
}
