// How a command line names a model.
#pragma once

#include "cli/arguments.h"

// Where CFG and WEIGHTS stand among a command's operands.
typedef struct {
    int position;
    bool is_optional; // the built-in model stands in
    bool weights_are_optional;
    bool inputs_follow;
} ModelSyntax;

// Sets arguments->model from --model, an .onnx operand, or CFG and WEIGHTS, and removes those
// operands.
bool take_model_operands(Arguments *arguments, const ModelSyntax *syntax, Error *error);

// Heeds --calibrate.
bool calibrate_if_asked(const Model *model, const Arguments *arguments, Error *error);
// Adds --set, --device and --names to the request, opens it, and calibrates a model that has
// weights.
bool model_load(Model *model, const Arguments *arguments, ModelRequest request, Error *error);
