// Pictures in, objects out. While the device works on one batch the next is uploaded.
#pragma once

#include "ops/network.h"
#include "runtime/feed.h"

enum { DETECTOR_DEPTH = 2 }; // batches that may be in flight

typedef struct {
    ProgramOptions program;
    bool batch_may_shrink; // when memory is short
    bool letterbox;
    float threshold, nms_threshold;
    bool agnostic_nms; // boxes of different classes also suppress each other
    bool all_classes;  // a box may give several classes, whatever the cfg's best_class says
    bool boxes_only;   // no keypoints or polygons
} DetectorOptions;

typedef struct {
    const Detection *items; // by falling confidence
    int count;
    bool not_finite; // the network overflowed, and there are no items
} Detections;

typedef struct Detector Detector;

// With the default thresholds, and letterboxing if the cfg asks for it.
DetectorOptions detector_options_for(const Network *network, ProgramOptions program);

// The network must outlive the detector.
Detector *detector_create(const Network *network, Device *device, const DetectorOptions *options,
                          Error *error);
void detector_free(Detector *detector);

Program *detector_program(const Detector *detector);
Nms detector_nms(const Detector *detector);
int detector_batch(const Detector *detector);
int detector_pending(const Detector *detector);
// No batch may be pending.
void detector_set_thresholds(Detector *detector, float threshold, float nms_threshold);

// Starts on 1 to detector_batch pictures, which the caller may free at once. Fewer than
// DETECTOR_DEPTH batches must be pending.
bool detector_submit(Detector *detector, const Image *images, int count, Error *error);
// The same. A resident picture must stay until its batch is collected, or the detector is freed.
bool detector_submit_pictures(Detector *detector, const Picture *pictures, int count, Error *error);
// Waits for the oldest pending batch, and gives a result for each of its pictures. They last until
// the next submit.
const Detections *detector_collect(Detector *detector, Error *error);
