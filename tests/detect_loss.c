#include "ops/detect_loss.h"

#include "model/network.h"
#include "support/cases.h"
#include "support/fake_device.h"
#include "support/gradients.h"
#include "support/test.h"

enum { BATCH = 3, SCALES = 3, TRUTH_VALUES = 5, MAX_OPERANDS = FIRST_EXTRA_INPUT + 3 * SCALES };

static const Shape input_shape = {3, 64, 96};

// The last picture has none. scripts/check_loss.py has the same.
static const Truth truths[BATCH][4] = {
    {{{.41F, .52F, .50F, .61F}, 0},
     {{.47F, .49F, .42F, .55F}, 2},
     {{.83F, .21F, .09F, .14F}, 1},
     {.class_id = NO_MORE_TRUTHS}},
    {{{.51F, .48F, .93F, .88F}, 1}, {{.19F, .77F, .27F, .31F}, 0}, {.class_id = NO_MORE_TRUTHS}},
    {{.class_id = NO_MORE_TRUTHS}},
};

// Each scale has one convolution, whose channels are the boxes, then the scores and objectness.
static const char *head_cfg(int box_channels, int anchors, const char *keys) {
    const char *text = "[maxpool]\nsize=4\nstride=4\n";
    for (int i = 0; i < SCALES; i++)
        text =
            text_of("%s[conv]\nname=p%d\nfilters=%d\nsize=3\nstride=2\npad=1\nactivation=linear\n",
                    text, i, (box_channels + 4) * anchors);
    for (int i = 0; i < SCALES; i++) {
        const int starts[] = {0, box_channels, box_channels + 3, box_channels + 4};
        for (int part = 0; part < 3; part++)
            text = text_of("%s[route]\nname=%c%d\nlayers=p%d[%d:%d]\n", text, "bso"[part], i, i,
                           starts[part] * anchors, starts[part + 1] * anchors);
    }
    return cfg_text(
        input_shape,
        text_of("%s[detect]\nclasses=3\nboxes=b0,b1,b2\nscores=s0,s1,s2\n%s\n", text, keys));
}

static const char *head_case(int index) {
    switch (index) {
    case 0: return head_cfg(16, 1, "bins=4");
    case 1: return head_cfg(16, 1, "bins=4\nend_to_end=1\ntop_k=7");
    case 2: return head_cfg(4, 1, "end_to_end=1\ntop_k=7");
    case 3: return head_cfg(4, 1, "decoding=yolox\nobjectness=o0,o1,o2");
    case 4:
        return head_cfg(
            4, 2, "decoding=yolov5\nobjectness=o0,o1,o2\nanchors=4,5,8,6,9,14,15,9,20,20,25,16");
    default: return NULL;
    }
}

static size_t value_count(const View *view) {
    return view_pixel_count(view) * view->channels;
}

static View new_view(Shape shape) {
    return (View){scratch(BATCH * shape_size(shape), sizeof(float)),
                  VALUE_FP32,
                  BATCH,
                  shape.height,
                  shape.width,
                  shape.channels,
                  shape.channels};
}

static DetectLoss loss_on_fixed_batch(const Network *network) {
    const Layer *layer = network_last_head(network);
    View inputs[MAX_OPERANDS] = {[LOSS_LABELS] = {(void *)truths, VALUE_FP32, BATCH, 1, 1,
                                                  .pitch = COUNT_OF(truths[0]) * TRUTH_VALUES}};
    View outputs[MAX_OPERANDS] = {{0}};
    for (int i = 0; i < layer->input_count; i++) {
        int operand = i ? FIRST_EXTRA_INPUT + i - 1 : LOSS_INPUT;
        inputs[operand] = new_view(network_shape(network, layer->inputs[i]));
        outputs[operand] = new_view(network_shape(network, layer->inputs[i]));
        float middle = i >= SCALES ? -1 : layer->head->kind == HEAD_DISTANCES ? 2 : 0.5F;
        for (size_t j = 0; j < value_count(&inputs[operand]); j++) {
            size_t index = j + 7919 * (size_t)i;
            ((float *)inputs[operand].data)[j] =
                (float)((index * index * 31 + index * 17) % 1009) / 1009 * 3 - 1.5F + middle;
        }
    }
    DetectLossSettings settings = {layer->settings, input_shape};
    Step step = {.settings = &settings, .inputs = inputs, .outputs = outputs};
    return detect_loss_of(&step, scratch(detect_loss_workspace_bytes(&step), 1));
}

static double delta_length(const DetectLoss *loss, HeadPart part) {
    double squares = 0;
    for (int scale = 0; scale < SCALES; scale++) {
        const View *view = &loss->deltas[loss->assigner.head.first_input[part] + scale];
        for (size_t i = 0; i < value_count(view); i++)
            squares += pow(((float *)view->data)[i], 2);
    }
    return sqrt(squares);
}

TEST(the_loss_and_its_gradient_are_those_of_ultralytics) {
    // From scripts/check_loss.py, with Ultralytics 8.4.190.
    static const double expected[][5] = {
        {12.7099, 140.22, 7.15317, 1.48483, 3.60594},
        {11.8653, 314.402, 7.36304, 2.94584, 8.16528},
        {7.86485, 246.731, 0.23372, 3.8524, 6.41618},
    };
    for (int i = 0; i < COUNT_OF(expected); i++) {
        Network *network = network_from_text(head_case(i));
        DetectLoss loss = loss_on_fixed_batch(network);
        PartCosts costs = write_detect_deltas(&loss, assign_predictions(&loss.assigner));
        const double found[] = {costs.parts[LOSS_PART_BOX], costs.parts[LOSS_PART_CLASS],
                                costs.parts[LOSS_PART_DFL], delta_length(&loss, PART_BOXES),
                                delta_length(&loss, PART_SCORES)};
        for (int j = 0; j < COUNT_OF(found); j++) {
            set_case("head %d, figure %d", i, j);
            CHECK_NEAR(found[j], expected[i][j], 1e-4 * expected[i][j]);
        }
        network_free(network);
    }
}

static double cost_of(const DetectLoss *loss, int picture, int number, float label_sum) {
    PartCosts costs = learn_prediction(loss, picture, number, label_sum);
    double sum = 0;
    for (int part = 0; part < LOSS_PART_COUNT; part++)
        sum += costs.parts[part];
    return sum;
}

static void check_prediction(const DetectLoss *loss, int picture, int number, float label_sum) {
    const Head *head = &loss->assigner.head;
    Prediction at = prediction_at(head, &loss->assigner.views, picture, number);
    for (HeadPart part = PART_BOXES; part < PART_KEYPOINTS && head_has(head, part); part++) {
        Slot slot = prediction_part(&at, part);
        const float *deltas = loss->deltas[head->first_input[part] + at.scale].data;
        for (int i = 0; i < slot.view->channels / head->anchor_count; i++) {
            float *value = (float *)slot.view->data + slot.first + i, original = *value;
            *value = original + 1e-3F;
            double above = cost_of(loss, picture, number, label_sum);
            *value = original - 1e-3F;
            double below = cost_of(loss, picture, number, label_sum);
            *value = original;
            cost_of(loss, picture, number, label_sum);
            double delta = deltas[slot.first + i];
            CHECK_NEAR(delta, (below - above) / 2e-3, 0.01 * fabs(delta) + 1e-3);
        }
    }
}

// The assignment stays as it is, since the gradient takes it as a constant.
TEST(deltas_are_the_negative_gradient_of_the_cost) {
    for (int i = 0; head_case(i); i++) {
        set_case("head %d", i);
        Network *network = network_from_text(head_case(i));
        DetectLoss loss = loss_on_fixed_batch(network);
        float label_sum = assign_predictions(&loss.assigner);
        int count = loss.assigner.prediction_count, positives = 0;
        for (int j = 0; j < BATCH * count; j++) {
            positives += loss.assigner.matches[j].target > 0;
            if (loss.assigner.matches[j].target > 0 || j % 50 == 0)
                check_prediction(&loss, j / count, j % count, label_sum);
        }
        CHECK(loss.assigner.head.end_to_end ? positives >= 4 && positives <= 5 : positives > 20);
        network_free(network);
    }
}

static void check_heads_on(Device *device) {
    for (int i = 0; head_case(i); i++) {
        set_case("head %d", i);
        Network *network = network_from_text(head_case(i));
        ProgramOptions options = {.compile.precision = PRECISION_FP32, .batch = BATCH};
        check_gradients_against_plain(network, device, options, 2e-3);
        network_free(network);
    }
    assert_string_equal(messages(), "");
}

TEST(heads_give_the_gradients_of_plain_c_on_a_fake_device) {
    check_heads_on(&fake_device(1)->device);
}

TEST(gpu_heads_give_the_gradients_of_plain_c) {
    check_heads_on(test_gpu());
}
