// Reports on a compiled graph's steps: the plan, and the time that each takes.
#pragma once

#include "base/json.h"
#include "runtime/program.h"

// The layers that a node stands for, as "7" or "7-9".
typedef struct {
    char text[24];
} LayerRange;
LayerRange layer_range(const Node *node);

// As "416x416x3": width, height, channels.
typedef struct {
    char text[40];
} ShapeText;
ShapeText shape_text(Shape shape);
void json_add_shape(cJSON *object, const char *key, Shape shape);

// What every JSON report says of a step.
cJSON *step_json(const Graph *graph, int index);

// `seconds` has one for each step.
void print_step_times(FILE *stream, const Program *program, const double *seconds);
cJSON *step_times_json(const Program *program, const double *seconds);
// One run in Chrome's trace format, which Perfetto opens, with a track for each stream.
bool write_trace(Program *program, const char *path, Error *error);

void print_plan(FILE *stream, const Graph *graph, const Target *target);
cJSON *plan_json(const Graph *graph, const Target *target);
void print_plan_as_dot(FILE *stream, const Graph *graph);
