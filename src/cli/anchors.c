#include "train/anchors.h"
#include "base/alloc.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/model.h"
#include "data/splits.h"
#include "model/network.h"
#include "ops/yolo.h"

typedef struct {
    int count, seed;
} AnchorSettings;

static const Option anchor_options[] = {
    OPTION("--count", "N", parse_int, AnchorSettings, count, .least = 1, .most = 1024,
           .help = "How many anchors to fit (default: the cfg's num)"),
    OPTION("--seed", "N", parse_int, AnchorSettings, seed, .fallback = "1", .most = INT_MAX,
           .help = "Chooses the starting points"),
    {0},
};

// The pixels that one unit of a head's anchors stands for: [region] counts in cells.
static BoxSize anchor_unit(const Network *network, const Layer *head) {
    if (head->head->kind != HEAD_REGION)
        return (BoxSize){1, 1};
    return (BoxSize){(float)network->input.width / (float)head->shape.width,
                     (float)network->input.height / (float)head->shape.height};
}

static double present_iou(BoxSizes boxes, const YoloSettings *head, BoxSize unit) {
    BoxSizes anchors = {0};
    for (int i = 0; i + 1 < head->anchors.count; i += 2)
        APPEND(anchors.items, anchors.count,
               (BoxSize){head->anchors.items[i] * unit.width,
                         head->anchors.items[i + 1] * unit.height});
    double iou = anchors_mean_iou(boxes, anchors);
    free(anchors.items);
    return iou;
}

// As a cfg has them: whole pixels, or hundredths of a cell.
static double cfg_number(float pixels, float unit) {
    double steps = unit > 1 ? 100 : 1;
    return fmax(round(pixels / unit * steps), 1) / steps;
}

static void print_text(FILE *stream, BoxSizes anchors, BoxSizes boxes, const YoloSettings *head,
                       BoxSize unit) {
    for (int i = 0; i < anchors.count; i++)
        fprintf(stream, "%s%g,%g",
                i ? ", " : "anchors = ", cfg_number(anchors.items[i].width, unit.width),
                cfg_number(anchors.items[i].height, unit.height));
    fprintf(stream, "\n# mean IoU %.4f over %d boxes; the cfg's anchors give %.4f\n",
            anchors_mean_iou(boxes, anchors), boxes.count, present_iou(boxes, head, unit));
}

static void print_json(FILE *stream, BoxSizes anchors, BoxSizes boxes, const YoloSettings *head,
                       BoxSize unit) {
    cJSON *document = cJSON_CreateObject(), *pairs = cJSON_AddArrayToObject(document, "anchors");
    for (int i = 0; i < anchors.count; i++) {
        double pair[] = {cfg_number(anchors.items[i].width, unit.width),
                         cfg_number(anchors.items[i].height, unit.height)};
        cJSON_AddItemToArray(pairs, cJSON_CreateDoubleArray(pair, 2));
    }
    json_add_rounded(document, "mean_iou", anchors_mean_iou(boxes, anchors));
    json_add_rounded(document, "cfg_mean_iou", present_iou(boxes, head, unit));
    cJSON_AddNumberToObject(document, "boxes", boxes.count);
    json_print_document(stream, document);
}

static bool fit(const Arguments *arguments, const DataFile *data, const Network *network,
                Error *error) {
    const AnchorSettings *own = arguments->own;
    const Layer *head = network_last_head(network);
    if (!head || head_is_split(head->head))
        return FAIL(error, "%s has no [yolo] or [region] layer, so it takes no anchors",
                    network->cfg->path);
    bool letterbox = network->settings.letter_box;
    // Anchors are often fitted before the cfg has been given its classes.
    Splits splits =
        splits_read(data, NULL, SPLITS_TRAIN | SPLITS_LABELS | (letterbox ? SPLITS_PICTURES : 0));
    BoxSizes boxes = {0}, anchors = {0};
    bool ok = faults_allow_use(&splits.faults, error);
    if (ok) {
        int count = own->count ? own->count : ((const YoloSettings *)head->settings)->num;
        boxes = labelled_sizes(&splits.train, network->input, letterbox);
        ok = anchors_fit(boxes, count, (uint64_t)own->seed, &anchors, error);
    }
    if (ok)
        (arguments->format == FORMAT_JSON ? print_json : print_text)(
            arguments->stream, anchors, boxes, head->settings, anchor_unit(network, head));
    free(anchors.items);
    free(boxes.items);
    splits_free(&splits);
    return ok;
}

static bool run_anchors(const Arguments *arguments, Error *error) {
    DataFile *data = data_file_read(arguments->operands.items[0], error);
    Network *network =
        data ? load_cfg_network(arguments->operands.items[1], arguments->overrides, error) : NULL;
    bool ok = network && fit(arguments, data, network, error);
    network_free(network);
    data_file_free(data);
    return ok;
}

const Command anchors_command = {
    .name = "anchors",
    .operands = "DATA CFG",
    .summary = "Fit anchors to the training boxes",
    .details = "Paste the line that it prints into each head of the cfg.\n",
    .examples = "  nn anchors cells.data cells.cfg\n"
                "  nn anchors cells.data cells.cfg --count 9 --set net.width=608\n",
    .least_operands = 2,
    .most_operands = 2,
    .shared = TAKES_OUT | TAKES_SET | TAKES_THREADS,
    .formats = FORMAT_BIT(FORMAT_JSON),
    .options = anchor_options,
    .own_size = sizeof(AnchorSettings),
    .run = run_anchors,
};
