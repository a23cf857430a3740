#include "train/journal.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"

enum { MOST_LOSS_POINTS = 2000 };

static bool refuse_log(const Journal *journal, Error *error) {
    return FAIL(error, "%s: cannot write it: %s", journal->log_path, strerror(errno));
}

// A score that is not there is NaN.
static void remember(Journal *journal, int iteration, double loss, double score) {
    if (iteration % (journal->last_iteration / MOST_LOSS_POINTS + 1) == 0)
        APPEND(journal->losses, journal->loss_count, (Point){(float)iteration, (float)loss});
    if (!isnan(score))
        APPEND(journal->scores, journal->score_count, (Point){(float)iteration, (float)score});
}

static double number_in(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

// Gives the bytes of the whole lines up to that iteration.
static off_t read_back(Journal *journal, int last_kept) {
    char *line = NULL;
    size_t room = 0;
    off_t kept = 0;
    bool keeps = true;
    for (ssize_t length; keeps && (length = getline(&line, &room, journal->log)) > 0;) {
        cJSON *entry = cJSON_Parse(line);
        double iteration = number_in(entry, "iteration"), loss = number_in(entry, "average_loss");
        keeps = iteration >= 1 && iteration <= last_kept && loss >= 0 && line[length - 1] == '\n';
        if (keeps) {
            remember(journal, (int)iteration, loss, number_in(entry, journal->score_name));
            kept += length;
        }
        cJSON_Delete(entry);
    }
    free(line);
    return kept;
}

bool journal_open(Journal *journal, const char *folder, int iteration, int last_iteration,
                  const char *score_name, Error *error) {
    *journal = (Journal){.log_path = must_format("%s/log.jsonl", folder),
                         .chart_path = must_format("%s/chart.svg", folder),
                         .score_name = score_name,
                         .last_iteration = last_iteration};
    journal->log = fopen(journal->log_path, "a+e");
    return (journal->log && ftruncate(fileno(journal->log), read_back(journal, iteration)) == 0 &&
            fseek(journal->log, 0, SEEK_END) == 0) ||
           refuse_log(journal, error);
}

void journal_close(Journal *journal) {
    if (journal->log)
        fclose(journal->log);
    free(journal->log_path);
    free(journal->chart_path);
    free(journal->losses);
    free(journal->scores);
    *journal = (Journal){0};
}

bool journal_add(Journal *journal, const JournalEntry *entry, Error *error) {
    remember(journal, entry->iteration, entry->average_loss,
             entry->score_name ? entry->score : NAN);
    fprintf(journal->log,
            "{\"iteration\":%d,\"loss\":%.7g,\"average_loss\":%.7g,\"rate\":%.7g,\"seen\":%" PRIu64,
            entry->iteration, entry->loss, entry->average_loss, entry->rate, entry->seen);
    if (entry->score_name)
        fprintf(journal->log, ",\"%s\":%.6g", entry->score_name, entry->score);
    fputs("}\n", journal->log);
    return fflush(journal->log) == 0 || refuse_log(journal, error);
}

// The first losses are hundreds of times the later ones, and would flatten the curve.
static double loss_axis_end(const Journal *journal) {
    double *losses = NEW_ARRAY(double, journal->loss_count + 1), most = 0;
    for (int i = 0; i < journal->loss_count; i++) {
        losses[i] = journal->losses[i].y;
        most = fmax(most, losses[i]);
    }
    double end = fmin(most, 4 * median_of(losses, max_int(journal->loss_count, 1)));
    free(losses);
    return end > 0 ? end : 1;
}

bool journal_draw(const Journal *journal, Error *error) {
    Series loss = {"average loss", journal->losses, journal->loss_count};
    Series score = {journal->score_name, journal->scores, journal->score_count};
    Plot plots[] = {
        {"Loss", "iteration", journal->last_iteration, loss_axis_end(journal), &loss, 1},
        {"Validation", "iteration", journal->last_iteration, 1, &score, 1},
    };
    return chart_write_plots(journal->chart_path, plots, COUNT_OF(plots), error);
}
