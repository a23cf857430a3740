#include "support/stock.h"

#include <glob.h>
#include <string.h>

#include "model/network.h"
#include "ops/layers.h"
#include "support/test.h"

static const char *const refusals[][2] = {
    {"/crnn.train.cfg", "[crnn]"},
    {"/cspx-p7-mish.cfg", "mask names anchor"},
    {"/cspx-p7-mish_hp.cfg", "missing comma"},
    {"/gru.cfg", "[gru]"},
    {"/lstm.train.cfg", "[lstm]"},
    {"/rnn.", "[rnn]"},
    {"/t1.test.cfg", "[detection]"},
    {"xnor.cfg", "xnor"},
    {"/xyolo.test.cfg", "xnor"},
    {"/yolo9000.cfg", "tree"},
    {"/yolov1/tiny-", "[detection]"},
    {"/yolov1/yolo-small.cfg", "[detection]"},
    {"/yolov1/", "[local]"},
    {"_occlusion_track.cfg", "[crnn]"},
    {"_contrastive.cfg", "[contrastive]"},
};

const char *stock_cfg_refusal(const char *path) {
    for (int i = 0; i < COUNT_OF(refusals); i++)
        if (strstr(path, refusals[i][0]))
            return refusals[i][1];
    return NULL;
}

const char **stock_cfgs(bool runnable) {
    const char *folder = shared_path("darknet-cfg");
    glob_t found;
    glob(text_of("%s/*.cfg", folder), 0, NULL, &found);
    glob(text_of("%s/yolov1/*.cfg", folder), GLOB_APPEND, NULL, &found);
    const char **paths = scratch(found.gl_pathc + 1, sizeof *paths);
    int count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (runnable == !stock_cfg_refusal(found.gl_pathv[i]))
            paths[count++] = text_of("%s", found.gl_pathv[i]);
    globfree(&found);
    assert_int_equal(count, runnable ? RUNNABLE_STOCK_CFGS : STOCK_CFGS - RUNNABLE_STOCK_CFGS);
    return paths;
}

static Network *load_at(const char *path, int side, bool crops) {
    const char *overrides[] = {text_of("net.width=%d", side), text_of("net.height=%d", side),
                               text_of("crop.crop_width=%d", side - 8),
                               text_of("crop.crop_height=%d", side - 8)};
    return network_load(path, overrides, crops ? 4 : 2, &failure);
}

Network *small_stock_network(const char *path) {
    Network *network = network_load(path, NULL, 0, &failure);
    MUST(network);
    bool crops = network->layers[0].kind == &crop_layer;
    for (int side = 64; side < network->input.width; side += 32) {
        Network *small = load_at(path, side, crops);
        if (small) {
            network_free(network);
            return small;
        }
    }
    return network;
}
