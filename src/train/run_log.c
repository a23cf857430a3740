#include "train/run_log.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file_guard.h"
#include "base/numbers.h"

enum { MOST_LOSS_POINTS = 2000 };

static bool refuse_log(const RunLog *log, Error *error) {
    return FAIL(error, "%s: cannot write it: %s", log->log_path, strerror(errno));
}

// A score that is not there is NaN.
static void remember(RunLog *log, int iteration, double loss, double score) {
    if (iteration % (log->last_iteration / MOST_LOSS_POINTS + 1) == 0)
        APPEND(log->losses, log->loss_count, (Point){(float)iteration, (float)loss});
    if (!isnan(score))
        APPEND(log->scores, log->score_count, (Point){(float)iteration, (float)score});
}

static double number_in(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

// Gives the bytes of the whole lines up to that iteration.
static off_t read_back(RunLog *log, int last_kept) {
    char *line = NULL;
    size_t room = 0;
    off_t kept = 0;
    bool keeps = true;
    for (ssize_t length; keeps && (length = getline(&line, &room, log->file)) > 0;) {
        cJSON *entry = cJSON_Parse(line);
        double iteration = number_in(entry, "iteration"), loss = number_in(entry, "average_loss");
        keeps = iteration >= 1 && iteration <= last_kept && loss >= 0 && line[length - 1] == '\n';
        if (keeps) {
            remember(log, (int)iteration, loss, number_in(entry, log->score_name));
            kept += length;
        }
        cJSON_Delete(entry);
    }
    free(line);
    return kept;
}

static bool open_numbered(RunLog *log, const char *folder, int number, Error *error) {
    char suffix[16] = "";
    if (number > 1)
        snprintf(suffix, sizeof suffix, ".%d", number);
    free(log->log_path);
    free(log->chart_path);
    log->log_path = must_format("%s/log%s.jsonl", folder, suffix);
    log->chart_path = must_format("%s/chart%s.svg", folder, suffix);
    log->file = open_locked(log->log_path, error);
    return log->file != NULL;
}

bool run_log_open(RunLog *log, const char *folder, int iteration, int last_iteration,
                  const char *score_name, Error *error) {
    // Runs of different cfgs may share a folder at one time, as with Darknet's backup=.
    *log = (RunLog){.score_name = score_name, .last_iteration = last_iteration};
    int number = 1;
    while (!open_numbered(log, folder, number, error) && is_locked(log->log_path))
        number++;
    if (!log->file)
        return false;
    if (number > 1)
        warning("another run is writing %s/log.jsonl, so this one's log is %s", folder,
                log->log_path);
    return (ftruncate(fileno(log->file), read_back(log, iteration)) == 0 &&
            fseek(log->file, 0, SEEK_END) == 0) ||
           refuse_log(log, error);
}

void run_log_close(RunLog *log) {
    if (log->file)
        fclose(log->file);
    free(log->log_path);
    free(log->chart_path);
    free(log->losses);
    free(log->scores);
    *log = (RunLog){0};
}

bool run_log_add(RunLog *log, const LogEntry *entry, Error *error) {
    remember(log, entry->iteration, entry->average_loss, entry->score_name ? entry->score : NAN);
    fprintf(log->file,
            "{\"iteration\":%d,\"loss\":%.7g,\"average_loss\":%.7g,\"rate\":%.7g,\"seen\":%" PRIu64,
            entry->iteration, entry->loss, entry->average_loss, entry->rate, entry->seen);
    if (entry->score_name)
        fprintf(log->file, ",\"%s\":%.6g", entry->score_name, entry->score);
    fputs("}\n", log->file);
    return fflush(log->file) == 0 || refuse_log(log, error);
}

// The first losses are hundreds of times the later ones, and would flatten the curve.
static double loss_axis_end(const RunLog *log) {
    double *losses = NEW_ARRAY(double, log->loss_count + 1), most = 0;
    for (int i = 0; i < log->loss_count; i++) {
        losses[i] = log->losses[i].y;
        most = fmax(most, losses[i]);
    }
    double end = fmin(most, 4 * median_of(losses, max_int(log->loss_count, 1)));
    free(losses);
    return end > 0 ? end : 1;
}

bool run_log_draw(const RunLog *log, Error *error) {
    Series loss = {"average loss", log->losses, log->loss_count};
    Series score = {log->score_name, log->scores, log->score_count};
    Plot plots[] = {
        {"Loss", "iteration", log->last_iteration, loss_axis_end(log), &loss, 1},
        {"Validation", "iteration", log->last_iteration, 1, &score, 1},
    };
    return chart_write_plots(log->chart_path, plots, COUNT_OF(plots), error);
}
