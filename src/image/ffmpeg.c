#include "image/ffmpeg.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"

static int spawn(Ffmpeg *ffmpeg, const char *const *command, FfmpegStreams streams) {
    const int sources[] = {streams.input, streams.output, ffmpeg->log, streams.extra};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < COUNT_OF(sources); i++) {
        if (sources[i] < 0)
            posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, sources[i], i);
    }
    int problem =
        posix_spawnp(&ffmpeg->process, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

bool ffmpeg_start(Ffmpeg *ffmpeg, const char *const *arguments, FfmpegStreams streams,
                  Error *error) {
    // The whitelist keeps a playlist that poses as a video off the network.
    static const char *const start[] = {
        "ffmpeg", "-nostdin", "-loglevel", "error", "-protocol_whitelist", "file,pipe"};
    const char **command = NULL;
    int count = 0;
    for (int i = 0; i < COUNT_OF(start); i++)
        APPEND(command, count, start[i]);
    do
        APPEND(command, count, *arguments);
    while (*arguments++);
    ffmpeg->log = memfd_create("ffmpeg-log", MFD_CLOEXEC);
    int problem = ffmpeg->log < 0 ? errno : spawn(ffmpeg, command, streams);
    free(command);
    if (!problem)
        return true;
    close(ffmpeg->log);
    ffmpeg->process = 0;
    return FAIL(error,
                "video, TIFF and WebP need the ffmpeg program, which cannot be started: %s%s",
                strerror(problem), problem == ENOENT ? "; install ffmpeg or add it to PATH" : "");
}

// Without the "[codec @ address]" that leads it.
static const char *first_complaint(const Ffmpeg *ffmpeg, char *text, size_t size) {
    ssize_t length = pread(ffmpeg->log, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    text[strcspn(text, "\r\n")] = '\0';
    const char *label_end = *text == '[' ? strstr(text, "] ") : NULL;
    return label_end ? label_end + 2 : text;
}

bool ffmpeg_finish(Ffmpeg *ffmpeg, Error *error) {
    int status = 0;
    waitpid(ffmpeg->process, &status, 0);
    char text[1024];
    const char *complaint = first_complaint(ffmpeg, text, sizeof text);
    close(ffmpeg->log);
    ffmpeg->process = 0;
    if (*complaint)
        return FAIL(error, "ffmpeg says: %s", complaint);
    if (WIFSIGNALED(status))
        return FAIL(error, "ffmpeg was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return status == 0 || FAIL(error, "ffmpeg ended with status %d", WEXITSTATUS(status));
}

void ffmpeg_kill(Ffmpeg *ffmpeg) {
    if (!ffmpeg->process)
        return;
    Error ignored;
    kill(ffmpeg->process, SIGKILL);
    ffmpeg_finish(ffmpeg, &ignored);
}
