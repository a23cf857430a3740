#include "onnx/import/box_table.h"

#include <limits.h>
#include <string.h>

#include "base/random.h"

enum { MAX_COLUMNS = 1 << 15 };

bool same_logit(Logit a, Logit b) {
    return a.layer == b.layer && a.channel == b.channel;
}

double stimulus_number(const Stimulus *stimulus, Logit logit) {
    if (stimulus->seed) {
        Random layer = random_branch(random_seeded(stimulus->seed), (uint64_t)logit.layer->id);
        Random channel = random_branch(layer, (uint64_t)logit.channel);
        return random_uniform(&channel, -2.5F, 2.5F);
    }
    for (int i = 0; i < stimulus->count; i++)
        if (same_logit(stimulus->logits[i], logit))
            return stimulus->number;
    return 0;
}

void reading_add(Reading *reading, Logit logit) {
    for (int i = reading->count - 1; i >= 0; i--)
        if (same_logit(reading->logits[i], logit))
            return;
    if (reading->count < MAX_READS)
        reading->logits[reading->count++] = logit;
    else
        reading->is_mixed = true;
}

static int by_layer_and_channel(const void *left, const void *right) {
    const Logit *a = left, *b = right;
    return a->layer != b->layer ? a->layer->id - b->layer->id : a->channel - b->channel;
}

void reading_sort(Reading *reading) {
    qsort(reading->logits, (size_t)reading->count, sizeof(Logit), by_layer_and_channel);
}

typedef struct {
    Probe probe;
    Reading *reading;
    const Stimulus *stimulus;
} CellProbe;

static bool same_cell(Cell a, Cell b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static double read_logit(Probe *probe, ValueElement element) {
    const CellProbe *own = (CellProbe *)probe;
    const int64_t *size = element.value->dims.size;
    int64_t rows = element.index / size[3], channel = rows / size[2];
    Cell cell = {(int)size[2], (int)size[3], (int)(rows % size[2]), (int)(element.index % size[3])};
    Reading *reading = own->reading;
    if (reading->count == 0)
        reading->cell = cell;
    // A channel past the last is one of a later picture.
    reading->is_mixed |= channel >= size[1] || size[1] > INT_MAX || size[2] * size[3] > INT_MAX ||
                         !same_cell(cell, reading->cell);
    Logit logit = {element.value, (int)channel};
    reading_add(reading, logit);
    return stimulus_number(own->stimulus, logit);
}

static double probe_element(BoxTable *table, Value *tensor, int64_t index,
                            const Stimulus *stimulus) {
    CellProbe probe = {{NULL, read_logit, ++table->probe_count}, &table->reading, stimulus};
    table->reading.count = 0;
    table->reading.is_mixed = false;
    table->import->probe = &probe.probe;
    double number = value_evaluate(table->import, tensor, index);
    table->import->probe = NULL;
    return number;
}

double table_entry(BoxTable *table, int column, int64_t row, const Stimulus *stimulus) {
    const Column *at = &table->columns[column];
    return probe_element(table, at->tensor, at->first + row * at->row_stride, stimulus);
}

static bool reads_one_cell(BoxTable *table, Value *tensor, int64_t index) {
    probe_element(table, tensor, index, &(Stimulus){0});
    return table->reading.count > 0 && !table->reading.is_mixed;
}

// The sizes of the axes of one picture, without those of size 1. Gives their number.
static int picture_sides(const Dims *dims, int64_t sides[MAX_RANK]) {
    int count = 0;
    sides[0] = sides[1] = 1;
    for (int i = dims->rank > 2; i < dims->rank; i++)
        if (dims->size[i] != 1)
            sides[count++] = dims->size[i];
    return count;
}

bool table_add_columns(BoxTable *table, Value *tensor) {
    int64_t sides[MAX_RANK];
    // Scores are flattened for a top-k over all pairs of box and class.
    for (Value *x = tensor; x->kind == KIND_RESHAPE && picture_sides(&tensor->dims, sides) == 1;) {
        x = x->inputs[0];
        tensor = picture_sides(&x->dims, sides) == 2 && x->dims.rank == 3 ? x : tensor;
    }
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].tensor == tensor)
            return false;
    if (picture_sides(&tensor->dims, sides) > 2 || tensor->count == 0 ||
        !reads_one_cell(table, tensor, 0))
        return false;
    Cell first = table->reading.cell;
    bool rows_come_first = reads_one_cell(table, tensor, (sides[0] - 1) * sides[1]) &&
                           !same_cell(first, table->reading.cell);
    int64_t rows = sides[!rows_come_first], columns = sides[rows_come_first];
    if ((table->rows && rows != table->rows) || table->column_count + columns > MAX_COLUMNS)
        return false;
    table->rows = rows;
    for (int i = 0; i < columns; i++)
        APPEND(table->columns, table->column_count,
               rows_come_first ? (Column){tensor, i, columns} : (Column){tensor, i * rows, 1});
    return true;
}

// A column that is quick to evaluate, or -1.
static int simple_column(BoxTable *table) {
    for (int column = 0; column < table->column_count; column++) {
        table_entry(table, column, 0, &(Stimulus){0});
        if (table->reading.count == 1 || table->reading.count == 2)
            return column;
    }
    return -1;
}

static RowGroup *group_of(BoxTable *table, const Reading *reading) {
    for (int i = table->group_count - 1; i >= 0; i--)
        if (same_logit(table->groups[i].key, reading->logits[0]))
            return &table->groups[i];
    if (table->group_count == MAX_ROW_GROUPS)
        return NULL;
    table->groups[table->group_count] =
        (RowGroup){.key = reading->logits[0], .plane = reading->cell};
    return &table->groups[table->group_count++];
}

bool table_group_rows(BoxTable *table) {
    int column = simple_column(table);
    Random random = random_seeded(1);
    for (int64_t row = 0; row < table->rows && column >= 0; row++) {
        table_entry(table, column, row, &(Stimulus){0});
        RowGroup *group = table->reading.count && !table->reading.is_mixed
                              ? group_of(table, &table->reading)
                              : NULL;
        if (!group)
            return false;
        // The first row, the last, and others by reservoir sampling.
        group->count++;
        for (int i = 0; i < SAMPLE_ROWS; i++)
            if (group->count == 1 || i == 1 || (i > 1 && random_bits(&random) % group->count == 0))
                group->samples[i] = row;
    }
    for (const RowGroup *group = table->groups; group < table->groups + table->group_count; group++)
        if (group->count != (int64_t)group->plane.height * group->plane.width)
            return false;
    return table->group_count > 0;
}
