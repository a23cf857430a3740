#include <string.h>

#include "base/file.h"
#include "base/library.h"
#include "cli/command.h"
#include "output/track_results.h"

typedef struct {
    float fps;
    Lines lines;
} TrackOptions;

static bool print_tracks(FILE *stream, const Arguments *arguments, Error *error) {
    const TrackOptions *options = arguments->own;
    RecordedDetections *recorded = recorded_open(arguments->operands.items[0], error);
    if (!recorded)
        return false;
    Sequences sequences = {.options = {arguments->thresh, options->lines},
                           .frame_rate = options->fps,
                           .names = recorded_names(recorded)};
    bool ok =
        print_recorded_tracks(stream, recorded, &sequences, arguments->format == FORMAT_MOT, error);
    sequences_finish(&sequences);
    recorded_close(recorded);
    return ok;
}

static bool run_track(const Arguments *arguments, Error *error) {
    if (!arguments->out) {
        if (strcmp(arguments->operands.items[0], "-") == 0)
            setlinebuf(arguments->stream);
        return print_tracks(arguments->stream, arguments, error);
    }
    AtomicFile file;
    if (!make_folders_above(arguments->out, error) ||
        !atomic_file_open(&file, arguments->out, error))
        return false;
    if (print_tracks(file.stream, arguments, error))
        return atomic_file_commit(&file, FILE_ORDINARY, error);
    atomic_file_abandon(&file);
    return false;
}

static const Option track_options[] = {
    OPTION("--fps", "N", parse_float, TrackOptions, fps,
           .fallback = NUMBER_TEXT(DEFAULT_FRAME_RATE), .least = 1e-3, .most = 1e6,
           .help = "Frames a second, where the detections have no times"),
    LINE_OPTION(TrackOptions, lines),
    {0},
};

const Command track_command = {
    .name = "track",
    .operands = "DETECTIONS",
    .summary = "Give recorded detections lasting numbers, and count crossings",
    .details =
        "DETECTIONS is what nn detect --format jsonl wrote, MOTChallenge's det.txt, or - for\n"
        "standard input. An object at or below --thresh can only continue a track.\n",
    .examples = "  nn track found.jsonl --line 0,400,1280,400\n"
                "  nn track det/det.txt --fps 25 --format mot --out tracks.txt\n",
    .least_operands = 1,
    .most_operands = 1,
    .shared = TAKES_THRESH | TAKES_OUT,
    .out = OUT_RESULTS,
    .formats = FORMAT_BIT(FORMAT_MOT),
    .default_format = FORMAT_JSONL,
    .options = track_options,
    .own_size = sizeof(TrackOptions),
    .run = run_track,
};
