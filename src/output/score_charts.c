#include "output/score_charts.h"

#include "base/alloc.h"
#include "output/chart.h"

static bool write_curves(const Scores *scores, const Names *names, const char *path, Error *error) {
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
    bool ok = chart_write_plots(path, &plot, 1, error);
    while (count > 0)
        free(titles[--count]);
    free(titles);
    free(points);
    free(series);
    return ok;
}

static int count_classes_above(const Scores *scores, int objects) {
    int count = 0;
    for (int i = 0; i < scores->class_count; i++)
        count += scores->classes[i].score.counts.objects > objects;
    return count;
}

static bool write_confusion(const Scores *scores, const Names *names, const char *path,
                            Error *error) {
    int too_few = -1, size = 0;
    while (count_classes_above(scores, too_few) > MAX_CONFUSED_CLASSES)
        too_few += 1 + too_few / 16;
    const char *shown[MAX_CONFUSED_CLASSES + 1];
    int *places = NEW_ARRAY(int, scores->class_count + 1);
    for (int i = 0; i <= scores->class_count; i++) {
        bool is_class = i < scores->class_count;
        places[i] = !is_class || scores->classes[i].score.counts.objects > too_few ? size : -1;
        if (places[i] >= 0)
            shown[size++] = is_class ? names->items[i] : "(nothing)";
    }
    int *cells = NEW_ARRAY(int, size *size);
    for (size_t i = 0; i < scores->confusion_count; i++) {
        int row = places[scores->confusions[i].labelled];
        int column = places[scores->confusions[i].found];
        if (row >= 0 && column >= 0)
            cells[row * size + column]++;
    }
    Matrix matrix = {"Each row is what was labelled, and each column what was found", shown, cells,
                     size};
    bool ok = chart_write_matrix(path, &matrix, error);
    free(cells);
    free(places);
    return ok;
}

bool score_charts_write(const Scores *scores, const Names *names, const char *folder,
                        Error *error) {
    char *curves = must_format("%s/precision_recall.svg", folder);
    char *confusion = must_format("%s/confusion.svg", folder);
    bool ok = write_curves(scores, names, curves, error) &&
              write_confusion(scores, names, confusion, error);
    free(curves);
    free(confusion);
    return ok;
}
