// libdarknet: the functions and struct layouts that AlexeyAB's darknet.py binds, on nn's engine.
// A call that fails prints why on standard error, and returns NULL, 0 or an empty struct.
#ifndef NN_DARKNET_H
#define NN_DARKNET_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct network network;

// Planes of values from 0 to 1: red, green, blue.
typedef struct image {
    int w, h, c;
    float *data;
} image;

// Centre and size.
typedef struct box {
    float x, y, w, h;
} box;

// mask, uc and embeddings are always NULL.
typedef struct detection {
    box bbox;
    int classes;
    int best_class_idx;
    float *prob;
    float *mask;
    float objectness;
    int sort_class;
    float *uc;
    int points;
    float *embeddings;
    int embedding_size;
    float sim;
    int track_id;
} detection;

typedef struct det_num_pair {
    int num;
    detection *dets;
} det_num_pair;

typedef struct metadata {
    int classes;
    char **names;
} metadata;

const char *darknet_error(void);

// Both choose the device of the networks that are loaded afterwards.
void cuda_set_device(int index);
void init_cpu(void);

network *load_network(const char *cfg, const char *weights, int clear);
network *load_network_custom(const char *cfg, const char *weights, int clear, int batch);
void free_network_ptr(network *net);
int network_width(network *net);
int network_height(network *net);
void reset_rnn(network *net);
metadata get_metadata(const char *data_file);
void free_ptrs(void **pointers, int count);

// Each returns the last layer's output, which lasts until the next prediction.
float *network_predict_ptr(network *net, float *input);
float *network_predict_image(network *net, image im);
float *network_predict_image_letterbox(network *net, image im);
// im.data holds `batch` pictures of the network's size. w and h are the size that boxes refer to.
det_num_pair *network_predict_batch(network *net, image im, int batch, int w, int h, float thresh,
                                    float hier, int *map, int relative, int letter);

detection *get_network_boxes(network *net, int w, int h, float thresh, float hier, int *map,
                             int relative, int *num, int letter);
detection *make_network_boxes(network *net, float thresh, int *num);
void do_nms_sort(detection *dets, int total, int classes, float thresh);
void do_nms_obj(detection *dets, int total, int classes, float thresh);
void free_detections(detection *dets, int count);
void free_batch_detections(det_num_pair *pairs, int count);

image make_image(int w, int h, int c);
image load_image_color(const char *path, int w, int h);
image resize_image(image im, int w, int h);
image letterbox_image(image im, int w, int h);
void copy_image_from_bytes(image im, const char *pixels);
void rgbgr_image(image im);
void free_image(image im);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
