// The training step: forward, loss, backward and update, as one program. An iteration is
// `subdivisions` mini-batches, and the last of them changes the weights. Iterations count from 1.
#pragma once

#include "train/targets.h"

typedef struct Trainer Trainer;

#define ROLLBACK_RATE_FACTOR 0.25F

typedef struct {
    ProgramOptions program; // its batch is the mini-batch
    int subdivisions;
    uint64_t seed; // for dropout and policy=random
    // NULL for one rank. Each has `subdivisions` mini-batches of an iteration, and all must create
    // their trainers, queue and take results alike.
    Ranks *ranks;
    int rollbacks; // each multiplies the learning rate by ROLLBACK_RATE_FACTOR
} TrainerOptions;

typedef struct {
    int iteration;
    float loss, rate;             // as Darknet prints them
    float parts[LOSS_PART_COUNT]; // of the loss; NaN for one that it lacks
} IterationResult;

// Results wait for trainer_take_result. Beyond this many, the oldest is lost.
enum { MAX_PENDING_ITERATIONS = 8 };

// Starts from the network's weights, its `seen` and its present size, which should be the largest
// that training will use. The network must outlive the trainer. A lack of memory fails with
// ERROR_MEMORY, and a smaller mini-batch may succeed.
Trainer *trainer_create(Network *network, Device *device, const TrainerOptions *options,
                        Error *error);
void trainer_free(Trainer *trainer);

// How many iterations have been queued in full, those of earlier runs included.
int trainer_iteration(const Trainer *trainer);
// Where the next mini-batch starts in its iteration's batch.
int trainer_position(const Trainer *trainer);
// The program for the present size.
Program *trainer_program(Trainer *trainer);

// For the mini-batches that follow. Each size is compiled once, and all share their memory. The
// caller may give the network another size in between, as for validation.
bool trainer_resize(Trainer *trainer, int width, int height, Error *error);

// Where work on stream 0 writes the next mini-batch's pictures.
bool trainer_input(Trainer *trainer, View *input, Error *error);
// Queues the mini-batch on stream 0, and copies the labels. It waits only while the device is two
// mini-batches behind.
bool trainer_queue(Trainer *trainer, const Labels *labels, Error *error);

int trainer_pending_results(const Trainer *trainer);
// Waits for the oldest pending iteration. Taking one only while two are pending keeps the device
// busy.
bool trainer_take_result(Trainer *trainer, IterationResult *result, Error *error);

// The rest are for use between iterations, and wait for all that has been queued.

typedef enum { WEIGHTS_LIVE, WEIGHTS_AVERAGED } WeightsVersion;

// Whether ema_alpha or ema_decay has begun to give averaged weights.
bool trainer_has_average(const Trainer *trainer);
// What a run scores and delivers: the average under ema_decay, else the live weights.
WeightsVersion delivered_weights(const Network *network);
// Copies the weights and `seen` to the network. If a weight is not finite it fails, and leaves the
// network as it was.
bool trainer_store_weights(Trainer *trainer, WeightsVersion version, Error *error);

// The optimiser's state. With the weights, `seen` and the seed, it is all that a run continues
// from. Its layout depends on the cfg alone, and not on the device, the size or the subdivisions.
size_t trainer_state_count(const Trainer *trainer);
bool trainer_get_state(Trainer *trainer, float *state, Error *error);
bool trainer_set_state(Trainer *trainer, const float *state, Error *error);
