#include "cli/train.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/model.h"
#include "cli/ranks.h"
#include "cli/steps.h"
#include "cli/terminal.h"
#include "train/setup.h"

enum { SECONDS_BEFORE_LINES = 2, SECONDS_PER_LINE = 10 };

typedef struct {
    int value;
    bool is_given;
} OptionalInt;

typedef struct {
    const char *out, *trace;
    OptionalInt seed, cache;
    int stop_at, patience, timeout;
    bool deterministic, resume, clear, no_validation;
} TrainSettings;

static bool parse_optional(const Option *option, const char *text, void *field, Error *error) {
    OptionalInt *number = field;
    number->is_given = true;
    return parse_int(option, text, &number->value, error);
}

static const Option train_options[] = {
    OPTION("--out", "DIR", parse_text, TrainSettings, out, .path = PATH_WRITE_FOLDER,
           .help = "For checkpoints, the log and the chart (default: the DATA file's backup=)"),
    OPTION("--seed", "N", parse_optional, TrainSettings, seed, .most = INT_MAX,
           .help = "Decides the first weights and every picture (default: 1)"),
    FLAG_OPTION("--deterministic", TrainSettings, deterministic,
                "Give the same bytes on every GPU run, and on any number of CPU threads"),
    FLAG_OPTION("--resume", TrainSettings, resume, "Go on from the checkpoint in --out, if any"),
    FLAG_OPTION("--clear", TrainSettings, clear, "Count the iterations of WEIGHTS from 0 again"),
    OPTION("--stop-at", "ITERATION", parse_int, TrainSettings, stop_at, .least = 1, .most = INT_MAX,
           .help = "Save and exit there"),
    OPTION("--patience", "N", parse_int, TrainSettings, patience, .least = 1, .most = INT_MAX,
           .help = "Finish after N validations in a row with no better score"),
    FLAG_OPTION("--no-validation", TrainSettings, no_validation, "Score nothing along the way"),
    OPTION("--cache", "MIB", parse_optional, TrainSettings, cache, .most = INT_MAX,
           .help = "Device memory for decoded pictures (default: a quarter of what is free)"),
    OPTION("--timeout", "SECONDS", parse_int, TrainSettings, timeout, .least = 1, .most = INT_MAX,
           .help = "End the job if a rank waits this long for the others (default: 300)"),
    OPTION("--trace", "FILE", parse_text, TrainSettings, trace, .path = PATH_WRITE_REPORT,
           .help = "At the end, write one step as a trace that Perfetto opens"),
    {0},
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal_number) {
    interrupted = signal_number;
}

// Until now a signal ends the process at once, and nothing is lost.
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL); // mpirun passes it on, and does not follow it with SIGKILL
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // as under nohup
        sigaction(SIGHUP, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); // a limit on file sizes is then a write that fails
    signal(SIGPIPE, SIG_IGN); // Ctrl-C ends a `| tee` before the checkpoint is written
}

typedef struct {
    const TrainRequest *request;
    const Network *network;
    double started, next_line;
    int first_iteration, pictures;
} Display;

static void show_iteration(void *context, const LogEntry *entry, const RunState *run_state) {
    Display *display = context;
    double now = clock_seconds();
    double speed = (entry->iteration - display->first_iteration) / (now - display->started);
    int last = display->network->settings.max_batches;
    if (display->request->report) {
        display->request->report(entry, (Pace){1 / speed, (last - entry->iteration) / speed / 3600,
                                               (double)entry->seen / display->pictures});
        return;
    }
    char status[128];
    snprintf(status, sizeof status, "loss %.4g, rate %.3g, %.0f images/s", entry->average_loss,
             entry->rate, speed * pictures_per_iteration(display->network));
    progress_update(entry->iteration - display->first_iteration, status);
    if (!isatty(STDERR_FILENO) && (now > display->next_line || entry->iteration == last)) {
        long left = lround((last - entry->iteration) / speed);
        note("iteration %d of %d: %s, %ld:%02ld:%02ld left", entry->iteration, last, status,
             left / 3600, left / 60 % 60, left % 60);
        display->next_line = now + SECONDS_PER_LINE;
    }
    if (entry->score_name)
        note("iteration %d: %s %.4f (best %.4f at %d)", entry->iteration, entry->score_name,
             entry->score, run_state->best_score, run_state->best_iteration);
}

static bool conclude(const Session *session, Ending ending, const Display *display, Error *error) {
    int iteration = session_iteration(session);
    const char *folder = display->request->options.start.folder;
    if (ending == ENDING_INTERRUPTED)
        return FAIL(error,
                    "interrupted at iteration %d and saved in %s; --resume goes on from there",
                    iteration, folder);
    if (ending == ENDING_STOP_AT) {
        note("stopped at iteration %d and saved in %s; --resume goes on from there", iteration,
             folder);
        return true;
    }
    char *path = checkpoint_path(folder, display->network, "final.weights");
    const char *cause = ending == ENDING_OUT_OF_PATIENCE ? ", as the score no longer rose" : "";
    if (iteration == display->first_iteration)
        note("the run had already finished at iteration %d%s: %s", iteration, cause, path);
    else
        note("finished at iteration %d%s, in %.1f s: %s", iteration, cause,
             clock_seconds() - display->started, path);
    free(path);
    return true;
}

// All ranks take the step, and the first keeps its trace.
static bool trace_step(Session *session, const TrainRequest *request, Error *error) {
    Program *program = session_last_step(session, error);
    const char *path = rank_index(request->options.ranks) == 0 ? request->trace : "/dev/null";
    return program && write_trace(program, path, error);
}

static bool run_session(Session *session, const TrainRequest *request, const Network *network,
                        int pictures, Error *error) {
    Display display = {request, network, .started = clock_seconds(),
                       .first_iteration = session_iteration(session), .pictures = pictures};
    display.next_line = display.started + SECONDS_BEFORE_LINES;
    if (display.first_iteration > 0)
        note("going on from iteration %d", display.first_iteration);
    catch_signals();
    if (rank_index(request->options.ranks) == 0)
        progress_start("iterations", network->settings.max_batches - display.first_iteration);
    Ending ending;
    bool ok = session_run(session, &(SessionHooks){show_iteration, &display, &interrupted}, &ending,
                          error);
    progress_clear();
    bool traces = request->trace && session_iteration(session) > display.first_iteration;
    return ok && conclude(session, ending, &display, error) &&
           (!traces || trace_step(session, request, error));
}

static bool train_model(const Model *model, const DataFile *data, const TrainRequest *request,
                        Error *error) {
    const SessionOptions *options = &request->options;
    if (options->validates && !data->valid)
        note("%s has no valid=, so validation scores the training pictures", data->path);
    unsigned left_out =
        (options->validates ? 0 : SPLITS_SCORED) | (options->ranks ? SPLITS_PICTURES : 0);
    Splits splits = splits_read(data, model->network, SPLITS_ALL & ~left_out);
    Session *session =
        session_create(model->network, model->devices[0], data, &splits, options, error);
    bool ok = session && run_session(session, request, model->network, splits.train.count, error);
    session_free(session);
    splits_free(&splits);
    return ok;
}

static bool load_and_train(const Arguments *arguments, const DataFile *data,
                           const TrainRequest *request, Error *error) {
    if (!request->options.start.folder)
        return FAIL_AS(error, ERROR_USAGE,
                       "%s has no backup=, so give a folder for the checkpoints with --out",
                       data->path);
    Model model;
    if (!model_load(&model, arguments, (ModelRequest){.source.path = request->cfg}, error))
        return false;
    NetSettings *settings = &model.network->settings;
    if (arguments->batch) {
        settings->batch = arguments->batch;
        while (settings->batch % settings->subdivisions != 0)
            settings->subdivisions--;
    }
    bool ok = train_model(&model, data, request, error);
    model_free(&model);
    return ok;
}

static bool train_rank(const Arguments *arguments, Ranks *ranks, const void *context,
                       Error *error) {
    TrainRequest request = *(const TrainRequest *)context;
    request.options.ranks = ranks;
    DataFile *data = data_file_read(request.data, error);
    if (!data)
        return false;
    if (!request.options.start.folder)
        request.options.start.folder = data->backup;
    bool ok = load_and_train(arguments, data, &request, error);
    data_file_free(data);
    return ok;
}

bool train_network(const Arguments *arguments, TrainRequest request, Error *error) {
    return run_on_ranks(arguments, (RankJob){train_rank, &request, request.timeout}, error);
}

static bool run_train(const Arguments *arguments, Error *error) {
    const TrainSettings *own = arguments->own;
    const TextList *operands = &arguments->operands;
    if (own->patience && own->no_validation)
        return FAIL_AS(error, ERROR_USAGE, "--patience needs validation");
    SessionOptions options = {.start = {.folder = own->out,
                                        .weights = operands->count > 2 ? operands->items[2] : NULL,
                                        .seed = own->seed.is_given ? own->seed.value : DEFAULT_SEED,
                                        .seed_is_given = own->seed.is_given,
                                        .resume = own->resume,
                                        .clear = own->clear},
                              .program = program_options_from(arguments, 0, TUNING_FULL),
                              .validates = !own->no_validation,
                              .stop_at = own->stop_at,
                              .patience = own->patience,
                              .cache_mib = own->cache.is_given ? own->cache.value : -1};
    options.program.deterministic = own->deterministic;
    TrainRequest request = {operands->items[0], operands->items[1], options, NULL,
                            own->timeout,       own->trace};
    return train_network(arguments, request, error);
}

const Command train_command = {
    .name = "train",
    .operands = "DATA CFG [WEIGHTS]",
    .summary = "Train a network",
    .details =
        "WEIGHTS may be a backbone such as a .conv.N file. Without them, training starts "
        "from\nrandom weights. Ctrl-C saves the run, and --batch replaces the cfg's batch.\n",
    .examples = "  nn train cells.data cells.cfg --out run\n"
                "  nn train cells.data cells.cfg yolov4-tiny.conv.29 --out run --patience 10\n"
                "  nn train cells.data cells.cfg --out run --resume\n"
                "  nn train cells.data cells.cfg --out run --device gpu:0,1\n"
                "  mpirun -n 16 nn train cells.data cells.cfg --out run\n",
    .least_operands = 2,
    .most_operands = 3,
    .shared = TAKES_RUNTIME,
    .options = train_options,
    .own_size = sizeof(TrainSettings),
    .run = run_train,
};
