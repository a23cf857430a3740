// Programs on a device whose streams really are out of step.
#include "model/compile.h"
#include "model/network.h"
#include "runtime/timing.h"
#include "support/fake_device.h"
#include "support/networks.h"
#include "support/test.h"

static const ProgramOptions in_fp32 = {.batch = 1, .compile.precision = PRECISION_FP32};

static void check_same(Values values, Values expected) {
    assert_int_equal(values.count, expected.count);
    CHECK_ALL_NEAR(values.values, expected.values, expected.count, 0);
}

TEST(random_graphs_match_plain_c_in_each_precision) {
    static const struct {
        Precision precision;
        double tolerance;
    } cases[] = {{PRECISION_FP32, 1e-5}, {PRECISION_FP16, 1e-2}, {PRECISION_BF16, 5e-2}};
    for (int seed = 0; seed < 30; seed++) {
        set_case("seed %d", seed);
        Network *network = network_from_text(random_cfg(seed, 20));
        FakeDevice *fake = fake_device(seed);
        ProgramOptions options = {.batch = 1, .compile.precision = cases[seed % 3].precision};
        check_against_plain(network, &fake->device, options, cases[seed % 3].tolerance);
        check_all_released(fake);
        network_free(network);
    }
}

TEST(one_stream_many_streams_and_debug_sync_give_the_same_bits) {
    for (int seed = 0; seed < 8; seed++) {
        set_case("seed %d", seed);
        Network *network = network_from_text(random_cfg(seed, 24));
        Device *device = &fake_device(seed)->device;
        Values expected =
            run_network(network, device, (ProgramOptions){.batch = 1, .compile.streams = 1});
        check_same(run_network(network, device, (ProgramOptions){.batch = 1}), expected);
        check_same(run_network(network, device, (ProgramOptions){.batch = 1, .debug_sync = true}),
                   expected);
        network_free(network);
    }
}

static const char two_branches[] = "[net]\nwidth=6\nheight=5\nchannels=3\n"
                                   "[conv]\nfilters=8\n"
                                   "[conv]\nfilters=8\nsize=3\npad=1\n"
                                   "[route]\nlayers=0\n"
                                   "[maxpool]\nsize=3\n"
                                   "[route]\nlayers=1,3\n"
                                   "[conv]\nfilters=5\n";

TEST(a_replayed_run_allocates_nothing_and_never_blocks) {
    Network *network = network_from_text(two_branches);
    FakeDevice *fake = fake_device(1);
    Program *program = program_compile(network, &fake->device, &in_fp32, &failure);
    MUST(program);
    assert_int_equal(program_stream_count(program), 2);
    write_seeded_input(program);
    MUST(program_run(program, &failure));
    FakeDevice before = *fake;
    for (int i = 0; i < 50; i++)
        MUST(program_run(program, &failure));
    CHECK(fake->allocations == before.allocations && fake->host_waits == before.host_waits);
    CHECK(fake->launches == before.launches && fake->uploads == before.uploads);
    Values outputs = read_outputs(program);
    CHECK_ALL_NEAR(outputs.values, run_plainly(network, in_fp32).values, outputs.count, 1e-5);
    program_free(program);
    network_free(network);
}

// This is what makes the other tests on the fake device worth something.
TEST(the_fake_device_shows_a_missing_wait) {
    Network *network = network_from_text(two_branches);
    Values expected = run_plainly(network, in_fp32);
    int spoilt = 0;
    for (int seed = 0; seed < 20; seed++) {
        Program *program = program_compile(network, &fake_device(seed)->device, &in_fp32, &failure);
        MUST(program);
        program->graph->nodes[program->graph->node_count - 1].wait_count = 0;
        write_seeded_input(program);
        MUST(program_run(program, &failure));
        spoilt += !(fabsf(read_outputs(program).values[0] - expected.values[0]) < 1e-4F);
        program_free(program);
    }
    assert_in_range(spoilt, 3, 19);
    network_free(network);
}

TEST(kept_layers_download_during_the_run) {
    Network *network = network_from_text(two_branches);
    ProgramOptions options = in_fp32;
    options.kept_layers = (const int[]){0, 3, 4};
    options.kept_count = 3;
    Values expected = run_plainly(network, options);
    for (int seed = 0; seed < 20; seed++) {
        FakeDevice *fake = fake_device(seed);
        Program *program = program_compile(network, &fake->device, &options, &failure);
        MUST(program);
        write_seeded_input(program);
        MUST(program_run(program, &failure));
        assert_int_equal(fake->downloads, 3);
        CHECK_ALL_NEAR(read_outputs(program).values, expected.values, expected.count, 1e-5);
        assert_int_equal(fake->downloads, 4);
        program_free(program);
        check_all_released(fake);
    }
    network_free(network);
}

TEST(measuring_a_program_leaves_its_results_alone) {
    Network *network = network_from_text(two_branches);
    FakeDevice *fake = fake_device(1);
    ProgramOptions options = in_fp32;
    options.tuning = TUNING_QUICK;
    Program *program = program_compile(network, &fake->device, &options, &failure);
    MUST(program);
    write_seeded_input(program);
    int last = program->graph->node_count - 1;
    Span *spans = scratch(last + 1, sizeof *spans);
    MUST(program_time_steps(program, scratch(last + 1, sizeof(double)), &failure));
    MUST(program_trace(program, spans, &failure));
    for (int i = 0; i < last; i++)
        CHECK(spans[i].start <= spans[i].end && spans[i].end <= spans[last].start);
    Values outputs = read_outputs(program);
    CHECK_ALL_NEAR(outputs.values, run_plainly(network, in_fp32).values, outputs.count, 1e-5);
    program_free(program);
    check_all_released(fake);
    network_free(network);
}

TEST(any_failed_allocation_is_an_error_that_leaks_nothing) {
    Network *network = network_from_text(two_branches);
    Program *program = NULL;
    int failing = 0;
    while (!program) {
        FakeDevice *fake = fake_device(1);
        fake->failing_allocation = ++failing;
        program = program_compile(network, &fake->device, &in_fp32, &failure);
        if (program)
            break;
        assert_int_equal(failure.kind, ERROR_MEMORY);
        CHECK_CONTAINS(failure.message, "MiB at batch 1");
        check_all_released(fake);
    }
    CHECK(failing > 3);
    program_free(program);
    network_free(network);
}
