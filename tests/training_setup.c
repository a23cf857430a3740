// When memory is short, training takes smaller mini-batches and keeps its batch.
#include "train/setup.h"

#include <pthread.h>

#include "model/network.h"
#include "support/fake_device.h"
#include "support/networks.h"
#include "support/test.h"
#include "support/toy.h"

typedef struct {
    TrainingSetup setup;
    bool is_built;
    Error error;
} Attempt;

static Attempt attempt_with(size_t memory_bytes, int subdivisions) {
    Network *network = network_from_text(
        text_of("[net]\nwidth=32\nheight=32\nchannels=3\nbatch=12\nsubdivisions=%d\nmax_batches=1\n"
                "[conv]\nfilters=16\n[conv]\nfilters=6\n[yolo]\nclasses=1\nanchors=4,4\n",
                subdivisions));
    Device *device = &fake_device(1)->device;
    device->memory_bytes = memory_bytes;
    return (Attempt){.setup = {.network = network, .device = device}};
}

static void *build(void *argument) {
    Attempt *attempt = argument;
    attempt->is_built = setup_build(&attempt->setup, &attempt->error);
    return NULL;
}

static void finish(Attempt *attempt) {
    setup_free(&attempt->setup);
    network_free(attempt->setup.network);
}

// Room for a mini-batch of this size, and not for one more picture.
static size_t room_for(int pictures) {
    Attempt attempt = attempt_with(SIZE_MAX, 12 / pictures);
    build(&attempt);
    CHECK(attempt.is_built);
    finish(&attempt);
    return attempt.setup.device->peak_bytes + attempt.setup.device->peak_bytes / 20;
}

TEST(subdivisions_rise_to_the_first_divisor_that_fits) {
    Attempt attempt = attempt_with(room_for(3), 1);
    build(&attempt);
    CHECK(attempt.is_built && attempt.setup.mini_batch == 3);
    CHECK_CONTAINS(messages(), "subdivisions is 4 instead of 1; the batch stays 12");
    finish(&attempt);
}

TEST(a_picture_that_does_not_fit_is_an_error) {
    Attempt attempt = attempt_with(room_for(1) / 2, 1);
    build(&attempt);
    CHECK(!attempt.is_built);
    CHECK_CONTAINS(attempt.error.message, "not even one picture of 32 x 32 fits");
    finish(&attempt);
}

static void *build_and_leave(void *argument) {
    Attempt *attempt = argument;
    build(attempt);
    ranks_leave(attempt->setup.ranks);
    return NULL;
}

TEST(all_ranks_follow_the_one_with_least_memory) {
    Attempt attempts[] = {attempt_with(SIZE_MAX, 1), attempt_with(room_for(2), 1)};
    Ranks ranks[2];
    pthread_t other;
    ranks_join_threads(ranks, 2);
    for (int i = 0; i < 2; i++)
        attempts[i].setup.ranks = &ranks[i];
    CHECK(pthread_create(&other, NULL, build_and_leave, &attempts[1]) == 0);
    build_and_leave(&attempts[0]);
    pthread_join(other, NULL);
    for (int i = 0; i < 2; i++) {
        CHECK(attempts[i].is_built);
        CHECK(attempts[i].setup.subdivisions == 3 && attempts[i].setup.mini_batch == 2);
        finish(&attempts[i]);
    }
}

// Gives the device's peak.
static size_t build_setup(size_t memory_bytes, int subdivisions) {
    FakeDevice *fake = fake_device(1);
    fake->device.memory_bytes = memory_bytes;
    TrainingSetup setup = {network_from_file(write_toy_cfg("batch=12\n", "random=2\n")),
                           .device = &fake->device};
    bool fits = setup_build(&setup, &failure);
    CHECK(setup.largest.width == 80);
    CHECK(fits ? setup.subdivisions == subdivisions : subdivisions == 0);
    CHECK(!fits || setup.mini_batch * subdivisions == 12);
    trainer_free(setup.trainer);
    network_free(setup.network);
    check_all_released(fake);
    return fake->device.peak_bytes;
}

TEST(subdivisions_rise_until_the_largest_size_fits) {
    build_setup(build_setup(1 << 30, 1) - 1, 2);
    CHECK_CONTAINS(messages(), "subdivisions is 2 instead of 1");
    build_setup(1000, 0);
    CHECK_CONTAINS(failure.message, "not even one picture of 80 x 80 fits");
}

TEST(a_validation_that_would_not_fit_fails_before_the_first_step) {
    write_toy_data();
    Faults faults = {0};
    Dataset valid = dataset_read_list("valid.txt", &faults);
    FakeDevice *fake = fake_device(1);
    TrainingSetup setup = {network_from_file(write_toy_cfg("batch=1\n", "")),
                           .device = &fake->device};
    MUST(setup_build(&setup, &failure));
    trainer_free(setup.trainer);

    fake->device.memory_bytes = fake->device.peak_bytes;
    setup.scored = &valid;
    CHECK(!setup_build(&setup, &failure));
    setup_free(&setup);
    CHECK_CONTAINS(failure.message, "the trial evaluation failed");
    network_free(setup.network);
    dataset_free(&valid);
    check_all_released(fake);
}
