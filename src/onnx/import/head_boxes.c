// Fits a decoding to the four columns of a box.
#include "onnx/import/head.h"

// A logit that saturates a sigmoid or a softmax.
#define CERTAIN 40.0

double head_stride(const FoundHead *head, Cell cell, int axis) {
    return axis ? (double)head->input.height / cell.height : (double)head->input.width / cell.width;
}

double head_unit(const FoundHead *head, int axis) {
    return !head->has_fractions ? 1 : axis ? head->input.height : head->input.width;
}

// A quantiser may have rounded the grid and the strides to 8 bits; nn then uses the exact ones.
bool head_agrees(const FoundHead *head, int column, double found, double expected, double stride) {
    bool is_rounded = head->table.columns[column].tensor->is_rounded;
    return fabs(found - expected) <= (is_rounded ? .5 * stride + .012 * fabs(expected)
                                                 : .01 * stride + .002 * fabs(expected));
}

typedef struct {
    double centre[2], size[2]; // in pixels
    Cell cell;
    bool is_mixed;
} ProbedBox;

static ProbedBox probe_box(FoundHead *head, int64_t row, const Stimulus *stimulus, Reading *all) {
    ProbedBox box = {0};
    const Reading *reading = &head->table.reading;
    double numbers[4];
    for (int i = 0; i < 4; i++) {
        numbers[i] = table_entry(&head->table, head->box_column + i, row, stimulus);
        box.is_mixed |= reading->is_mixed || reading->count == 0 ||
                        (i && memcmp(&box.cell, &reading->cell, sizeof box.cell) != 0);
        box.cell = reading->cell;
        for (int j = 0; all && j < reading->count; j++)
            reading_add(all, reading->logits[j]);
    }
    for (int axis = 0; axis < 2 && !box.is_mixed; axis++) {
        double first = numbers[axis] * head_unit(head, axis);
        double second = numbers[2 + axis] * head_unit(head, axis);
        if (head->is_undecoded) {
            double stride = head_stride(head, box.cell, axis);
            first = (first + (axis ? box.cell.y : box.cell.x)) * stride;
            second = exp(second) * stride;
        }
        box.centre[axis] = head->has_corners ? (first + second) / 2 : first;
        box.size[axis] = head->has_corners ? second - first : second;
    }
    return box;
}

static double box_number(const FoundHead *head, const Branch *branch, const Stimulus *stimulus,
                         int index) {
    int bins = head->sizes[PART_BOXES] / 4;
    const Logit *logits = branch->logits[PART_BOXES] + index * bins;
    if (bins == 1)
        return stimulus_number(stimulus, *logits);
    double sum = 0, total = 0;
    for (int i = 0; i < bins; i++) {
        double weight = exp(stimulus_number(stimulus, logits[i]));
        sum += weight * head->bin_values[i];
        total += weight;
    }
    return sum / total;
}

static bool decodes_alike(FoundHead *head, const Branch *branch, int64_t row, uint64_t seed) {
    Stimulus stimulus = {.seed = seed};
    ProbedBox box = probe_box(head, row, &stimulus, NULL);
    for (int axis = 0; axis < 2 && !box.is_mixed; axis++) {
        double stride = head_stride(head, box.cell, axis), offset, size;
        double a = box_number(head, branch, &stimulus, axis);
        double b = box_number(head, branch, &stimulus, 2 + axis);
        if (head->decoding == BOXES_DISTANCES) {
            offset = .5 + (b - a) / 2;
            size = (a + b) * stride;
        } else if (head->decoding == BOXES_YOLOX) {
            offset = a;
            size = exp(b) * stride;
        } else {
            offset = .5 + branch->scale_xy * (sigmoid(a) - .5);
            size = branch->anchor[axis] *
                   (head->decoding == BOXES_YOLOV5 ? pow(2 * sigmoid(b), 2) : exp(b));
        }
        double centre = ((axis ? box.cell.y : box.cell.x) + offset) * stride;
        if (!head_agrees(head, head->box_column, box.centre[axis], centre, stride) ||
            !head_agrees(head, head->box_column, box.size[axis], size, stride))
            return false;
    }
    return !box.is_mixed;
}

// With all weight on one bin, a box is twice that bin's distance wide.
static void measure_bins(FoundHead *head) {
    int bins = head->sizes[PART_BOXES] / 4;
    const Logit *logits = head->branches[0].logits[PART_BOXES];
    for (int i = 0; i < bins; i++) {
        Stimulus stimulus = {0, (Logit[]){logits[i], logits[2 * bins + i]}, 2, CERTAIN};
        ProbedBox box = probe_box(head, head->table.groups[0].samples[0], &stimulus, NULL);
        head->bin_values[i] = box.is_mixed ? NAN : box.size[0] / 2 / head_stride(head, box.cell, 0);
    }
}

static void measure_anchor(FoundHead *head, Branch *branch, const RowGroup *group) {
    Stimulus stimulus = {0, branch->logits[PART_BOXES], 1, 0};
    ProbedBox resting = probe_box(head, group->samples[0], &stimulus, NULL);
    stimulus.number = CERTAIN;
    ProbedBox pushed = probe_box(head, group->samples[0], &stimulus, NULL);
    double scale = 2 * (pushed.centre[0] - resting.centre[0]) / head_stride(head, group->plane, 0);
    branch->scale_xy = fabs(scale - 2) < .02 ? 2 : round(scale * 1000) / 1000;
    memcpy(branch->anchor, resting.size, sizeof branch->anchor);
}

static bool decoding_fits(FoundHead *head) {
    if (head->sizes[PART_BOXES] > 4)
        measure_bins(head);
    for (int i = 0; i < head->table.group_count; i++) {
        const RowGroup *group = &head->table.groups[i];
        if (head->decoding >= BOXES_YOLOV5)
            measure_anchor(head, &head->branches[i], group);
        for (int j = 0; j < SAMPLE_ROWS; j++)
            if (!decodes_alike(head, &head->branches[i], group->samples[j],
                               1 + i * SAMPLE_ROWS + j))
                return false;
    }
    return true;
}

static bool find_box_logits(FoundHead *head) {
    Import *import = head->table.import;
    for (int i = 0; i < head->table.group_count; i++) {
        Reading all = {0};
        if (probe_box(head, head->table.groups[i].samples[0], &(Stimulus){0}, &all).is_mixed ||
            all.is_mixed || all.count % 4 || (i && all.count != head->sizes[PART_BOXES]))
            return false;
        reading_sort(&all);
        head->sizes[PART_BOXES] = all.count;
        head->branches[i].logits[PART_BOXES] =
            memcpy(import_allocate(import, (size_t)all.count, sizeof(Logit)), all.logits,
                   sizeof(Logit) * all.count);
    }
    return true;
}

bool head_fit_boxes(FoundHead *head, bool may_be_undecoded) {
    head->is_undecoded = false;
    if (head->box_column + 4 > head->table.column_count || !find_box_logits(head))
        return false;
    BoxDecoding last = head->sizes[PART_BOXES] > 4 ? BOXES_DISTANCES : BOXES_DARKNET;
    for (int form = 0; form < 4; form++) {
        head->has_corners = form & 1;
        head->has_fractions = form & 2;
        for (head->decoding = BOXES_DISTANCES; head->decoding <= last; head->decoding++)
            if (decoding_fits(head))
                return true;
    }
    // YOLOX's exporter leaves the decoding out by default.
    head->has_corners = head->has_fractions = false;
    head->is_undecoded = true;
    head->decoding = BOXES_YOLOX;
    return may_be_undecoded && head->sizes[PART_BOXES] == 4 && decoding_fits(head);
}
