// The JSON Lines that nn detect writes, and a small detector to make them with.
#pragma once

#include "core/box.h"
#include "support/spawn.h"
#include "support/test.h"

typedef struct {
    int class_id;
    const char *name;
    double confidence;
    Box box; // in pixels
} FoundObject;

typedef struct {
    const char *file, *error; // `error` is NULL for a picture that was read
    int width, height;
    int frame; // -1 unless it is a video's
    double time;
    FoundObject *objects;
    int count;
} Record;

typedef struct {
    Record *items;
    int count;
} Records;

// Fails the test on a line that is not JSON. They last until the test ends.
Records parse_records(const char *text);

// Writes spot.cfg, spot.weights and spot.names: a 32 x 32 network with no learning in it, which
// reports each 8 x 8 cell that is pure "red" or pure "green".
void write_spot_model(void);
#define SPOT "detect", "spot.cfg", "spot.weights", "--device", "cpu"
#define SPOT_JSONL SPOT, "--format", "jsonl"

// A black 64 x 64 picture in which one of the 16 cells is red. It gives its path.
const char *write_spot_picture(const char *path, int cell);
// Runs ffmpeg, which must succeed. The test is skipped if there is none.
#define FFMPEG(...)                                                                                \
    (require_ffmpeg(), CHECK_STATUS(RUN("ffmpeg", "-v", "error", "-y", __VA_ARGS__), 0))
void require_ffmpeg(void);

// Which cell the record's only object is in.
int spotted_cell(const Record *record);
