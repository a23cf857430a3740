// A detector's scores and mistakes as one HTML file, which has no script and needs no network.
#pragma once

#include "core/names.h"
#include "data/dataset.h"
#include "detect/score.h"
#include "output/chart.h"

#define HTML_REPORT_NAME "report.html"

typedef struct {
    const char *title, *subtitle; // the second may be NULL
    const Names *names;
    const Dataset *dataset; // that was scored
    const Scores *scores;
    const Plot *plots; // the curves of a training run; there may be none
    int plot_count;
} HtmlReport;

bool html_report_write(const HtmlReport *report, const char *path, Error *error);
