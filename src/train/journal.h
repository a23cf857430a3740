// The record of a run: log.jsonl, with a line for each iteration, and chart.svg.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "output/chart.h"

typedef struct {
    int iteration;
    float loss, average_loss, rate;
    uint64_t seen;
    const char *score_name; // NULL unless the iteration was validated
    float score;
} JournalEntry;

typedef struct {
    char *log_path, *chart_path;
    FILE *log;
    const char *score_name;
    Point *losses, *scores;
    int loss_count, score_count;
    int last_iteration; // of the whole run
} Journal;

// Keeps the folder's log up to `iteration`. Later lines are of work that no checkpoint holds.
bool journal_open(Journal *journal, const char *folder, int iteration, int last_iteration,
                  const char *score_name, Error *error);
void journal_close(Journal *journal);

bool journal_add(Journal *journal, const JournalEntry *entry, Error *error);
bool journal_draw(const Journal *journal, Error *error);
