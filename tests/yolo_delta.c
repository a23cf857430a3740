// The yolo delta against cases worked from Darknet's formulas. The grid is 2x2, and the anchors are
// half by half and one by half of the picture. From zeros, the first slot predicts the box
// (.25, .25, .5, .5), and one half for objectness and both classes.
#include "model/lower.h"
#include "model/network.h"
#include "support/cases.h"
#include "train/targets.h"

enum { SLOT_VALUES = 7, SLOTS = 8 };

// Its IoU with that box is 19/30, and its best anchor is the first: .69 against .37.
#define NEAR(class_id)                                                                             \
    { {0.32F, 0.22F, 0.4F, 0.6F}, class_id }
// (2 - .24) times .64 - .5, .44 - .5, ln .8 and ln 1.2, each times `n`.
#define BY_SQUARES(n) 0.2464F * (n), -0.1056F * (n), -0.39273F * (n), 0.32089F * (n)
#define BY_IOU(n) 2.72222F * (n), 0, 0.61111F * (n), 2.02667F * (n)
#define POSITIVE 0.5F, -0.5F, 0.5F // objectness and classes, for a box of class 1

typedef struct {
    const char *keys;
    float delta[SLOT_VALUES]; // of `slot`
    Truth truths[2];          // those with a width
    float input[SLOT_VALUES]; // of `slot`; the others have zeros
    int slot;
} DeltaCase;

static const DeltaCase cases[] = {
    {"", .delta = {0, 0, 0, 0, -0.5F}},
    {"obj_normalizer=.4\ndelta_normalizer=3", .delta = {0, 0, 0, 0, -0.6F}},
    {"", .delta = {BY_SQUARES(1), POSITIVE}, {NEAR(1)}},
    {"iou_normalizer=.5\nmax_delta=.01", .delta = {BY_SQUARES(0.5F), POSITIVE}, {NEAR(1)}},
    {"delta_normalizer=2", .delta = {BY_SQUARES(2), 1, -1, 1}, {NEAR(1)}},
    {"", .delta = {BY_SQUARES(1), POSITIVE}, {{{0.82F, 0.72F, 0.4F, 0.6F}, 1}}, .slot = 6},
    // The logistic of ln 3 is .75, which scale_x_y makes .8.
    {"scale_x_y=1.2",
     .delta = {-0.2816F, -0.1056F, -0.39273F, 0.32089F, POSITIVE},
     {NEAR(1)},
     {1.098612F}},
    {"new_coords=1",
     .delta = {0.2464F, -0.1056F, -0.0929F, 0.08399F, 0.75F, -0.25F, 0.25F},
     {NEAR(1)},
     {0.5F, 0.5F, 0.5F, 0.5F, 0.25F, 0.25F, 0.75F}},

    {"iou_loss=iou", .delta = {BY_IOU(1), POSITIVE}, {NEAR(1)}},
    {"iou_loss=giou", .delta = {2.96877F, 0, 0.36456F, 2.7959F, POSITIVE}, {NEAR(1)}},
    {"iou_loss=diou", .delta = {2.95948F, -0.09518F, 0.6187F, 2.02667F, POSITIVE}, {NEAR(1)}},
    {"iou_loss=ciou", .delta = {2.95948F, -0.09518F, 0.6154F, 2.02997F, POSITIVE}, {NEAR(1)}},
    {"iou_loss=iou\nmax_delta=1", .delta = {1, 0, 0.61111F, 1, POSITIVE}, {NEAR(1)}},
    // The boxes lie apart, so only the distance counts. Sizes take the factor e^-2.
    {"iou_loss=diou",
     .delta = {4.6192F, 4.00874F, 0.12589F, 0.11259F, POSITIVE},
     {{{0.45F, 0.42F, 0.1F, 0.1F}, 1}},
     {0, 0, -2, -2}},

    // With the anchors swapped, the first slot is not the box's own. ln .5 gives it the same box.
    {"mask=1,0", .delta = {0}, {NEAR(1)}, {0, 0, -0.693147F}},
    {"mask=1,0\nignore_thresh=.7", .delta = {0, 0, 0, 0, -0.5F}, {NEAR(1)}, {0, 0, -0.693147F}},
    {"mask=1,0", .delta = {0, 0, 0, 0, -0.5F}, {NEAR(1)}, {0, 0, -0.693147F, 0, 0, -2, -2}},
    {"mask=1,0\nobjectness_smooth=1",
     .delta = {0, 0, 0, 0, 0.13333F},
     {NEAR(1)},
     {0, 0, -0.693147F}},
    {"mask=1,0\ntruth_thresh=.6",
     .delta = {BY_SQUARES(1), POSITIVE},
     {NEAR(1)},
     {0, 0, -0.693147F}},
    {"mask=1,0\ntruth_thresh=.6\nobjectness_smooth=1",
     .delta = {BY_SQUARES(1), -0.09889F, -0.5F, -0.09889F},
     {NEAR(1)},
     {0, 0, -0.693147F}},
    {"mask=1,0\niou_thresh=.36", .delta = {BY_SQUARES(1), POSITIVE}, {NEAR(1)}, {0, 0, -0.693147F}},
    {"mask=1,0\niou_thresh=.38", .delta = {0}, {NEAR(1)}, {0, 0, -0.693147F}},
    // GIoU takes .1 off the .37.
    {"mask=1,0\niou_thresh=.28\niou_thresh_kind=giou", .delta = {0}, {NEAR(1)}, {0, 0, -0.693147F}},
    // A positive slot is pushed down until it passes the test for being ignored.
    {"objectness_smooth=1\nignore_thresh=.7",
     .delta = {BY_SQUARES(1), -0.5F, -0.5F, 0.5F},
     {NEAR(1)}},

    {"label_smooth_eps=.2", .delta = {BY_SQUARES(1), 0.5F, -0.4F, 0.4F}, {NEAR(1)}},
    {"focal_loss=1\nlabel_smooth_eps=.2",
     .delta = {BY_SQUARES(1), 0.5F, -0.14914F, 0.14914F},
     {NEAR(1)}},
    {"cls_normalizer=.5", .delta = {BY_SQUARES(1), POSITIVE}, {NEAR(1)}},
    {"counters_per_class=30,10\ncls_normalizer=.5",
     .delta = {BY_SQUARES(3), 1.5F, -0.5F, 0.75F},
     {NEAR(1)}},
    {"counters_per_class=30,10\nmax_delta=2", .delta = {BY_SQUARES(2), 1, -0.5F, 1}, {NEAR(1)}},
    {"", .delta = {BY_SQUARES(2), 0.5F, 0.5F, 0.5F}, {NEAR(1), NEAR(0)}},
    {"iou_thresh=.9", .delta = {BY_SQUARES(1), 0.5F, 0.5F, 0.5F}, {NEAR(1), NEAR(0)}},
};

// Returns the cost.
static float work_out(const DeltaCase *worked, Device *device, float *delta) {
    const char *fallback = strstr(worked->keys, "iou_normalizer") ? "" : "iou_normalizer=1";
    Network *network = network_from_text(cfg_text(
        (Shape){2 * SLOT_VALUES, 2, 2},
        text_of("[yolo]\nclasses=2\nnum=2\nanchors=1,1,2,1\n%s\n%s\n", worked->keys, fallback)));
    Graph *graph = graph_lower_training(network, 1);
    Tensor deltas = graph->nodes[0].outputs[LOSS_DELTA];
    graph->storages[deltas.storage].kind = STORAGE_OUTPUT;
    ProgramOptions options = {.compile.precision = PRECISION_FP32, .batch = 1};
    Program *program = program_build(graph, device, &options, &failure);
    float values[SLOTS][SLOT_VALUES] = {{0}}, cost;
    memcpy(values[worked->slot], worked->input, sizeof worked->input);
    int count = (worked->truths[0].box.width > 0) + (worked->truths[1].box.width > 0);
    MUST(program && program_write(program, graph->input, values[0], &failure) &&
         program_write_labels(program, &(Labels){worked->truths, &count, NULL}, &(Progress){0},
                              &failure) &&
         program_run(program, &failure) && program_read(program, deltas, values[0], &failure) &&
         program_read(program, graph->training->costs, &cost, &failure));
    memcpy(delta, values[worked->slot], sizeof values[0]);
    program_free(program);
    network_free(network);
    return cost;
}

static void check_cases(Device *device) {
    float delta[SLOT_VALUES];
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("case %d: %s", i, cases[i].keys);
        work_out(&cases[i], device, delta);
        CHECK_ALL_NEAR(delta, cases[i].delta, SLOT_VALUES, 1e-4);
    }
    // Eight objectness terms and two of classes, each a quarter, and then the box's term.
    set_case("costs");
    CHECK_NEAR(work_out(&(DeltaCase){"", .truths = {NEAR(1)}}, device, delta), 2.5 + 0.32907, 1e-4);
    DeltaCase by_iou = {"iou_loss=ciou\niou_normalizer=.3", .truths = {NEAR(1)}};
    CHECK_NEAR(work_out(&by_iou, device, delta), 2.5 + 0.3 * 11 / 30, 1e-4);
}

TEST(deltas_and_costs_are_those_worked_by_hand) {
    check_cases(plain_device());
}

TEST(gpu_gives_the_yolo_deltas_worked_by_hand) {
    check_cases(test_gpu());
}
