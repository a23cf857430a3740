// Frames in, their objects out, in order. It keeps batches in flight on one or several devices.
#pragma once

#include "core/tracks.h"
#include "detect/detector.h"
#include "input/frames.h"

// A frame that has a problem has no objects.
typedef struct {
    Frame *frame;
    Detection *objects; // by falling confidence
    int count;
    FrameTracks tracks;
} FrameResult;

void frame_result_free(FrameResult *result);

typedef struct {
    DetectorOptions detector;
    bool tiles;
    const char *keep_folder; // for the program's kept layers; frames then need their stems
} PipelineOptions;

typedef struct Pipeline Pipeline;

// The network and the frames must outlive it.
Pipeline *pipeline_create(const Network *network, Device *const *devices, int device_count,
                          Frames *frames, const PipelineOptions *options, Error *error);
void pipeline_free(Pipeline *pipeline);

// The result is the caller's to free. At the end its frame is NULL.
bool pipeline_next(Pipeline *pipeline, FrameResult *result, Error *error);
// Whether all is answered and the next frame is up to another program: the time to flush.
bool pipeline_is_idle(Pipeline *pipeline);
