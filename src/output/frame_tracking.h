// The tracker's place in a report: between the detector and all that is written.
#pragma once

#include "detect/pipeline.h"
#include "track/sequence.h"

// Gives the result its tracks, and drops the low-scoring objects that continue none. Frames must
// come in order.
void track_frame(Sequences *sequences, FrameResult *result);
