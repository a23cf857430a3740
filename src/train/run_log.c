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

enum { MOST_LOSS_POINTS = 2000, MOST_PART_POINTS = 200 };

static const char *const part_names[LOSS_PART_COUNT] = {"box_loss", "class_loss", "objectness_loss",
                                                        "dfl_loss"};

static bool refuse_log(const RunLog *log, Error *error) {
    return FAIL(error, "%s: cannot write it: %s", log->log_path, strerror(errno));
}

static void add_point(Curve *curve, int iteration, float value) {
    if (!isnan(value))
        APPEND(curve->points, curve->count, (Point){(float)iteration, value});
}

static void remember(RunLog *log, const LogEntry *entry) {
    if (entry->iteration % (log->last_iteration / MOST_LOSS_POINTS + 1) == 0)
        add_point(&log->loss, entry->iteration, entry->average_loss);
    for (int i = 0; entry->iteration % (log->last_iteration / MOST_PART_POINTS + 1) == 0 &&
                    i < LOSS_PART_COUNT;
         i++)
        add_point(&log->parts[i], entry->iteration, entry->parts[i]);
    if (entry->score_name) {
        add_point(&log->score, entry->iteration, entry->score);
        add_point(&log->ap, entry->iteration, entry->ap);
    }
}

static double number_in(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

// What the line lacks is NaN.
static LogEntry entry_in(const cJSON *line, const char *score_name) {
    LogEntry entry = {.iteration = (int)number_in(line, "iteration"),
                      .average_loss = (float)number_in(line, "average_loss"),
                      .score_name = score_name,
                      .score = (float)number_in(line, score_name),
                      .ap = (float)number_in(line, "ap")};
    for (int i = 0; i < LOSS_PART_COUNT; i++)
        entry.parts[i] = (float)number_in(line, part_names[i]);
    return entry;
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
            LogEntry logged = entry_in(entry, log->score_name);
            remember(log, &logged);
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
    free(log->loss.points);
    for (int i = 0; i < LOSS_PART_COUNT; i++)
        free(log->parts[i].points);
    free(log->score.points);
    free(log->ap.points);
    *log = (RunLog){0};
}

bool run_log_add(RunLog *log, const LogEntry *entry, Error *error) {
    remember(log, entry);
    fprintf(log->file,
            "{\"iteration\":%d,\"loss\":%.7g,\"average_loss\":%.7g,\"rate\":%.7g,\"seen\":%" PRIu64,
            entry->iteration, entry->loss, entry->average_loss, entry->rate, entry->seen);
    fprintf(log->file, ",\"epoch\":%.7g", entry->epoch);
    for (int part = 0; part < LOSS_PART_COUNT; part++)
        if (!isnan(entry->parts[part]))
            fprintf(log->file, ",\"%s\":%.9g", part_names[part], entry->parts[part]);
    if (entry->score_name)
        fprintf(log->file, ",\"%s\":%.6g", entry->score_name, entry->score);
    if (entry->score_name && !isnan(entry->ap))
        fprintf(log->file, ",\"ap\":%.6g", entry->ap);
    fputs("}\n", log->file);
    return fflush(log->file) == 0 || refuse_log(log, error);
}

// The first losses are hundreds of times the later ones, and would flatten the curve.
static double loss_axis_end(const RunLog *log) {
    double *losses = NEW_ARRAY(double, log->loss.count + 1), most = 0;
    for (int i = 0; i < log->loss.count; i++) {
        losses[i] = log->loss.points[i].y;
        most = fmax(most, losses[i]);
    }
    double end = fmin(most, 4 * median_of(losses, max_int(log->loss.count, 1)));
    free(losses);
    return end > 0 ? end : 1;
}

void run_log_curves(const RunLog *log, RunCurves *curves) {
    int losses = 0;
    for (int i = 0; i < LOSS_PART_COUNT; i++)
        if (log->parts[i].count > 0)
            curves->losses[++losses] =
                (Series){part_names[i], log->parts[i].points, log->parts[i].count};
    curves->losses[0] = (Series){"average loss", log->loss.points, log->loss.count};
    curves->scores[0] = (Series){log->score_name, log->score.points, log->score.count};
    curves->scores[1] = (Series){"ap", log->ap.points, log->ap.count};
    curves->plots[0] = (Plot){"Loss",         "iteration", log->last_iteration, loss_axis_end(log),
                              curves->losses, 1 + losses};
    curves->plots[1] = (Plot){"Validation",        "iteration",
                              log->last_iteration, 1,
                              curves->scores,      log->ap.count > 0 ? 2 : 1};
}

bool run_log_draw(const RunLog *log, Error *error) {
    RunCurves curves;
    run_log_curves(log, &curves);
    return chart_write_plots(log->chart_path, curves.plots, COUNT_OF(curves.plots), error);
}
