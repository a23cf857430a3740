// The structure of exported models. scripts/check_onnx.py compares their values with nn's.
#include "onnx/export.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "model/network.h"
#include "onnx.pb-c.h"
#include "support/cases.h"

static bool is_defined_before(const Onnx__GraphProto *graph, size_t node, const char *name) {
    bool found = !*name || strcmp(name, graph->input[0]->name) == 0;
    for (size_t i = 0; !found && i < graph->n_initializer; i++)
        found = strcmp(name, graph->initializer[i]->name) == 0;
    for (size_t i = 0; !found && i < node; i++)
        found = strcmp(name, graph->node[i]->output[0]) == 0;
    return found;
}

static const char *described(const char *before, const Onnx__ValueInfoProto *value) {
    const Onnx__TensorShapeProto *shape = value->type->tensor_type->shape;
    const char *text = text_of("%s%s[%s", before, value->name, shape->dim[0]->dim_param);
    for (size_t i = 1; i < shape->n_dim; i++)
        text = text_of("%s,%d", text, (int)shape->dim[i]->dim_value);
    return text_of("%s] ", text);
}

// Checks that each value is defined once and before its use, and gives the inputs and outputs.
static const char *exported_interface(const char *cfg) {
    Network *network = network_from_text(cfg);
    MUST(onnx_write(network, &(OnnxOptions){0}, "a.onnx", &failure));
    network_free(network);
    size_t size;
    char *bytes = file_read("a.onnx", 1 << 26, &size, &failure);
    MUST(bytes);
    Onnx__ModelProto *model = onnx__model_proto__unpack(NULL, size, (uint8_t *)bytes);
    free(bytes);
    CHECK(model);
    const Onnx__GraphProto *graph = model->graph;
    for (size_t i = 0; i < graph->n_node; i++) {
        CHECK(!is_defined_before(graph, i, graph->node[i]->output[0]));
        for (size_t j = 0; j < graph->node[i]->n_input; j++)
            CHECK(is_defined_before(graph, i, graph->node[i]->input[j]));
    }
    const char *text = described("", graph->input[0]);
    for (size_t i = 0; i < graph->n_output; i++) {
        CHECK(is_defined_before(graph, graph->n_node, graph->output[i]->name));
        text = described(text, graph->output[i]);
    }
    onnx__model_proto__free_unpacked(model, NULL);
    return text;
}

TEST(a_detector_gives_the_boxes_and_scores_of_all_its_heads) {
    const char *cfg = cfg_text((Shape){3, 4, 6}, "[conv]\nfilters=14\n"
                                                 "[yolo]\nclasses=2\nnum=2\nanchors=1,2,3,4\n"
                                                 "[route]\nlayers=0\n[conv]\nfilters=7\nstride=2\n"
                                                 "[region]\nclasses=2\nanchors=1,1");
    assert_string_equal(exported_interface(cfg), "images[N,3,4,6] boxes[N,54,4] scores[N,54,2] ");
}

TEST(a_classifier_gives_scores_and_another_network_its_output) {
    Shape input = {1, 4, 6};
    assert_string_equal(exported_interface(cfg_text(input, "[conn]\noutput=10\n[softmax]\n[cost]")),
                        "images[N,1,4,6] scores[N,10] ");
    assert_string_equal(exported_interface(cfg_text(input, "[reorg3d]\nstride=2")),
                        "images[N,1,4,6] output[N,4,2,3] ");
}

TEST(random_networks_define_each_value_before_its_use) {
    for (uint64_t seed = 0; seed < 10; seed++) {
        set_case("%s", random_cfg(seed, 20));
        CHECK_CONTAINS(exported_interface(random_cfg(seed, 20)), "output[N,");
    }
}

TEST(what_cannot_be_exported_is_named_and_leaves_no_file) {
    const char *head = "[conv]\nfilters=6\n[yolo]\nclasses=1\nanchors=1,1\n";
    Network *network = network_from_text(cfg_text((Shape){3, 4, 4}, text_of("%s%s", head, head)));
    CHECK(!onnx_write(network, &(OnnxOptions){0}, "a.onnx", &failure));
    network_free(network);
    CHECK_CONTAINS(failure.message, "test.cfg:7: layer 1, [yolo], cannot be exported to ONNX");
    CHECK(access("a.onnx", F_OK) != 0);
}
