#include "cli/darknet/commands.h"
#include "model/network.h"
#include "model/weights.h"

static const Option partial_flags[] = {DONT_SHOW_FLAG, {0}};

static bool cut(Network *network, const char *const *operands, Error *error) {
    int wanted, present;
    if (!parse_int(&(Option){.least = 1, .most = network->layer_count}, operands[3], &wanted,
                   error)) {
        error_prepend(error, "%s: N counts layers of %s; ", operands[3], operands[0]);
        return false;
    }
    if (!weights_load_first(network, operands[1], wanted, &present, error))
        return false;
    if (present < wanted)
        return FAIL(error, "%s holds only the first %d layers, not %d", operands[1], present,
                    wanted);
    network->seen = 0;
    return weights_save(network, wanted, operands[2], error);
}

static bool run_partial(const Arguments *arguments, Error *error) {
    Network *network = load_cfg_network(arguments->operands.items[0], arguments->overrides, error);
    bool ok = network && cut(network, arguments->operands.items, error);
    network_free(network);
    return ok;
}

const Command partial_command = {
    .name = "partial",
    .operands = "CFG WEIGHTS OUT N",
    .summary = "Cut a backbone: the weights of the first N layers",
    .examples = "  nn partial yolov4-tiny.cfg yolov4-tiny.weights yolov4-tiny.conv.29 29\n",
    .least_operands = 4,
    .most_operands = 4,
    .shared = TAKES_SET | TAKES_OVERWRITE,
    .written_operand = 3,
    .options = partial_flags,
    .own_size = sizeof(Flags),
    .run = run_partial,
};
