#include "cli/ranks.h"

#include "cli/terminal.h"

typedef struct {
    const Arguments *arguments;
    RankJob job;
} RankCommand;

static bool run_command(const RankResources *resources, const void *context, Error *error) {
    const RankCommand *command = context;
    Arguments arguments = *command->arguments;
    arguments.device = resources->device;
    arguments.threads = resources->threads;
    return command->job.run(&arguments, resources->ranks, command->job.context, error);
}

static void mute_unless_first(int rank) {
    terminal_mute_thread(rank > 0);
}

bool run_on_ranks(const Arguments *arguments, RankJob job, Error *error) {
    return launch_ranks((Launch){.devices = arguments->device,
                                 .threads = arguments->threads,
                                 .timeout = job.timeout,
                                 .run = run_command,
                                 .context = &(RankCommand){arguments, job},
                                 .on_start = mute_unless_first,
                                 .on_failure = exit_with_error},
                        error);
}
