// From a command line to decoded frames, for the commands that run a model on their inputs.
#pragma once

#include "cli/arguments.h"
#include "input/frames.h"

// What --decoder, --every and --threads say, for the model's network and device.
FrameOptions frame_options_for(const Arguments *arguments, const Model *model);
// For ModelRequest's `frames`.
double frames_to_weigh(const Arguments *arguments, InputCount inputs);
