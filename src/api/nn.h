// libnn: finds objects in pictures with nn's engine. See library.md in nn's docs.
//
// No call prints or exits. One that fails returns NULL or 0, and nn_error says why. A model serves
// one thread at a time; separate models may be used from separate threads.
#ifndef NN_H
#define NN_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Such as "0.1.0".
const char *nn_version(void);
// Why this thread's last failed call failed.
const char *nn_error(void);

// Takes warnings and notes, which are otherwise dropped. It may be called from any thread, and must
// not call the library. Set it before opening a model.
typedef void (*nn_message_handler)(const char *text, void *context);
void nn_set_message_handler(nn_message_handler handler, void *context);

// Models

typedef struct nn_model nn_model;

// `path` is a cfg, with `weights`; or an ONNX file or a run folder, with NULL; or NULL for the
// built-in model. `options` is NULL, or a list of "key=value" that ends with NULL:
//
//   device=auto|cpu|gpu|gpu:N     precision=auto|fp32|tf32|fp16|bf16|int8   tune=none|quick|full
//   batch=N     threads=N         names=FILE     letterbox=1                set=SECTION.KEY=VALUE
nn_model *nn_open(const char *path, const char *weights, const char *const *options);
void nn_close(nn_model *model);

// The strings last until the model is closed.
const char *nn_device(const nn_model *model);
int nn_input_width(const nn_model *model);
int nn_input_height(const nn_model *model);
int nn_class_count(const nn_model *model);
const char *nn_class_name(const nn_model *model, int class_id);

// Both are from 0 to 1. They start at 0.25 and at the model's own overlap, usually 0.45. An NMS
// overlap of 0 suppresses nothing. Returns 1.
int nn_set_thresholds(nn_model *model, float confidence, float nms_overlap);

// Pictures

// A byte for each channel. Alpha is ignored.
enum { NN_RGB = 0, NN_BGR = 1, NN_RGBA = 2, NN_BGRA = 3, NN_GREY = 4 };

typedef struct {
    const void *pixels;
    int width, height;
    int format;
    size_t row_bytes; // from one row to the next; 0 if rows are packed
} nn_picture;

// Decodes a file as NN_RGB, upright by its EXIF orientation.
nn_picture *nn_read_picture(const char *path);
void nn_free_picture(nn_picture *picture);

// Results

typedef struct {
    float x, y, confidence;
} nn_keypoint;

typedef struct {
    const float *points; // x, y, x, y, ...
    int point_count;
} nn_polygon;

// Coordinates are pixels of the picture. Later versions may add fields at the end.
typedef struct {
    int class_id;
    const char *name;
    float confidence;
    float left, top, width, height; // clipped to the picture; 0 from nn_classify
    int keypoint_count, polygon_count;
    const nn_keypoint *keypoints;
    const nn_polygon *polygons;
} nn_object;

typedef struct nn_results nn_results;

// Takes any number of pictures, of any sizes, and runs them `batch` at a time.
nn_results *nn_detect(nn_model *model, const nn_picture *pictures, int count);
// For a classifier: each picture's objects are its `top` likeliest classes.
nn_results *nn_classify(nn_model *model, const nn_picture *pictures, int count, int top);

// A picture's objects come by falling confidence. They last until the results are freed, even if
// the model is closed first.
int nn_object_count(const nn_results *results, int picture);
const nn_object *nn_object_at(const nn_results *results, int picture, int index);
void nn_free_results(nn_results *results);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
