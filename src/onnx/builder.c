#include "onnx/builder.h"

#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 64 };

static void *kept(OnnxBuilder *onnx, const void *bytes, size_t size) {
    return memcpy(graph_allocate(onnx->graph, size), bytes, size);
}

// A message, as protobuf-c initialises it.
#define NEW_MESSAGE(onnx, Type, initial) ((Type *)kept(onnx, &(Type)initial, sizeof(Type)))

static int64_t *kept_ints(OnnxBuilder *onnx, Ints values) {
    return values.count ? kept(onnx, values.items, sizeof(int64_t) * values.count) : NULL;
}

static char *new_name(OnnxBuilder *onnx, const char *what) {
    char *name = graph_allocate(onnx->graph, NAME_BYTES);
    snprintf(name, NAME_BYTES, "layer%d/%s_%d", onnx->origin->index, what, onnx->name_count++);
    return name;
}

void onnx_builder_free(OnnxBuilder *onnx) {
    Onnx__GraphProto *message = &onnx->message;
    for (size_t i = 0; i < message->n_node; i++)
        free(message->node[i]->attribute);
    free(message->node);
    free(message->initializer);
    free(message->input);
    free(message->output);
    for (size_t i = 0; i < onnx->metadata_count; i++)
        free(onnx->metadata[i]->value);
    free(onnx->metadata);
}

static Name add_constant(OnnxBuilder *onnx, int type, const void *data, size_t item_size,
                         Ints shape) {
    Onnx__TensorProto *tensor = NEW_MESSAGE(onnx, Onnx__TensorProto, ONNX__TENSOR_PROTO__INIT);
    tensor->name = new_name(onnx, "constant");
    tensor->has_data_type = tensor->has_raw_data = true;
    tensor->data_type = type;
    tensor->dims = kept_ints(onnx, shape);
    tensor->n_dims = (size_t)shape.count;
    tensor->raw_data = (ProtobufCBinaryData){item_size, (uint8_t *)data};
    for (int i = 0; i < shape.count; i++)
        tensor->raw_data.len *= (size_t)shape.items[i];
    APPEND(onnx->message.initializer, onnx->message.n_initializer, tensor);
    return tensor->name;
}

Name onnx_floats(OnnxBuilder *onnx, const float *values, Ints shape) {
    return add_constant(onnx, ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT, values, sizeof *values, shape);
}

Name onnx_bytes(OnnxBuilder *onnx, const void *values, bool are_signed, Ints shape) {
    int type =
        are_signed ? ONNX__TENSOR_PROTO__DATA_TYPE__INT8 : ONNX__TENSOR_PROTO__DATA_TYPE__UINT8;
    return add_constant(onnx, type, values, 1, shape);
}

Name onnx_scalar(OnnxBuilder *onnx, float value) {
    return onnx_floats(onnx, kept(onnx, &value, sizeof value), (Ints){0});
}

Name onnx_ints(OnnxBuilder *onnx, Ints values) {
    return add_constant(onnx, ONNX__TENSOR_PROTO__DATA_TYPE__INT64, kept_ints(onnx, values),
                        sizeof(int64_t), INTS(values.count));
}

static Onnx__NodeProto *last_node(const OnnxBuilder *onnx) {
    return onnx->message.node[onnx->message.n_node - 1];
}

Name onnx_node(OnnxBuilder *onnx, const char *type, const Name *inputs, int input_count) {
    Onnx__NodeProto *node = NEW_MESSAGE(onnx, Onnx__NodeProto, ONNX__NODE_PROTO__INIT);
    node->name = new_name(onnx, type);
    node->op_type = (char *)type;
    node->input = kept(onnx, inputs, sizeof *inputs * input_count);
    node->n_input = (size_t)input_count;
    node->output = kept(onnx, &node->name, sizeof node->name);
    node->n_output = 1;
    APPEND(onnx->message.node, onnx->message.n_node, node);
    return node->name;
}

static Onnx__AttributeProto *add_attribute(OnnxBuilder *onnx, const char *name,
                                           Onnx__AttributeProto__AttributeType type) {
    Onnx__AttributeProto *attribute =
        NEW_MESSAGE(onnx, Onnx__AttributeProto, ONNX__ATTRIBUTE_PROTO__INIT);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    Onnx__NodeProto *node = last_node(onnx);
    APPEND(node->attribute, node->n_attribute, attribute);
    return attribute;
}

#define ADD_ATTRIBUTE(onnx, name, TYPE)                                                            \
    add_attribute(onnx, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##TYPE)

void onnx_set_int(OnnxBuilder *onnx, const char *name, int64_t value) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(onnx, name, INT);
    attribute->has_i = true;
    attribute->i = value;
}

void onnx_set_ints(OnnxBuilder *onnx, const char *name, Ints values) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(onnx, name, INTS);
    attribute->ints = kept_ints(onnx, values);
    attribute->n_ints = (size_t)values.count;
}

void onnx_set_float(OnnxBuilder *onnx, const char *name, float value) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(onnx, name, FLOAT);
    attribute->has_f = true;
    attribute->f = value;
}

void onnx_set_text(OnnxBuilder *onnx, const char *name, const char *text) {
    Onnx__AttributeProto *attribute = ADD_ATTRIBUTE(onnx, name, STRING);
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

Name onnx_with_scalar(OnnxBuilder *onnx, const char *type, Name x, float value) {
    return NODE(onnx, type, x, onnx_scalar(onnx, value));
}

Name onnx_reshape(OnnxBuilder *onnx, Name x, Ints shape) {
    return NODE(onnx, "Reshape", x, onnx_ints(onnx, shape));
}

Name onnx_transpose(OnnxBuilder *onnx, Name x, Ints order) {
    Name result = NODE(onnx, "Transpose", x);
    onnx_set_ints(onnx, "perm", order);
    return result;
}

Name onnx_slice(OnnxBuilder *onnx, Name x, int axis, int first, int count) {
    Name starts = onnx_ints(onnx, INTS(first)), ends = onnx_ints(onnx, INTS(first + count));
    return NODE(onnx, "Slice", x, starts, ends, onnx_ints(onnx, INTS(axis)));
}

Name onnx_gather(OnnxBuilder *onnx, Name x, int axis, Ints indices) {
    Name result = NODE(onnx, "Gather", x, onnx_ints(onnx, indices));
    onnx_set_int(onnx, "axis", axis);
    return result;
}

Name onnx_concat(OnnxBuilder *onnx, const Name *parts, int count, int axis) {
    if (count == 1)
        return parts[0];
    Name result = onnx_node(onnx, "Concat", parts, count);
    onnx_set_int(onnx, "axis", axis);
    return result;
}

Name onnx_reduce(OnnxBuilder *onnx, const char *type, Name x, Ints axes) {
    Name result = NODE(onnx, type, x);
    onnx_set_ints(onnx, "axes", axes);
    return result;
}

static Onnx__TensorShapeProto *declared_shape(OnnxBuilder *onnx, Ints sizes) {
    Onnx__TensorShapeProto *shape =
        NEW_MESSAGE(onnx, Onnx__TensorShapeProto, ONNX__TENSOR_SHAPE_PROTO__INIT);
    shape->n_dim = (size_t)sizes.count;
    shape->dim = graph_allocate(onnx->graph, sizeof(void *) * shape->n_dim);
    for (int i = 0; i < sizes.count; i++) {
        Onnx__TensorShapeProto__Dimension *dimension = shape->dim[i] = NEW_MESSAGE(
            onnx, Onnx__TensorShapeProto__Dimension, ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT);
        int64_t size = sizes.items[i] == BATCH ? onnx->batch : sizes.items[i];
        if (size) {
            dimension->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dimension->dim_value = size;
        } else if (onnx->batch_name) {
            dimension->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dimension->dim_param = (char *)onnx->batch_name;
        }
    }
    return shape;
}

static Onnx__ValueInfoProto *declare(OnnxBuilder *onnx, Name name, Ints shape) {
    Onnx__TypeProto__Tensor *tensor =
        NEW_MESSAGE(onnx, Onnx__TypeProto__Tensor, ONNX__TYPE_PROTO__TENSOR__INIT);
    tensor->has_elem_type = true;
    tensor->elem_type = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT;
    tensor->shape = declared_shape(onnx, shape);
    Onnx__ValueInfoProto *value =
        NEW_MESSAGE(onnx, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    value->name = (char *)name;
    value->type = NEW_MESSAGE(onnx, Onnx__TypeProto, ONNX__TYPE_PROTO__INIT);
    value->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    value->type->tensor_type = tensor;
    return value;
}

void onnx_set_metadata(OnnxBuilder *onnx, const char *key, char *value) {
    Onnx__StringStringEntryProto *entry =
        NEW_MESSAGE(onnx, Onnx__StringStringEntryProto, ONNX__STRING_STRING_ENTRY_PROTO__INIT);
    entry->key = (char *)key;
    entry->value = value;
    APPEND(onnx->metadata, onnx->metadata_count, entry);
}

void onnx_add_input(OnnxBuilder *onnx, Name name, Ints shape) {
    APPEND(onnx->message.input, onnx->message.n_input, declare(onnx, name, shape));
}

void onnx_add_output(OnnxBuilder *onnx, Name name, Name value, Ints shape) {
    NODE(onnx, "Identity", value);
    last_node(onnx)->output[0] = (char *)name;
    APPEND(onnx->message.output, onnx->message.n_output, declare(onnx, name, shape));
}
