#include "cli/steps.h"

LayerRange layer_range(const Node *node) {
    LayerRange range;
    int first = node->origin->index;
    snprintf(range.text, sizeof range.text, node->last_layer > first ? "%d-%d" : "%d", first,
             node->last_layer);
    return range;
}

ShapeText shape_text(Shape shape) {
    ShapeText text;
    snprintf(text.text, sizeof text.text, "%dx%dx%d", shape.width, shape.height, shape.channels);
    return text;
}

void json_add_shape(cJSON *object, const char *key, Shape shape) {
    cJSON *sides = cJSON_AddObjectToObject(object, key);
    cJSON_AddNumberToObject(sides, "width", shape.width);
    cJSON_AddNumberToObject(sides, "height", shape.height);
    cJSON_AddNumberToObject(sides, "channels", shape.channels);
}

cJSON *step_json(const Graph *graph, int index) {
    const Node *node = &graph->nodes[index];
    cJSON *step = cJSON_CreateObject();
    cJSON_AddNumberToObject(step, "step", index);
    cJSON_AddNumberToObject(step, "layer", node->origin->index);
    cJSON_AddNumberToObject(step, "last_layer", max_int(node->last_layer, node->origin->index));
    cJSON_AddStringToObject(step, "op", node->op->name);
    cJSON_AddStringToObject(step, "precision", precision_names[node->precision]);
    json_add_shape(step, "output", tensor_shape(graph, node->outputs[0]));
    return step;
}
