#include "track/mot_file.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { FRAME, ID, LEFT, TOP, WIDTH, HEIGHT, CONFIDENCE, COLUMNS };
#define MAX_FRAME 1e9
#define COLUMN_NAMES "frame,id,left,top,width,height,confidence"

bool mot_add_line(MotRows *rows, char *line, int line_number, Error *error) {
    if (*line == '#' || (!rows->count && strcasestr(line, "frame") && !strpbrk(line, "123456789")))
        return true;
    normalize_numbers(line);
    double values[COLUMNS] = {[CONFIDENCE] = -1};
    int count = 0;
    for (char *field; count < COLUMNS && (field = strtok_r(line, " ", &line)); count++) {
        char *end;
        values[count] = strtod(field, &end);
        if (*end || !isfinite((float)values[count]))
            return FAIL(error, "\"%.40s\" is not a number; write " COLUMN_NAMES, field);
    }
    if (count == 0)
        return true;
    if (count < CONFIDENCE)
        return FAIL(error, "the line has %d numbers; write " COLUMN_NAMES, count);
    if (values[FRAME] < 0 || values[FRAME] > MAX_FRAME || values[FRAME] != floor(values[FRAME]))
        return FAIL(error, "the frame must be a whole number up to %.0f, not %g", MAX_FRAME,
                    values[FRAME]);
    if (values[WIDTH] < 0 || values[HEIGHT] < 0)
        return FAIL(error, "the box has a negative size; write " COLUMN_NAMES);
    APPEND(rows->items, rows->count,
           (MotRow){(int)values[FRAME],
                    line_number,
                    {values[LEFT], values[TOP], values[WIDTH], values[HEIGHT]},
                    values[CONFIDENCE] == -1 ? 1 : values[CONFIDENCE]}); // -1 stands for none
    return true;
}

static int compare_rows(const void *left, const void *right) {
    const MotRow *a = left, *b = right;
    return a->frame != b->frame ? a->frame - b->frame : a->line - b->line;
}

void mot_sort(MotRows *rows) {
    if (rows->count)
        qsort(rows->items, (size_t)rows->count, sizeof *rows->items, compare_rows);
}
