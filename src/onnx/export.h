// Writing a network as an ONNX model with a dynamic batch. Its input is `images`, [N,C,H,W].
// A detector gives `boxes` [N,K,4] and `scores` [N,K,classes], before NMS; a classifier gives
// `scores` [N,classes]; any other network gives `output`, [N,C,H,W].
#pragma once

#include "ops/network.h"

// The network must have its weights.
bool onnx_write(const Network *network, const char *path, Error *error);
