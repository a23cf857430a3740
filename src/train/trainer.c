#include "train/trainer.h"

#include "base/alloc.h"
#include "model/lower.h"
#include "model/network.h"
#include "train/exchange.h"
#include "train/optimizer.h"
#include "train/rate.h"
#include "train/readback.h"

// With ema_alpha, the average replaces the weights this many iterations before the end.
enum { ITERATIONS_AFTER_AVERAGE = 1000 };

typedef struct {
    IterationResult result;
    Event *costs_arrived;
} PendingResult;

typedef struct {
    Program *program;
    bool updates; // with several ranks, only an iteration's last mini-batch does
} Variant;

struct Trainer {
    Network *network;
    Device *device;
    TrainerOptions options;
    Variant *variants; // for each size; the first updates, and lends its memory to the others
    int variant_count;
    Program *program;

    int iteration, subdivision; // how many have been queued
    bool has_average;

    PendingResult pending[MAX_PENDING_ITERATIONS]; // by iteration, in a ring
    int pending_count;
    float *costs; // pinned: [pending iteration][subdivision][each loss, then each loss's parts]
};

static const Training *training_of(const Trainer *trainer) {
    return trainer->program->graph->training;
}

static Program *first_program(const Trainer *trainer) {
    return trainer->variants[0].program;
}

static int rank_pictures(const Trainer *trainer) {
    return trainer->options.program.batch * trainer->options.subdivisions;
}

static int iteration_pictures(const Trainer *trainer) {
    return rank_pictures(trainer) * rank_count(trainer->options.ranks);
}

static bool ends_iteration(const Trainer *trainer) {
    return trainer->subdivision + 1 == trainer->options.subdivisions;
}

static int mini_batch_cost_count(const Trainer *trainer) {
    const Training *training = training_of(trainer);
    return training->costs.channels + training->part_cost_count * LOSS_PART_COUNT;
}

static size_t iteration_cost_count(const Trainer *trainer) {
    return (size_t)trainer->options.subdivisions * mini_batch_cost_count(trainer);
}

static size_t costs_bytes(const Trainer *trainer) {
    return MAX_PENDING_ITERATIONS * iteration_cost_count(trainer) * sizeof(float);
}

static float *costs_of(const Trainer *trainer, int iteration) {
    return trainer->costs + iteration % MAX_PENDING_ITERATIONS * iteration_cost_count(trainer);
}

static bool check_losses(const Graph *graph, Error *error) {
    const Network *network = graph->network;
    for (const Layer *layer = network->layers; layer < network->layers + network->layer_count;
         layer++) {
        bool has_loss = false;
        for (int i = 0; layer->head && i < graph->node_count; i++)
            has_loss |= graph->nodes[i].origin == layer->origin && graph->nodes[i].op->is_loss;
        if (layer->head && !has_loss)
            return LAYER_FAIL(error, layer, NULL, "nn runs [%s] but does not train it; use [yolo]",
                              layer->kind->name);
    }
    return graph->training->costs.channels > 0 ||
           LAYER_FAIL(
               error, &network->layers[network->layer_count - 1], NULL,
               "the network has no loss to train on; end it with [yolo], [softmax] or [cost]");
}

static bool add_program(Trainer *trainer, bool updates, Error *error) {
    ProgramOptions options = trainer->options.program;
    options.lender = trainer->variant_count ? first_program(trainer) : NULL;
    Graph *graph = graph_lower_training(trainer->network, options.batch);
    graph_add_optimizer(graph);
    if (trainer->options.ranks)
        graph_add_exchange(graph, trainer->options.ranks, trainer->options.subdivisions, updates);
    if (!check_losses(graph, error)) {
        graph_free(graph);
        return false;
    }
    Program *program = program_build(graph, trainer->device, &options, error);
    if (!program)
        return false;
    APPEND(trainer->variants, trainer->variant_count, (Variant){program, updates});
    trainer->program = program;
    return true;
}

Trainer *trainer_create(Network *network, Device *device, const TrainerOptions *options,
                        Error *error) {
    Trainer *trainer = NEW(Trainer);
    *trainer = (Trainer){network, device, .options = *options};
    uint64_t iteration = network->seen / (uint64_t)iteration_pictures(trainer);
    trainer->iteration = iteration < INT_MAX / 2 ? (int)iteration : INT_MAX / 2;
    if (rate_policy_check(network, error) && add_program(trainer, true, error) &&
        trainer_resize(trainer, network->input.width, network->input.height, error))
        trainer->costs = device_allocate(device, MEMORY_PINNED, costs_bytes(trainer), error);
    if (trainer->costs)
        return trainer;
    trainer_free(trainer);
    return NULL;
}

static PendingResult *oldest_result(Trainer *trainer) {
    int iteration = trainer->iteration - trainer->pending_count + 1;
    return &trainer->pending[iteration % MAX_PENDING_ITERATIONS];
}

static void drop_oldest_result(Trainer *trainer) {
    trainer->device->backend->release_event(trainer->device, oldest_result(trainer)->costs_arrived);
    trainer->pending_count--;
}

void trainer_free(Trainer *trainer) {
    if (!trainer)
        return;
    while (trainer->pending_count)
        drop_oldest_result(trainer);
    if (trainer->costs)
        device_release(trainer->device, MEMORY_PINNED, trainer->costs, costs_bytes(trainer));
    while (trainer->variant_count)
        program_free(trainer->variants[--trainer->variant_count].program);
    free(trainer->variants);
    free(trainer);
}

int trainer_iteration(const Trainer *trainer) {
    return trainer->iteration;
}

int trainer_position(const Trainer *trainer) {
    return rank_index(trainer->options.ranks) * rank_pictures(trainer) +
           trainer->subdivision * trainer->options.program.batch;
}

Program *trainer_program(Trainer *trainer) {
    return trainer->program;
}

static Shape input_shape(const Program *program) {
    return tensor_shape(program->graph, program->graph->input);
}

bool trainer_resize(Trainer *trainer, int width, int height, Error *error) {
    Network *network = trainer->network;
    if (!same_plane(network->input, (Shape){0, height, width}) &&
        !network_resize(network, width, height, error))
        return false;
    bool updates = !trainer->options.ranks || ends_iteration(trainer);
    for (int i = 0; i < trainer->variant_count; i++) {
        const Variant *variant = &trainer->variants[i];
        if (same_plane(input_shape(variant->program), network->input) &&
            variant->updates == updates) {
            trainer->program = variant->program;
            return true;
        }
    }
    return add_program(trainer, updates, error);
}

// Nodes read their layers' settings, which follow the network's size.
static bool choose_program(Trainer *trainer, Error *error) {
    Shape size = input_shape(trainer->program);
    return trainer_resize(trainer, size.width, size.height, error);
}

bool trainer_input(Trainer *trainer, View *input, Error *error) {
    return choose_program(trainer, error) &&
           program_device_view(trainer->program, trainer->program->graph->input, ACCESS_WRITE,
                               input, error);
}

static Mirror *mirror_of(Trainer *trainer, Tensor tensor) {
    return program_mirror(trainer->program, tensor.storage);
}

static bool averages_at(const NetSettings *net, int iteration) {
    return net->ema_decay > 0 || (net->ema_alpha > 0 && iteration >= net->max_batches / 2);
}

static AverageAction average_action(const Trainer *trainer, int iteration) {
    const NetSettings *net = &trainer->network->settings;
    int last = net->max_batches - ITERATIONS_AFTER_AVERAGE;
    if (!averages_at(net, iteration))
        return AVERAGE_IDLE;
    if (!trainer->has_average)
        return AVERAGE_START;
    // In a run so short that the average would take over before it starts, it never does.
    if (net->ema_decay > 0 || iteration < last || !averages_at(net, last))
        return AVERAGE_BLEND;
    return iteration == last ? AVERAGE_APPLY : AVERAGE_IDLE;
}

static Progress next_progress(const Trainer *trainer) {
    const NetSettings *net = &trainer->network->settings;
    const TrainerOptions *options = &trainer->options;
    int iteration = trainer->iteration + 1, pictures = iteration_pictures(trainer);
    Random random = random_seeded(options->seed);
    return (Progress){.random = random_branch(random, 0),
                      .seen = (uint64_t)trainer->iteration * pictures + trainer_position(trainer),
                      .iteration = iteration,
                      .last_iteration = net->max_batches,
                      .ends_iteration = ends_iteration(trainer),
                      .pictures = pictures,
                      .rate = learning_rate_at(net, iteration, random_branch(random, 1)) *
                              powf(ROLLBACK_RATE_FACTOR, (float)options->rollbacks),
                      .average = average_action(trainer, iteration)};
}

// An all-reduce blocks its GPU until every rank has launched it, and some CUDA calls wait for all
// the GPUs of a process. So no rank does anything else while they launch.
static bool run_program(Trainer *trainer, Error *error) {
    Ranks *ranks = ends_iteration(trainer) ? trainer->options.ranks : NULL;
    ranks_barrier(ranks);
    if (!program_run(trainer->program, error))
        return false;
    ranks_barrier(ranks);
    return true;
}

// The next labels need not wait for what stream 0 is given after this run.
static bool run_mini_batch(Trainer *trainer, const Labels *labels, const Progress *progress,
                           Error *error) {
    const Training *training = training_of(trainer);
    return program_write_labels(trainer->program, labels, progress, error) &&
           run_program(trainer, error) &&
           mirror_end_use(mirror_of(trainer, training->progress), error) &&
           mirror_end_use(mirror_of(trainer, training->labels), error);
}

static bool queue_download(Trainer *trainer, Tensor tensor, float **place, Error *error) {
    Mirror *mirror = mirror_of(trainer, tensor);
    const void *costs = mirror_device(mirror, ACCESS_READ, 0, error);
    *place += tensor.channels;
    return costs && trainer->device->backend->copy(trainer->device, 0, *place - tensor.channels,
                                                   costs, mirror->bytes, error);
}

static bool queue_costs(Trainer *trainer, int iteration, Error *error) {
    const Training *training = training_of(trainer);
    float *place = costs_of(trainer, iteration) +
                   (size_t)trainer->subdivision * mini_batch_cost_count(trainer);
    bool ok = queue_download(trainer, training->costs, &place, error);
    for (int i = 0; ok && i < training->part_cost_count; i++)
        ok = queue_download(trainer, training->part_costs[i], &place, error);
    return ok;
}

static bool end_iteration(Trainer *trainer, const Progress *progress, Error *error) {
    Event *event = trainer->device->backend->record(trainer->device, 0, error);
    if (!event)
        return false;
    trainer->pending[progress->iteration % MAX_PENDING_ITERATIONS] =
        (PendingResult){{progress->iteration, .rate = progress->rate}, event};
    trainer->pending_count++;
    trainer->iteration++;
    trainer->subdivision = 0;
    trainer->has_average |= progress->average == AVERAGE_START;
    return true;
}

bool trainer_queue(Trainer *trainer, const Labels *labels, Error *error) {
    Progress progress = next_progress(trainer);
    if (trainer->pending_count == MAX_PENDING_ITERATIONS)
        drop_oldest_result(trainer);
    if (!choose_program(trainer, error) || !run_mini_batch(trainer, labels, &progress, error) ||
        !queue_costs(trainer, progress.iteration, error))
        return false;
    trainer->subdivision++;
    return !progress.ends_iteration || end_iteration(trainer, &progress, error);
}

int trainer_pending_results(const Trainer *trainer) {
    return trainer->pending_count;
}

// Of `count` values in each mini-batch's costs, for one picture and one loss.
static float mean_cost(const Trainer *trainer, int iteration, int first, int count, int stride) {
    const float *costs = costs_of(trainer, iteration);
    double sum = 0;
    for (int i = 0; i < trainer->options.subdivisions; i++)
        for (int j = 0; j < count; j++)
            sum += costs[i * mini_batch_cost_count(trainer) + first + j * stride];
    sum = ranks_total(trainer->options.ranks, sum);
    return (float)(sum / training_of(trainer)->costs.channels / iteration_pictures(trainer));
}

bool trainer_take_result(Trainer *trainer, IterationResult *result, Error *error) {
    const PendingResult *pending = oldest_result(trainer);
    if (!trainer->device->backend->finish_event(trainer->device, pending->costs_arrived, error))
        return false;
    *result = pending->result;
    const Training *training = training_of(trainer);
    result->loss = mean_cost(trainer, result->iteration, 0, training->costs.channels, 1);
    for (int part = 0; part < LOSS_PART_COUNT; part++)
        result->parts[part] =
            training->loss_parts >> part & 1
                ? mean_cost(trainer, result->iteration, training->costs.channels + part,
                            training->part_cost_count, LOSS_PART_COUNT)
                : NAN;
    drop_oldest_result(trainer);
    return true;
}

bool trainer_has_average(const Trainer *trainer) {
    return trainer->has_average;
}

WeightsVersion delivered_weights(const Network *network) {
    return network->settings.ema_decay > 0 ? WEIGHTS_AVERAGED : WEIGHTS_LIVE;
}

bool trainer_store_weights(Trainer *trainer, WeightsVersion version, Error *error) {
    bool averaged = version == WEIGHTS_AVERAGED && trainer->has_average;
    if (!program_store_weights(first_program(trainer), averaged, error))
        return false;
    trainer->network->seen = (uint64_t)trainer->iteration * iteration_pictures(trainer);
    return true;
}

size_t trainer_state_count(const Trainer *trainer) {
    return program_moment_count(first_program(trainer));
}

bool trainer_get_state(Trainer *trainer, float *state, Error *error) {
    return program_get_moments(first_program(trainer), state, error);
}

bool trainer_set_state(Trainer *trainer, const float *state, Error *error) {
    trainer->has_average =
        trainer->iteration > 0 && averages_at(&trainer->network->settings, trainer->iteration);
    return program_set_moments(first_program(trainer), state, error);
}
