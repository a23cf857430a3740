#include "support/records.h"

#include <cjson/cJSON.h>
#include <string.h>

#include "base/file.h"
#include "image/draw.h"
#include "image/encode.h"
#include "model/network.h"
#include "model/weights.h"

static double number_at(const cJSON *object, const char *key, double fallback) {
    const cJSON *item = cJSON_GetObjectItem(object, key);
    return item ? cJSON_GetNumberValue(item) : fallback;
}

static const char *string_at(const cJSON *object, const char *key) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    return text ? text_of("%s", text) : NULL;
}

static FoundObject parse_object(const cJSON *object) {
    float box[4];
    for (int i = 0; i < 4; i++)
        box[i] =
            (float)cJSON_GetNumberValue(cJSON_GetArrayItem(cJSON_GetObjectItem(object, "box"), i));
    return (FoundObject){(int)number_at(object, "class_id", -1),
                         string_at(object, "name"),
                         number_at(object, "confidence", NAN),
                         {box[0] + box[2] / 2, box[1] + box[3] / 2, box[2], box[3]}};
}

static Record parse_record(const char *line) {
    cJSON *json = cJSON_ParseWithOpts(line, NULL, true);
    if (!json)
        FAIL_TEST("this is not JSON: %s", line);
    const cJSON *objects = cJSON_GetObjectItem(json, "objects"), *object;
    Record record = {.file = string_at(json, "file"),
                     .error = string_at(json, "error"),
                     .width = (int)number_at(json, "width", 0),
                     .height = (int)number_at(json, "height", 0),
                     .frame = (int)number_at(json, "frame", -1),
                     .time = number_at(json, "time", NAN),
                     .objects = scratch((size_t)cJSON_GetArraySize(objects), sizeof(FoundObject))};
    cJSON_ArrayForEach(object, objects) record.objects[record.count++] = parse_object(object);
    cJSON_Delete(json);
    return record;
}

Records parse_records(const char *text) {
    size_t lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    Records records = {scratch(lines, sizeof(Record)), 0};
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        records.items[records.count++] = parse_record(text_of("%.*s", (int)(end - text), text));
    assert_string_equal(text, "");
    return records;
}

void write_spot_model(void) {
    write_text("spot.names", "red\ngreen\n");
    write_text("spot.cfg", "[net]\nwidth=32\nheight=32\nchannels=3\n"
                           "[local_avgpool]\nsize=8\nstride=8\npadding=0\n"
                           "[convolutional]\nfilters=7\nactivation=linear\n"
                           "[yolo]\nclasses=2\nnum=1\nanchors=8,8\n");
    // The filters give x, y, width, height, objectness, red and green.
    const float biases[7] = {[4] = -14};
    const float weights[7][3] = {[4] = {20, 20, -40}, [5] = {9, -9, 0}, [6] = {-9, 9, 0}};
    Network *network = network_load("spot.cfg", NULL, 0, &failure);
    MUST(network && network_allocate_parameters(network, &failure));
    memcpy(network->layers[1].parameters[0].values, biases, sizeof biases);
    memcpy(network->layers[1].parameters[1].values, weights, sizeof weights);
    MUST(weights_save(network, network->layer_count, "spot.weights", &failure));
    network_free(network);
}

const char *write_spot_picture(const char *path, int cell) {
    Image image = {scratch(64 * 64, 3), 64, 64, 3};
    draw_filled(&image, (Area){cell % 4 * 16, cell / 4 * 16, 16, 16}, (Colour){255, 0, 0});
    MUST(make_folders_above(path, &failure) && image_save(&image, path, &failure));
    return path;
}

int spotted_cell(const Record *record) {
    if (record->count != 1)
        FAIL_TEST("%s has %d objects: %s", record->file, record->count,
                  record->error ? record->error : "");
    Box box = record->objects[0].box;
    return (int)(4 * box.y / (float)record->height) * 4 + (int)(4 * box.x / (float)record->width);
}

void require_ffmpeg(void) {
    if (RUN("sh", "-c", "command -v ffmpeg").status != 0)
        skip_test("it needs ffmpeg");
}
