// Tells what the columns after the box are: objectness, scores, keypoints or mask coefficients.
#include "onnx/import/head.h"

typedef enum {
    ROLE_NONE, // the box, a constant 1, or a repeat of another column
    ROLE_OBJECTNESS,
    ROLE_SCORE,
    ROLE_WEIGHTED_SCORE, // times the objectness
    ROLE_KEYPOINT_X,
    ROLE_KEYPOINT_Y,
    ROLE_KEYPOINT_CONFIDENCE,
    ROLE_MASK,
    ROLE_UNKNOWN,
} Role;

static const HeadPart parts[] = {
    [ROLE_OBJECTNESS] = PART_OBJECTNESS,
    [ROLE_SCORE] = PART_SCORES,
    [ROLE_WEIGHTED_SCORE] = PART_SCORES,
    [ROLE_KEYPOINT_X] = PART_KEYPOINTS,
    [ROLE_KEYPOINT_Y] = PART_KEYPOINTS,
    [ROLE_KEYPOINT_CONFIDENCE] = PART_KEYPOINTS,
    [ROLE_MASK] = PART_MASKS,
};

static bool is_near(double found, double expected) {
    return fabs(found - expected) < 1e-4;
}

static bool is_among(Logit logit, const Logit *logits, int count) {
    for (int i = 0; i < count; i++)
        if (same_logit(logits[i], logit))
            return true;
    return false;
}

static Role keypoint_role(FoundHead *head, int column, Logit logit, double at_zero, Role previous) {
    if (previous == ROLE_KEYPOINT_X)
        return ROLE_KEYPOINT_Y;
    BoxTable *table = &head->table;
    double at_one =
        table_entry(table, column, table->groups[0].samples[0], &(Stimulus){0, &logit, 1, 1});
    double cells = head_unit(head, 0) / head_stride(head, table->reading.cell, 0);
    head->keypoint_scale = round((at_one - at_zero) * cells * 2) / 2;
    head->keypoint_offset = round((at_zero * cells - table->reading.cell.x) * 2) / 2 + 0.0;
    return ROLE_KEYPOINT_X;
}

// A first guess, from one row. `seen` holds the logits of the earlier tensors' columns.
static Role guess_role(FoundHead *head, int column, Role previous, const Logit *seen,
                       int seen_count, Logit *logit) {
    BoxTable *table = &head->table;
    const Reading *reading = &table->reading;
    int64_t row = table->groups[0].samples[0];
    double at_zero = table_entry(table, column, row, &(Stimulus){0});
    if (reading->count == 0)
        return at_zero == 1 ? ROLE_NONE : ROLE_UNKNOWN;
    reading_sort(&table->reading);
    *logit = reading->logits[reading->count - 1];
    if (is_among(*logit, head->branches[0].logits[PART_BOXES], head->sizes[PART_BOXES]) ||
        (import_spend(table->import, seen_count / 8) && is_among(*logit, seen, seen_count)))
        return ROLE_NONE;
    if (reading->count > 1)
        return reading->count == 2 ? ROLE_WEIGHTED_SCORE : ROLE_UNKNOWN;
    double at_two = table_entry(table, column, row, &(Stimulus){0, logit, 1, 2});
    if (is_near(at_zero, .5) && is_near(at_two, sigmoid(2))) {
        if (previous == ROLE_KEYPOINT_Y)
            return ROLE_KEYPOINT_CONFIDENCE;
        bool is_first = !head->sizes[PART_OBJECTNESS] && !head->sizes[PART_SCORES];
        return is_first && head->decoding != BOXES_DISTANCES ? ROLE_OBJECTNESS : ROLE_SCORE;
    }
    if (is_near(at_zero, 0) && is_near(at_two, 2))
        return ROLE_MASK;
    return keypoint_role(head, column, *logit, at_zero, previous);
}

static bool guess_roles(FoundHead *head, Role *roles) {
    const BoxTable *table = &head->table;
    Logit *seen = import_allocate(table->import, (size_t)table->column_count, sizeof *seen);
    int counts[ROLE_UNKNOWN + 1] = {0};
    for (int column = 0, tensor_start = 0; column < table->column_count; column++) {
        if (table->columns[column].tensor != table->columns[tensor_start].tensor)
            tensor_start = column;
        Role previous = column > tensor_start ? roles[column - 1] : ROLE_NONE;
        Role role = roles[column] =
            guess_role(head, column, previous, seen, tensor_start, &seen[column]);
        if (role == ROLE_UNKNOWN)
            return false;
        counts[role]++;
        head->sizes[parts[role]] += role != ROLE_NONE;
    }
    head->scores_include_objectness = counts[ROLE_WEIGHTED_SCORE];
    head->sizes[PART_OBJECTNESS] |= head->scores_include_objectness;
    head->keypoint_values = counts[ROLE_KEYPOINT_CONFIDENCE] ? 3 : 2;
    return head->sizes[PART_SCORES] && !(counts[ROLE_SCORE] && counts[ROLE_WEIGHTED_SCORE]) &&
           head->sizes[PART_KEYPOINTS] == counts[ROLE_KEYPOINT_X] * head->keypoint_values;
}

// Of weighted scores, it is the logit that two share; with one class, either serves.
static Logit shared_logit(FoundHead *head, const Role *roles, int64_t row) {
    Logit pair[2] = {0};
    Reading *reading = &head->table.reading;
    for (int column = 0; column < head->table.column_count; column++) {
        if (roles[column] != ROLE_WEIGHTED_SCORE)
            continue;
        table_entry(&head->table, column, row, &(Stimulus){0});
        if (reading->count != 2)
            break;
        if (pair[0].layer)
            return pair[!is_among(pair[0], reading->logits, 2)];
        reading_sort(reading);
        memcpy(pair, reading->logits, sizeof pair);
    }
    return pair[0];
}

static bool find_logits(FoundHead *head, const Role *roles, Branch *branch, int64_t row) {
    BoxTable *table = &head->table;
    int counts[PART_PROTOTYPES] = {0};
    for (HeadPart part = PART_BOXES + 1; part < PART_PROTOTYPES; part++)
        branch->logits[part] =
            import_allocate(table->import, (size_t)head->sizes[part], sizeof(Logit));
    Logit *objectness = branch->logits[PART_OBJECTNESS];
    if (head->scores_include_objectness)
        *objectness = shared_logit(head, roles, row);
    for (int column = 0; column < table->column_count; column++) {
        Role role = roles[column];
        if (role == ROLE_NONE)
            continue;
        table_entry(table, column, row, &(Stimulus){0});
        const Logit *read = table->reading.logits;
        bool is_weighted = role == ROLE_WEIGHTED_SCORE;
        if (table->reading.count != 1 + is_weighted ||
            (is_weighted && !is_among(*objectness, read, 2)))
            return false;
        branch->logits[parts[role]][counts[parts[role]]++] =
            read[is_weighted && same_logit(read[0], *objectness)];
    }
    return true;
}

static bool columns_agree(FoundHead *head, const Role *roles, const Branch *branch, int64_t row,
                          uint64_t seed) {
    BoxTable *table = &head->table;
    Stimulus stimulus = {.seed = seed};
    table_entry(table, head->box_column, row, &stimulus);
    Cell cell = table->reading.cell;
    int counts[PART_PROTOTYPES] = {0};
    for (int column = 0; column < table->column_count; column++) {
        Role role = roles[column];
        if (role == ROLE_NONE)
            continue;
        double found = table_entry(table, column, row, &stimulus);
        double x = stimulus_number(&stimulus, branch->logits[parts[role]][counts[parts[role]]++]);
        bool agrees;
        if (role == ROLE_KEYPOINT_X || role == ROLE_KEYPOINT_Y) {
            int axis = role == ROLE_KEYPOINT_Y;
            double stride = head_stride(head, cell, axis);
            double cells =
                (axis ? cell.y : cell.x) + head->keypoint_offset + head->keypoint_scale * x;
            agrees =
                head_agrees(head, column, found * head_unit(head, axis), cells * stride, stride);
        } else if (role == ROLE_WEIGHTED_SCORE) {
            double objectness = stimulus_number(&stimulus, *branch->logits[PART_OBJECTNESS]);
            agrees = is_near(found, sigmoid(x) * sigmoid(objectness));
        } else {
            agrees = is_near(found, role == ROLE_MASK ? x : sigmoid(x));
        }
        if (!agrees || table->reading.is_mixed ||
            memcmp(&cell, &table->reading.cell, sizeof cell) != 0)
            return false;
    }
    return true;
}

bool head_fit_columns(FoundHead *head) {
    BoxTable *table = &head->table;
    Role *roles = import_allocate(table->import, (size_t)table->column_count, sizeof *roles);
    for (HeadPart part = PART_BOXES + 1; part < PART_PROTOTYPES; part++)
        head->sizes[part] = 0;
    if (!guess_roles(head, roles))
        return false;
    for (int i = 0; i < table->group_count; i++) {
        const int64_t *rows = table->groups[i].samples;
        if (!find_logits(head, roles, &head->branches[i], rows[0]))
            return false;
        for (int j = 0; j < SAMPLE_ROWS; j++)
            if (!columns_agree(head, roles, &head->branches[i], rows[j], 1 + i * SAMPLE_ROWS + j))
                return false;
    }
    // Other heads have raw boxes too. YOLOX's has its objectness from a convolution of its own.
    return !head->is_undecoded ||
           (head->sizes[PART_OBJECTNESS] &&
            head->branches->logits[PART_OBJECTNESS]->layer->dims.size[1] == 1);
}
