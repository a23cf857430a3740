// The update against Darknet's formulas, and whole iterations on each device.
#include "model/network.h"
#include "support/cases.h"
#include "support/fake_device.h"
#include "support/gradients.h"
#include "train/rate.h"

#define CONV(keys) "[conv]\nsize=3\npad=1\nactivation=swish\nfilters=16\n" keys "\n"
#define HEAD "[conv]\nfilters=14\nactivation=linear\n[yolo]\nclasses=2\nnum=2\nanchors=4,5,12,10\n"

static const char plain_layers[] = CONV("stride=2") CONV("") HEAD;
static const char normalized_layers[] =
    CONV("stride=2\nbatch_normalize=1") CONV("batch_normalize=1") "[shortcut]\nfrom=0\n" HEAD;

static Network *network_with(const char *keys, const char *layers) {
    return network_from_text(
        text_of("[net]\nwidth=24\nheight=16\nchannels=3\n%s\n%s", keys, layers));
}

static Values weights_of(const Network *network) {
    Values weights = {scratch(network_parameter_size(network), sizeof(float)),
                      network_parameter_size(network)};
    memcpy(weights.values, network->parameter_values, sizeof(float) * weights.count);
    return weights;
}

static Trainer *begin(Network *network, Device *device, TrainerOptions options) {
    Trainer *trainer = trainer_create(network, device, &options, &failure);
    MUST(trainer);
    return trainer;
}

// Every mini-batch has the pictures and boxes that compute_gradients uses.
static float iterate(Trainer *trainer) {
    Program *program = trainer_program(trainer);
    Labels labels = labels_at_random(program->graph->network, program->graph->batch,
                                     random_seeded(LABELS_SEED));
    write_seeded_input(program);
    while (trainer_pending_results(trainer) == 0)
        MUST(trainer_queue(trainer, &labels, &failure));
    labels_free(&labels);
    IterationResult result;
    MUST(trainer_take_result(trainer, &result, &failure) &&
         trainer_store_weights(trainer, WEIGHTS_LIVE, &failure));
    return result.loss;
}

static TrainerOptions plain_options(int subdivisions) {
    return (TrainerOptions){.program.batch = 2, .subdivisions = subdivisions};
}

typedef struct {
    double velocity, first, second;
} Moments;

// The change of one value at iteration `t`, from its gradient with the decay taken off.
typedef double (*Rule)(Moments *moments, double gradient, int pictures, int t);

static double sgd(Moments *moments, double gradient, int pictures, int t) {
    (void)t;
    moments->velocity = 0.8 * moments->velocity + gradient;
    return 0.002 / pictures * moments->velocity;
}

static double adam(Moments *moments, double gradient, int pictures, int t) {
    (void)pictures;
    moments->first = 0.7 * moments->first + 0.3 * gradient;
    moments->second = 0.9 * moments->second + 0.1 * gradient * gradient;
    return 0.002 * moments->first / (1 - pow(0.7, t)) /
           (sqrt(moments->second / (1 - pow(0.9, t))) + 0.01);
}

static void check_rule(const char *keys, Rule rule, int subdivisions) {
    Network *network =
        network_with(text_of("learning_rate=.002\ndecay=.05\n%s", keys), plain_layers);
    Trainer *trainer = begin(network, plain_device(), plain_options(subdivisions));
    Moments *moments = scratch(network_parameter_size(network), sizeof *moments);
    for (int t = 1, pictures = 2 * subdivisions; t <= 3; t++) {
        Gradients gradients = compute_gradients(network, plain_device(), plain_options(1).program);
        Values expected = weights_of(network);
        for (size_t i = 0, at = 0; i < (size_t)gradients.count; i++) {
            double decay = i % 2 ? 0.05 : 0; // each layer has its biases, then its weights
            for (size_t j = 0; j < gradients.parameters[i].count; j++, at++) {
                double gradient = subdivisions * (double)gradients.parameters[i].values[j] -
                                  decay * pictures * expected.values[at];
                expected.values[at] += (float)rule(&moments[at], gradient, pictures, t);
            }
        }
        CHECK_NEAR(iterate(trainer), gradients.cost / 2, 1e-5 * gradients.cost);
        CHECK_ALL_NEAR(network->parameter_values, expected.values, expected.count, 1e-6);
        assert_int_equal(network->seen, t * pictures);
    }
    trainer_free(trainer);
    network_free(network);
}

TEST(sgd_follows_darknets_formula_over_subdivisions) {
    check_rule("momentum=.8", sgd, 1);
    check_rule("momentum=.8", sgd, 3);
}

TEST(adam_follows_its_formula_over_subdivisions) {
    check_rule("adam=1\nB1=.7\nB2=.9\neps=.01", adam, 1);
    check_rule("adam=1\nB1=.7\nB2=.9\neps=.01", adam, 2);
}

TEST(adamw_decays_the_weights_apart_from_the_gradient) {
    Values results[2], start = {0};
    for (int i = 0; i < 2; i++) {
        Network *network =
            network_with(text_of("adamw=1\nlearning_rate=.01\ndecay=%d", 3 * i), plain_layers);
        Trainer *trainer = begin(network, plain_device(), plain_options(1));
        start = weights_of(network);
        iterate(trainer);
        results[i] = weights_of(network);
        for (int layer = 0, at = 0; i == 1 && layer < network->layer_count; layer++)
            for (int j = 0; j < network->layers[layer].parameter_count; j++) {
                const Parameter *parameter = &network->layers[layer].parameters[j];
                double share = parameter->role == PARAMETER_WEIGHTS ? 0.03 : 0;
                for (size_t k = 0; k < parameter_size(parameter); k++, at++)
                    CHECK_NEAR(results[0].values[at] - results[1].values[at],
                               share * start.values[at], 1e-6);
            }
        trainer_free(trainer);
        network_free(network);
    }
}

TEST(rates_follow_their_policies) {
    static const struct {
        const char *keys;
        int iteration;
        double rate;
    } cases[] = {
        {"", 500, 1},
        {"burn_in=100", 50, 1.0 / 16},
        {"burn_in=100\npower=2\npolicy=exp\ngamma=.5", 10, 0.01},
        {"policy=steps\nsteps=10,20\nscales=.1,.5", 9, 1},
        {"policy=steps\nsteps=10,20\nscales=.1,.5", 10, 0.1},
        {"burn_in=5\npolicy=steps\nsteps=10,20\nscales=.1,.5", 20, 0.05},
        {"policy=step\nstep=10\nscale=.5", 29, 0.25},
        {"policy=exp\ngamma=.5", 3, 0.125},
        {"policy=poly\npower=2", 750, 1.0 / 16},
        {"policy=sigmoid\ngamma=.1\nstep=40", 50, 0.2689414},
        {"policy=sgdr\nlearning_rate_min=.2\nsgdr_cycle=100", 50, 0.6},
        {"policy=sgdr\nlearning_rate_min=.2\nsgdr_cycle=100", 100, 0.2},
        {"policy=sgdr\nlearning_rate_min=.2\nsgdr_cycle=100", 200, 0.6},
        {"policy=sgdr\nlearning_rate_min=.2\nsgdr_cycle=100\nsgdr_mult=1", 350, 0.6},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        set_case("%s at %d", cases[i].keys, cases[i].iteration);
        Network *network =
            network_with(text_of("learning_rate=1\nmax_batches=1000\n%s", cases[i].keys), HEAD);
        CHECK_NEAR(learning_rate_at(&network->settings, cases[i].iteration, random_seeded(1)),
                   cases[i].rate, 1e-6);
        network_free(network);
    }
}

TEST(the_random_policy_has_the_mean_of_a_uniform_draws_power) {
    Network *network = network_with("learning_rate=1\npolicy=random\npower=3", HEAD);
    double sum = 0;
    for (int i = 1; i <= 10000; i++)
        sum += learning_rate_at(&network->settings, i, random_seeded(1));
    CHECK_NEAR(sum / 10000, 0.25, 0.01);
    network_free(network);
}

// A letter for each parameter in each of three iterations: whether it moved.
static const char *movements(const char *first_keys, const char *second_keys) {
    Network *network = network_with(
        "", text_of(CONV("batch_normalize=1\n%s") CONV("%s") HEAD, first_keys, second_keys));
    Trainer *trainer = begin(network, plain_device(), plain_options(1));
    const char *text = "";
    for (int t = 0; t < 3; t++) {
        Values before = weights_of(network);
        iterate(trainer);
        for (const Layer *layer = network->layers; layer < network->layers + 2; layer++) {
            for (int i = 0; i < layer->parameter_count; i++) {
                const float *now = layer->parameters[i].values;
                text = text_of("%s%c", text,
                               *now == before.values[now - network->parameter_values] ? '-' : 'm');
            }
        }
        text = text_of("%s ", text);
    }
    trainer_free(trainer);
    network_free(network);
    return text;
}

// The first layer has biases, scales, means, variances and weights; the second biases and weights.
TEST(frozen_layers_keep_their_weights) {
    assert_string_equal(movements("", ""), "mmmmmmm mmmmmmm mmmmmmm ");
    assert_string_equal(movements("stopbackward=1", ""), "-----mm -----mm -----mm ");
    assert_string_equal(movements("", "stopbackward=3"), "--mm--- --mm--- mmmmmmm ");
    assert_string_equal(movements("train_only_bn=1", ""), "--mm-mm --mm-mm --mm-mm ");
    assert_string_equal(movements("", "onlyforward=1"), "--mm--- --mm--- --mm--- ");
    assert_string_equal(movements("", "dont_update=1"), "mmmmm-- mmmmmmm mmmmmmm ");
    assert_string_equal(movements("", "learning_rate=0"), "mmmmm-- mmmmm-- mmmmm-- ");
}

// It starts at iteration 1002, and takes over at 1004.
TEST(the_average_starts_half_way_and_takes_over_before_the_end) {
    Network *network = network_with("max_batches=2004\nema_alpha=.75", plain_layers);
    network->seen = 2000;
    Trainer *trainer = begin(network, plain_device(), plain_options(1));
    iterate(trainer);
    CHECK(!trainer_has_average(trainer));
    iterate(trainer);
    Values average = weights_of(network);
    iterate(trainer);
    for (size_t i = 0; i < average.count; i++)
        average.values[i] = 0.75F * average.values[i] + 0.25F * network->parameter_values[i];
    MUST(trainer_store_weights(trainer, WEIGHTS_AVERAGED, &failure));
    CHECK_ALL_NEAR(network->parameter_values, average.values, average.count, 1e-6);
    iterate(trainer);
    CHECK_ALL_NEAR(network->parameter_values, average.values, average.count, 1e-6);
    trainer_free(trainer);
    network_free(network);
}

// What four iterations at changing sizes add to the weights.
static Values learned_on(Device *device, const char *keys, ProgramOptions program, Ranks *ranks) {
    static const int widths[] = {24, 16, 24, 20};
    Network *network = network_with(keys, normalized_layers);
    program.batch = 4;
    Values change = weights_of(network);
    Trainer *trainer = begin(
        network, device, (TrainerOptions){.program = program, .subdivisions = 2, .ranks = ranks});
    for (int i = 0; i < COUNT_OF(widths); i++) {
        MUST(trainer_resize(trainer, widths[i], 16, &failure));
        iterate(trainer);
    }
    for (size_t i = 0; i < change.count; i++)
        change.values[i] = network->parameter_values[i] - change.values[i];
    trainer_free(trainer);
    network_free(network);
    return change;
}

static void check_learning(Device *device, const char *keys, ProgramOptions options,
                           double tolerance) {
    Values expected =
        learned_on(plain_device(), keys, (ProgramOptions){.compile.unfused = true}, NULL);
    CHECK_NEAR(relative_error(learned_on(device, keys, options, NULL), expected), 0, tolerance);
}

TEST(streams_and_shared_memory_do_not_change_what_is_learned) {
    for (uint64_t seed = 0; seed < 4; seed++)
        check_learning(&fake_device(seed)->device, "",
                       (ProgramOptions){.compile.precision = PRECISION_FP32}, 1e-3);
}

// A rank that is alone still fills buckets and sums them, on a GPU through NCCL.
static void check_exchange(Device *device) {
    Ranks ranks;
    ranks_join_threads(&ranks, 1);
    MUST(device_connect(device, &ranks, &failure));
    Values learned =
        learned_on(device, "", (ProgramOptions){.compile.precision = PRECISION_FP32}, &ranks);
    ranks_leave(&ranks);
    Values expected = learned_on(plain_device(), "", (ProgramOptions){0}, NULL);
    CHECK_NEAR(relative_error(learned, expected), 0, 1e-3);
}

TEST(the_exchange_stream_does_not_change_what_is_learned) {
    for (uint64_t seed = 0; seed < 4; seed++)
        check_exchange(&fake_device(seed)->device);
}

TEST(gpu_learns_the_same_through_nccl) {
    check_exchange(test_gpu());
}

// They go before the usual layers. The last two read weights that lie on the other side.
static const char layers_on_both_sides[] =
    CONV("device=cpu\nbatch_normalize=1") CONV("batch_normalize=1") CONV("device=cpu")
        CONV("device=cpu\nshare_index=1\nbatch_normalize=1") CONV("share_index=2");

TEST(layers_on_the_cpu_learn_beside_those_on_a_device) {
    for (uint64_t seed = 0; seed < 2; seed++)
        check_learning(&fake_device(seed)->device, layers_on_both_sides,
                       (ProgramOptions){.compile.precision = PRECISION_FP32}, 1e-3);
}

TEST(fp16_learns_the_same_with_its_loss_scaled) {
    check_learning(&fake_device(1)->device, "",
                   (ProgramOptions){.compile.precision = PRECISION_FP16}, 0.03);
}

TEST(gpu_learns_the_same_in_fp16) {
    check_learning(test_gpu(), layers_on_both_sides,
                   (ProgramOptions){.compile.precision = PRECISION_FP16}, 0.03);
}

TEST(gpu_and_cpu_layers_learn_together) {
    check_learning(test_gpu(), layers_on_both_sides,
                   (ProgramOptions){.compile.precision = PRECISION_FP32}, 1e-3);
    check_learning(test_gpu(), layers_on_both_sides, (ProgramOptions){0}, 0.05);
}

TEST(gpu_learns_what_plain_c_does) {
    ProgramOptions exact = {.compile.precision = PRECISION_FP32};
    check_learning(test_gpu(), "", exact, 1e-3);
    check_learning(test_gpu(), "adam=1\neps=.01\nema_alpha=.9", exact, 1e-3);
    check_learning(test_gpu(), "adamw=1\neps=.01\ndecay=.5\nbatch_norm_momentum=.2", exact, 1e-3);
    check_learning(test_gpu(), "", (ProgramOptions){.tuning = TUNING_FULL}, 0.03);
}

TEST(gpu_learns_the_same_bytes_when_deterministic) {
    ProgramOptions options = {.tuning = TUNING_FULL, .deterministic = true};
    Values first = learned_on(test_gpu(), "", options, NULL);
    for (int i = 0; i < 3; i++) {
        options.compile.streams = i;
        options.debug_sync = i == 2;
        CHECK_ALL_NEAR(learned_on(test_gpu(), "", options, NULL).values, first.values, first.count,
                       0);
    }
}
