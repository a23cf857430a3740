#include "cli/train.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/model.h"
#include "cli/ranks.h"
#include "cli/steps.h"
#include "cli/terminal.h"
#include "output/html_report.h"
#include "train/setup.h"

enum { SECONDS_BEFORE_LINES = 2, SECONDS_PER_LINE = 10 };

typedef struct {
    int value;
    bool is_given;
} OptionalInt;

typedef struct {
    const char *out, *trace;
    OptionalInt seed, cache;
    int epochs, size, stop_at, patience, timeout;
    bool deterministic, resume, clear, no_validation;
} TrainSettings;

static bool parse_optional(const Option *option, const char *text, void *field, Error *error) {
    OptionalInt *number = field;
    number->is_given = true;
    return parse_int(option, text, &number->value, error);
}

static const Option train_options[] = {
    OPTION("--epochs", "N", parse_int, TrainSettings, epochs, .least = 1, .most = 1000000,
           .help = "Passes over the training pictures (default: 100, or the cfg's max_batches)"),
    OPTION(
        "--size", "N", parse_int, TrainSettings, size, .least = 1, .most = MAX_EXTENT,
        .help =
            "Width and height of the input (default: 640 on a GPU, 320 on the CPU, or the cfg's)"),
    OPTION("--out", "DIR", parse_text, TrainSettings, out, .path = PATH_WRITE_FOLDER,
           .help = "The run folder (default: the DATA file's backup=, or else run)"),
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
    const TrainingJob *job;
    double started, next_line;
    int first_iteration;
} Display;

static void show_iteration(void *context, const LogEntry *entry, const RunState *run_state) {
    Display *display = context;
    double now = clock_seconds();
    double speed = (entry->iteration - display->first_iteration) / (now - display->started);
    const Network *network = display->job->model.network;
    int last = network->settings.max_batches;
    if (display->request->report) {
        display->request->report(
            entry, (Pace){1 / speed, (last - entry->iteration) / speed / 3600, entry->epoch});
        return;
    }
    char status[128];
    snprintf(status, sizeof status, "loss %.4g, rate %.3g, %.0f images/s", entry->average_loss,
             entry->rate, speed * pictures_per_iteration(network));
    progress_update(entry->iteration - display->first_iteration, status);
    if (!isatty(STDERR_FILENO) && (now > display->next_line || entry->iteration == last)) {
        long left = lround((last - entry->iteration) / speed);
        note("iteration %d of %d: %s, %ld:%02ld:%02ld left", entry->iteration, last, status,
             left / 3600, left / 60 % 60, left % 60);
        display->next_line = now + SECONDS_PER_LINE;
    }
    if (entry->score_name && network->settings.best_by != BEST_BY_AP50)
        note("epoch %.0f: AP50 %.4f, AP %.4f%s", entry->epoch, entry->score, entry->ap,
             run_state->best_iteration == entry->iteration ? " (the best so far)" : "");
    else if (entry->score_name)
        note("iteration %d: %s %.4f (best %.4f at %d)", entry->iteration, entry->score_name,
             entry->score, run_state->best_score, run_state->best_iteration);
}

static bool conclude(const Session *session, Ending ending, const Display *display, Error *error) {
    int iteration = session_iteration(session);
    const char *folder = display->job->options.start.folder;
    if (ending == ENDING_INTERRUPTED)
        return FAIL(error,
                    "interrupted at iteration %d and saved in %s; --resume goes on from there",
                    iteration, folder);
    if (ending == ENDING_STOP_AT) {
        note("stopped at iteration %d and saved in %s; --resume goes on from there", iteration,
             folder);
        return true;
    }
    char *path = checkpoint_path(folder, display->job->model.network, "final.weights");
    const char *cause = ending == ENDING_OUT_OF_PATIENCE ? ", as the score no longer rose" : "";
    if (iteration == display->first_iteration)
        note("the run had already finished at iteration %d%s: %s", iteration, cause, path);
    else
        note("finished at iteration %d%s, in %.1f s: %s", iteration, cause,
             clock_seconds() - display->started, path);
    free(path);
    const RunResult *result = session_result(session);
    if (result->is_known)
        note("the best weights score AP50 %.4f and AP %.4f; %s/" HTML_REPORT_NAME " shows their "
             "mistakes. F1 is highest, %.3f, with: nn detect --model %s --thresh %.3g",
             result->ap50, result->ap, folder, result->best_f1, folder, result->best_thresh);
    return true;
}

// All ranks take the step, and the first keeps its trace.
static bool trace_step(Session *session, const TrainRequest *request, Error *error) {
    Program *program = session_last_step(session, error);
    const char *path = rank_index(request->job.options.ranks) == 0 ? request->trace : "/dev/null";
    return program && write_trace(program, path, error);
}

static bool run_session(Session *session, const TrainRequest *request, const TrainingJob *job,
                        Error *error) {
    const Network *network = job->model.network;
    Display display = {request, job, .started = clock_seconds(),
                       .first_iteration = session_iteration(session)};
    display.next_line = display.started + SECONDS_BEFORE_LINES;
    if (job->options.start.is_recipe)
        note("training %d classes on %d pictures at %d x %d, in %d batches of %d; the recipe is %s",
             job->splits.names.count, job->splits.train.count, network->settings.width,
             network->settings.height, network->settings.max_batches, network->settings.batch,
             network->cfg->path);
    if (display.first_iteration > 0)
        note("going on from iteration %d", display.first_iteration);
    catch_signals();
    if (rank_index(job->options.ranks) == 0)
        progress_start("iterations", network->settings.max_batches - display.first_iteration);
    Ending ending;
    bool ok = session_run(session, &(SessionHooks){show_iteration, &display, &interrupted}, &ending,
                          error);
    progress_clear();
    bool traces = request->trace && session_iteration(session) > display.first_iteration;
    return ok && conclude(session, ending, &display, error) &&
           (!traces || trace_step(session, request, error));
}

static bool train_job(TrainingJob *job, const TrainRequest *request, Error *error) {
    Network *network = job->model.network;
    if (job->options.validates && job->splits.valid.count == 0 && job->splits.faults.errors == 0)
        note("%s has no valid=, so validation scores the training pictures", job->data->path);
    Session *session = session_create(network, job->model.devices[0], job->data, &job->splits,
                                      &job->options, error);
    bool ok = session && run_session(session, request, job, error);
    session_free(session);
    return ok;
}

static bool train_rank(const Arguments *arguments, Ranks *ranks, const void *context,
                       Error *error) {
    TrainRequest request = *(const TrainRequest *)context;
    request.job.options.ranks = ranks;
    request.job.overrides = arguments->overrides;
    request.job.device = arguments->device;
    request.job.asked.batch = arguments->batch;
    TrainingJob job;
    bool ok = job_open(&job, &request.job, error) && train_job(&job, &request, error);
    job_close(&job);
    return ok;
}

bool train_network(const Arguments *arguments, TrainRequest request, Error *error) {
    return run_on_ranks(arguments, (RankJob){train_rank, &request, request.timeout}, error);
}

static bool run_train(const Arguments *arguments, Error *error) {
    const TrainSettings *own = arguments->own;
    if (own->patience && own->no_validation)
        return FAIL_AS(error, ERROR_USAGE, "--patience needs validation");
    SessionOptions options = {.start = {.folder = own->out,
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
    TrainRequest request = {.job = {.data = arguments->operands.items[0],
                                    .model = arguments->model,
                                    .asked = {own->epochs, own->size},
                                    .options = options},
                            .timeout = own->timeout,
                            .trace = own->trace};
    return train_network(arguments, request, error);
}

const Command train_command = {
    .name = "train",
    .operands = "DATA [CFG [WEIGHTS] | MODEL.onnx]",
    .summary = "Train a network",
    .details =
        "DATA is the folder of a labelling export, its data.yaml or COCO file, or a .data file.\n"
        "With no cfg, nn fine-tunes the built-in model or MODEL.onnx by a recipe of its own.\n"
        "With a cfg, the cfg decides. WEIGHTS may be a backbone such as a .conv.N file; without\n"
        "them, training starts from random weights. Ctrl-C saves the run.\n",
    .examples = "  nn train aquarium\n"
                "  nn train aquarium yolo11n.onnx --epochs 50 --out fish\n"
                "  nn train cells.data cells.cfg --out run\n"
                "  nn train cells.data cells.cfg yolov4-tiny.conv.29 --out run --patience 10\n"
                "  nn train cells.data cells.cfg --out run --resume\n"
                "  nn train cells.data cells.cfg --out run --device gpu:0,1\n"
                "  mpirun -n 16 nn train cells.data cells.cfg --out run\n",
    .least_operands = 1,
    .most_operands = 1,
    .shared = TAKES_RUNTIME | TAKES_MODEL,
    .model = {.position = 1, .is_optional = true, .weights_are_optional = true},
    .options = train_options,
    .own_size = sizeof(TrainSettings),
    .run = run_train,
};
