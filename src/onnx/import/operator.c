#include "onnx/import/operator.h"

#include <math.h>
#include <string.h>

enum { MAX_LIST_LENGTH = 4096 };

const Operator *operator_named(const char *type) {
    const Operator *const tables[] = {layer_operators, math_operators, shape_operators,
                                      quantised_operators};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Operator *entry = tables[i]; entry->type; entry++)
            if (strcmp(entry->type, type) == 0)
                return entry;
    return NULL;
}

bool node_is(const OnnxNode *node, const char *type) {
    return node && node->op_type && strcmp(node->op_type, type) == 0;
}

const Onnx__AttributeProto *attribute_named(const OnnxNode *node, const char *name) {
    for (size_t i = 0; i < node->n_attribute; i++)
        if (node->attribute[i]->name && strcmp(node->attribute[i]->name, name) == 0)
            return node->attribute[i];
    return NULL;
}

static int64_t bounded(double number) {
    return (int64_t)fmin(fmax(number, -0x1p40), 0x1p40);
}

int64_t integer_attribute(const OnnxNode *node, const char *name, int64_t otherwise) {
    const Onnx__AttributeProto *attribute = attribute_named(node, name);
    return attribute ? bounded((double)attribute->i) : otherwise;
}

double real_attribute(const OnnxNode *node, const char *name, double otherwise) {
    const Onnx__AttributeProto *attribute = attribute_named(node, name);
    return attribute ? attribute->f : otherwise;
}

bool text_attribute_is(const OnnxNode *node, const char *name, const char *otherwise,
                       const char *text) {
    const Onnx__AttributeProto *attribute = attribute_named(node, name);
    if (!attribute || attribute->s.len == 0)
        return strcmp(otherwise, text) == 0;
    return attribute->s.len == strlen(text) && memcmp(attribute->s.data, text, strlen(text)) == 0;
}

bool require_constant(const Call *call, const Value *value) {
    if (value && !value->is_constant)
        NODE_FAIL(call->import, "an input depends on the picture where nn needs a constant; see "
                                "docs/onnx.md for the models that nn runs");
    return !call->import->failed;
}

double number_of(const Call *call, Value *value) {
    if (value->count != 1)
        NODE_FAIL(call->import, "an input has %lld numbers where one is needed",
                  (long long)value->count);
    return require_constant(call, value) ? value_evaluate(call->import, value, 0) : 0;
}

Integers integers_of(const Call *call, const char *name, int input) {
    const Onnx__AttributeProto *attribute = name ? attribute_named(call->node, name) : NULL;
    Value *value = attribute || input < 0 ? NULL : call->in[input];
    int64_t count = attribute ? (int64_t)attribute->n_ints : value ? value->count : 0;
    if (count > MAX_LIST_LENGTH)
        NODE_FAIL(call->import, "a list is over the limit of %d numbers", MAX_LIST_LENGTH);
    if (!require_constant(call, value))
        count = 0;
    Integers list = {import_allocate(call->import, (size_t)count, sizeof *list.at), (int)count,
                     attribute || value};
    for (int i = 0; i < list.count; i++)
        list.at[i] = bounded(attribute ? (double)attribute->ints[i]
                                       : value_evaluate(call->import, value, i));
    return list;
}

Dims dims_of(const Call *call, Integers sizes) {
    Dims dims = {0};
    if (sizes.count > MAX_RANK)
        NODE_FAIL(call->import, "a tensor is over the limit of %d axes", MAX_RANK);
    else
        for (; dims.rank < sizes.count; dims.rank++)
            dims.size[dims.rank] = sizes.at[dims.rank];
    return dims;
}

int axis_of(const Call *call, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    NODE_FAIL(call->import, "a tensor of %d axes has no axis %lld", rank, (long long)axis);
    return 0;
}

unsigned axis_mask(const Call *call, Integers axes, int rank) {
    unsigned mask = 0;
    for (int i = 0; i < axes.count; i++)
        mask |= 1U << axis_of(call, axes.at[i], rank);
    return mask;
}
