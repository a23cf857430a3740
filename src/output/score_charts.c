#include "output/score_charts.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"

void print_precision_recall(FILE *svg, SvgKind kind, const Scores *scores, const Names *names) {
    Series *series = NEW_ARRAY(Series, scores->labelled_class_count);
    Point *points = NEW_ARRAY(Point, scores->labelled_class_count * COCO_POINTS);
    char **titles = NEW_ARRAY(char *, scores->labelled_class_count);
    int count = 0;
    for (int i = 0; i < scores->class_count; i++) {
        const ClassScore *result = &scores->classes[i];
        if (result->score.counts.objects == 0)
            continue;
        Point *curve = points + (size_t)count * COCO_POINTS;
        for (int j = 0; j < COCO_POINTS; j++)
            curve[j] = (Point){(float)j / (COCO_POINTS - 1), result->curve[j]};
        titles[count] = must_format("%.3f %s", result->score.ap50, names->items[i]);
        series[count] = (Series){titles[count], curve, COCO_POINTS};
        count++;
    }
    Plot plot = {"Precision, and each class's average precision", "recall", 1, 1, series, count};
    chart_print_plots(svg, kind, &plot, 1);
    while (count > 0)
        free(titles[--count]);
    free(titles);
    free(points);
    free(series);
}

void print_rates_by_threshold(FILE *svg, SvgKind kind, const Scores *scores) {
    Point f1[THRESHOLD_POINTS], precision[THRESHOLD_POINTS], recall[THRESHOLD_POINTS];
    int with_hits = 0; // precision means nothing where nothing is found
    for (int i = 0; i < THRESHOLD_POINTS; i++) {
        float threshold = (float)i / (THRESHOLD_POINTS - 1);
        f1[i] = (Point){threshold, scores->by_threshold[i].f1};
        precision[i] = (Point){threshold, scores->by_threshold[i].precision};
        recall[i] = (Point){threshold, scores->by_threshold[i].recall};
        with_hits += recall[i].y > 0;
    }
    Point best[] = {{(float)scores->best_thresh, 0},
                    {(float)scores->best_thresh, (float)scores->best_f1}};
    Series series[] = {{"F1", f1, THRESHOLD_POINTS},
                       {"precision", precision, with_hits},
                       {"recall", recall, THRESHOLD_POINTS},
                       {"best threshold", best, COUNT_OF(best)}};
    Plot plot = {
        "F1 against the threshold", "confidence threshold", 1, 1, series, COUNT_OF(series)};
    chart_print_plots(svg, kind, &plot, 1);
}

static int count_classes_above(const Scores *scores, int objects) {
    int count = 0;
    for (int i = 0; i < scores->class_count; i++)
        count += scores->classes[i].score.counts.objects > objects;
    return count;
}

void print_confusion(FILE *svg, SvgKind kind, const Scores *scores, const Names *names) {
    int too_few = -1, size = 0;
    while (count_classes_above(scores, too_few) > MAX_CONFUSED_CLASSES)
        too_few += 1 + too_few / 16;
    const char *shown[MAX_CONFUSED_CLASSES + 1];
    int *places = NEW_ARRAY(int, scores->class_count + 1);
    for (int i = 0; i <= scores->class_count; i++) {
        bool is_class = i < scores->class_count;
        const Counts *counts = is_class ? &scores->classes[i].score.counts : NULL;
        bool is_unused =
            is_class && kind == SVG_INLINE && !counts->objects && !counts->false_positives;
        places[i] = !is_class || (counts->objects > too_few && !is_unused) ? size : -1;
        if (places[i] >= 0)
            shown[size++] = is_class ? names->items[i] : "(nothing)";
    }
    int *cells = NEW_ARRAY(int, size *size);
    for (size_t i = 0; i < scores->outcome_count; i++) {
        int row = places[scores->outcomes[i].labelled];
        int column = places[scores->outcomes[i].found];
        if (row >= 0 && column >= 0)
            cells[row * size + column]++;
    }
    Matrix matrix = {"Each row is what was labelled, and each column what was found", shown, cells,
                     size};
    chart_print_matrix(svg, kind, &matrix);
    free(cells);
    free(places);
}

typedef void (*ChartPrinter)(FILE *svg, SvgKind kind, const Scores *scores, const Names *names);

bool score_charts_write(const Scores *scores, const Names *names, const char *folder,
                        Error *error) {
    static const struct {
        const char *name;
        ChartPrinter print;
    } charts[] = {{"precision_recall.svg", print_precision_recall},
                  {"confusion.svg", print_confusion}};
    bool ok = true;
    for (int i = 0; ok && i < COUNT_OF(charts); i++) {
        char *path = path_join(folder, charts[i].name);
        AtomicFile file;
        ok = atomic_file_open(&file, path, error);
        if (ok)
            charts[i].print(file.stream, SVG_FILE, scores, names);
        ok = ok && atomic_file_commit(&file, FILE_ORDINARY, error);
        free(path);
    }
    return ok;
}
