// What a command line names as input: pictures, videos, folders, .txt lists, URLs, cameras, and -
// for standard input, which holds paths or a video.
#pragma once

#include "base/error.h"

#define STANDARD_INPUT "-"
// For path_has_extension.
#define VIDEO_EXTENSIONS                                                                           \
    "mp4 m4v mov mkv webm avi mpg mpeg ts mts m2ts wmv asf flv ogv 3gp mxf vob dav y4m h264 h265 " \
    "264 265 hevc mjpeg mjpg"

// The path itself, or the one that leads to standard input.
const char *input_file(const char *path);

// Inputs index, index + count, and so on. A count of 0 takes them all.
typedef struct {
    int index, count;
} Shard;

typedef struct {
    char *path;    // of a URL, it has no password
    char *problem; // why a folder or a list gave nothing, or NULL
    bool is_video;
    // For its files within an output folder, with and without the extension. No other file has the
    // same. NULL unless `names_outputs` is set.
    char *name, *stem;
    char *address; // of a stream or a camera, as typed; never to be shown. NULL for a file
} Input;

typedef struct {
    Shard shard;
    bool names_outputs;
    const char *output_folders[3]; // a search does not enter them; each may be NULL
    // Picks the inputs to pass over. May be NULL.
    bool (*is_done)(const Input *input, void *context);
    void *context;
} InputOptions;

// Of the shard's inputs.
typedef struct {
    int pictures, videos;
    bool open_ended; // standard input adds to them
    int streams;     // those of the videos that are URLs or cameras
    double video_bytes;
} InputCount;

typedef struct Inputs Inputs;

// Searches the folders, in the order of their names, and reads the lists.
Inputs *inputs_open(const char *const *operands, int count, const InputOptions *options);
void inputs_close(Inputs *inputs);
InputCount inputs_count(const Inputs *inputs);

typedef enum { INPUT_GIVEN, INPUT_NOT_YET, INPUT_ENDED } InputStatus;

// Only standard input can give INPUT_NOT_YET, and only if `may_wait` is false.
InputStatus inputs_next(Inputs *inputs, bool may_wait, Input *input);
Input input_copy(const Input *input);
void input_free(Input *input);
