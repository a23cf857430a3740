// Every kernel that the autotuner may choose for a convolution, against plain C.
#include "convolution/kernel.h"
#include "model/compile.h"
#include "model/network.h"
#include "support/networks.h"
#include "support/test.h"

typedef struct {
    int batch;
    Shape input;
    const char *layers;
} Problem;

#define CONVOLUTION(keys) "[convolutional]\nbatch_normalize=1\npad=1\n" keys "\n"

#define UNCHANGED "[maxpool]\nsize=1\nstride=1\n"
#define ROUTE(layers) "[route]\nlayers=" layers "\n"

// clang-format off
static const Problem problems[] = {
    {2, {64, 19, 23}, CONVOLUTION("filters=64\nsize=1\nactivation=leaky")},
    {3, {128, 21, 19}, CONVOLUTION("filters=255\nsize=1\nactivation=linear")},
    {2, {32, 30, 27}, CONVOLUTION("filters=32\nsize=3\nactivation=mish")},
    {2, {128, 19, 19}, CONVOLUTION("filters=256\nsize=3\nactivation=swish")},
    {2, {32, 37, 42}, CONVOLUTION("filters=64\nsize=3\nstride=2\nactivation=leaky")},
    {1, {72, 20, 17}, CONVOLUTION("filters=100\nsize=5\nactivation=relu6")},
    {2, {20, 15, 18}, CONVOLUTION("filters=12\nsize=3\ndilation=2\nactivation=tanh")},
    {1, {64, 16, 24}, CONVOLUTION("filters=40\nsize=2\nstride_x=2\nstride_y=1\nactivation=relu")},
    {5, {96, 1, 1}, CONVOLUTION("filters=24\nsize=1\nactivation=logistic")},
    {2, {64, 18, 20}, CONVOLUTION("filters=64\nsize=3\nactivation=mish") "[shortcut]\nfrom=-1\n"},
    {2, {64, 18, 20}, UNCHANGED CONVOLUTION("filters=64\nsize=3\nactivation=mish")
                      "[shortcut]\nfrom=-2\nactivation=leaky\n"},
    {2, {64, 17, 21}, UNCHANGED CONVOLUTION("filters=32\nactivation=mish")
                      ROUTE("0") CONVOLUTION("filters=64\nactivation=mish") ROUTE("-1,-3")},
    {2, {3, 45, 38}, CONVOLUTION("filters=32\nsize=3\nactivation=mish")},
    {2, {1, 33, 40}, CONVOLUTION("filters=8\nsize=3\nstride=2\nactivation=leaky")},
    {1, {3, 40, 40}, CONVOLUTION("filters=48\nsize=7\nstride=2\nactivation=relu")},
    {2, {48, 21, 18}, CONVOLUTION("filters=48\ngroups=48\nsize=3\nactivation=leaky")},
    {2, {20, 21, 18}, CONVOLUTION("filters=20\ngroups=20\nsize=5\nstride=2\nactivation=swish")},
    {2, {128, 12, 14}, CONVOLUTION("filters=128\ngroups=32\nsize=3\nactivation=leaky")},
    {1, {512, 9, 11}, CONVOLUTION("filters=96\nsize=3\nactivation=mish")},
    {1, {1000, 7, 9}, CONVOLUTION("filters=64\nsize=1\nactivation=leaky")},
    {3, {12, 21, 19}, CONVOLUTION("filters=20\nsize=1\nactivation=leaky")},
    {9, {3, 131, 230}, CONVOLUTION("filters=32\nsize=3\nactivation=mish")
                       CONVOLUTION("filters=64\nsize=3\nstride=2\nactivation=swish")},
    {2, {1, 77, 70}, CONVOLUTION("filters=32\nsize=3\nstride=2\nactivation=leaky")
                     CONVOLUTION("filters=48\nsize=3\nstride=2\nactivation=leaky")},
    {3, {3, 70, 91}, CONVOLUTION("filters=16\nsize=3\nstride=2\nactivation=swish")
                     CONVOLUTION("filters=32\nsize=3\nstride=2\nactivation=swish")},
    {2, {3, 40, 36}, CONVOLUTION("filters=40\nsize=3\nactivation=logistic")
                     CONVOLUTION("filters=24\nsize=3\nactivation=leaky")},
    {3, {16, 41, 70}, CONVOLUTION("filters=8\nsize=3\nactivation=swish")},
    {7, {80, 5, 6}, CONVOLUTION("filters=80\nsize=3\nactivation=swish")},
    {2, {24, 25, 31}, CONVOLUTION("filters=48\nsize=1\nstride=3\nactivation=swish")},
    {2, {64, 17, 21}, UNCHANGED CONVOLUTION("filters=72\nsize=3\nactivation=swish")
                      ROUTE("0") CONVOLUTION("filters=80\nsize=3\nactivation=swish") ROUTE("-1,-3")},
    {3, {32, 14, 18}, UNCHANGED CONVOLUTION("filters=64\nstride=2\nactivation=swish") "[upsample]\n"
                      ROUTE("2,0") CONVOLUTION("filters=44\nactivation=swish")},
    {2, {16, 6, 10}, UNCHANGED CONVOLUTION("filters=8\nstride=2\nactivation=swish") "[upsample]\n"
                     ROUTE("0,2") CONVOLUTION("filters=16\nactivation=tanh")
                     ROUTE("3") CONVOLUTION("filters=24\nactivation=tanh") ROUTE("4,6")},
    {2, {18, 12, 14}, CONVOLUTION("filters=9\ngroups=3\nsize=3\nactivation=leaky")},
};

// Each ends with a 1x1 convolution that the one before can take on.
static const Problem chain_problems[] = {
    {3, {32, 30, 27}, UNCHANGED CONVOLUTION("filters=64\nsize=3\nactivation=mish")
                      CONVOLUTION("filters=64\nactivation=mish")},
    {2, {128, 25, 31}, UNCHANGED CONVOLUTION("filters=128\nsize=3\nactivation=swish")
                       "[shortcut]\nfrom=0\n" CONVOLUTION("filters=192\nactivation=leaky") ROUTE("2,3")},
    {2, {64, 41, 38}, UNCHANGED CONVOLUTION("filters=128\nsize=3\nstride=2\nactivation=leaky")
                      CONVOLUTION("filters=24\nactivation=swish")
                      ROUTE("1") CONVOLUTION("filters=40\nactivation=swish") ROUTE("4,2")},
};

// The first convolution of each reads fp16, and the last writes it.
#define WIDTH(filters) CONVOLUTION("filters=" #filters "\nactivation=leaky")
static const Problem int8_problems[] = {
    {2, {16, 19, 23}, WIDTH(32) CONVOLUTION("filters=64\nsize=3\nactivation=mish") WIDTH(255)},
    {2, {8, 21, 18}, WIDTH(16) CONVOLUTION("filters=48\nsize=3\nstride=2\nactivation=swish")
                     CONVOLUTION("filters=20\nsize=5\nactivation=linear")},
    {1, {8, 7, 9}, WIDTH(1024) CONVOLUTION("filters=96\nsize=3\nactivation=relu6") WIDTH(8)},
    {3, {8, 2, 1}, WIDTH(160) CONVOLUTION("filters=256\nsize=5\nactivation=logistic") WIDTH(8)},
    {2, {8, 14, 17}, WIDTH(64) CONVOLUTION("filters=64\nsize=3\nactivation=mish") "[shortcut]\nfrom=0\n"
                     CONVOLUTION("filters=64\nactivation=linear") "[shortcut]\nfrom=2\nactivation=swish\n"
                     WIDTH(8)},
    {2, {8, 14, 18}, WIDTH(64) WIDTH(48) ROUTE("0") WIDTH(80) CONVOLUTION("filters=32\nstride=2\nactivation=swish")
                     "[upsample]\n" ROUTE("5,1") WIDTH(32) WIDTH(8)},
    {2, {8, 16, 12}, WIDTH(32) "[maxpool]\nsize=5\nstride=1\n" ROUTE("0") "[maxpool]\nsize=9\nstride=1\n"
                     ROUTE("3,1,0,0") "[maxpool]\nsize=2\nstride=2\n[maxpool]\nsize=4\nstride=2\n[upsample]\n"
                     CONVOLUTION("filters=8\nsize=3\nactivation=leaky")},
    {2, {3, 67, 50}, CONVOLUTION("filters=32\nsize=3\nactivation=mish")
                     CONVOLUTION("filters=64\nsize=3\nstride=2\nactivation=swish") WIDTH(8)},
};
// clang-format on

// A compiled problem, and the kernel of its convolution.
typedef struct {
    Gpu *gpu;
    const char *layers;
    Network *network;
    Program *program;
    ConvolutionKernel *kernel;
    Values expected;
    double tolerance;
    int wrong;
} Trial;

static Trial begin_trial(const Problem *problem, Precision precision) {
    Trial trial = {.gpu = gpu_of(test_gpu()),
                   .layers = problem->layers,
                   .tolerance = precision_tolerance(precision)};
    trial.network = network_from_text(text_of("[net]\nwidth=%d\nheight=%d\nchannels=%d\n%s",
                                              problem->input.width, problem->input.height,
                                              problem->input.channels, problem->layers));
    ProgramOptions options = {
        .compile = {.precision = precision}, .batch = problem->batch, .debug_sync = true};
    trial.expected = run_plainly(trial.network, options);
    if (precision == PRECISION_INT8) {
        set_int8_ranges(trial.network, problem->batch);
        trial.tolerance = int8_tolerance(trial.network, problem->batch, trial.expected);
    }
    MUST(trial.program = program_compile(trial.network, &trial.gpu->device, &options, &failure));
    for (int i = 0; i < trial.program->graph->node_count; i++)
        if (trial.program->steps[i].node->op == &fused_convolution_op)
            trial.kernel = trial.program->steps[i].kernel;
    CHECK(trial.kernel);
    write_seeded_input(trial.program);
    return trial;
}

// The output is first filled with NaNs, so that the kernel before cannot answer for this one.
static void try_kernel(Trial *trial, const char *name) {
    const Convolution *convolution = &trial->kernel->convolution;
    const View *output = (convolution->chained ? convolution->chained : convolution)->outputs;
    size_t size = value_size(output->type);
    MUST(CUDA_OK(cudaMemset2D(output->data, size * output->pitch, 0xff, size * output->channels,
                              view_pixel_count(output)),
                 &failure) &&
         CUDA_OK(cudaDeviceSynchronize(), &failure));
    if (!program_run(trial->program, &failure))
        FAIL_TEST("%s: %s", name, failure.message);
    double error = relative_error(read_outputs(trial->program), trial->expected);
    if (!(error <= trial->tolerance) && trial->wrong++ < 8)
        print_message("%s is off by %g\n", name, error);
}

static int end_trial(Trial *trial) {
    if (trial->wrong)
        print_message("%d kernels are wrong on %s\n", trial->wrong, trial->layers);
    program_free(trial->program);
    network_free(trial->network);
    return trial->wrong;
}

static bool use_kernel(Trial *trial, const Candidate *candidate, const char *saved) {
    bool is_ready;
    MUST(kernel_use(trial->gpu, trial->kernel, candidate, saved, &is_ready, &failure));
    return is_ready;
}

// On a card of three multiprocessors, a block of a small problem takes many tiles.
static void try_own_kernels(Trial *trial, int multiprocessors) {
    Capabilities card = trial->gpu->capabilities;
    card.multiprocessors = multiprocessors;
    CandidateList list = list_candidates(&trial->kernel->convolution, &card);
    CHECK(list.count > 0);
    for (int i = 0; i < list.count; i++) {
        trial->kernel->convolution.reversed = i % 2;
        CHECK(use_kernel(trial, &list.items[i], NULL));
        try_kernel(trial, list.items[i].name);
    }
    free(list.items);
}

static void check_own_kernels(Precision precision, int multiprocessors) {
    int wrong = 0;
    for (const Problem *problem = problems; problem < problems + COUNT_OF(problems); problem++) {
        set_case("problem %d", (int)(problem - problems));
        Trial trial = begin_trial(problem, precision);
        try_own_kernels(&trial, multiprocessors);
        wrong += end_trial(&trial);
    }
    assert_int_equal(wrong, 0);
}

// On a card of one multiprocessor, these problems are large enough to be chained untuned.
TEST(gpu_chained_convolutions_agree_with_plain_c) {
    Gpu *gpu = gpu_of(test_gpu());
    if (!has_features(&gpu->hardware, FEATURE_WGMMA))
        skip_test("it needs a GPU with wgmma");
    int wrong = 0;
    for (int i = 0; i < COUNT_OF(chain_problems); i++) {
        set_case("chain problem %d", i);
        Capabilities card = gpu->hardware;
        card.multiprocessors = 1;
        gpu_use_capabilities(gpu, card);
        Trial trial = begin_trial(&chain_problems[i], PRECISION_FP16);
        gpu_use_capabilities(gpu, gpu->hardware);
        CHECK(trial.kernel->runs_in_writer);
        trial.kernel = trial.kernel->step[-1].kernel;
        try_own_kernels(&trial, 100);
        try_own_kernels(&trial, 4);
        wrong += end_trial(&trial);
    }
    assert_int_equal(wrong, 0);
}

TEST(gpu_convolution_kernels_agree_with_plain_c_in_int8) {
    int wrong = 0;
    for (int i = 0; i < COUNT_OF(int8_problems); i++) {
        set_case("int8 problem %d", i);
        Trial trial = begin_trial(&int8_problems[i], PRECISION_INT8);
        const Step *end = trial.program->steps + trial.program->graph->node_count;
        for (const Step *step = trial.program->steps; step < end; step++) {
            trial.kernel = step->node->op == &fused_convolution_op ? step->kernel : NULL;
            if (!trial.kernel || trial.kernel->runs_in_reader)
                continue;
            CHECK(has_int8_tensors(&trial.kernel->convolution));
            try_own_kernels(&trial, 100);
            try_own_kernels(&trial, 3);
        }
        wrong += end_trial(&trial);
    }
    assert_int_equal(wrong, 0);
}

TEST(gpu_convolution_kernels_agree_with_plain_c_in_fp16) {
    check_own_kernels(PRECISION_FP16, 100);
}

TEST(gpu_convolution_kernels_agree_with_plain_c_over_many_tiles) {
    check_own_kernels(PRECISION_FP16, 3);
}

TEST(gpu_convolution_kernels_agree_with_plain_c_in_bf16) {
    check_own_kernels(PRECISION_BF16, 4);
}

TEST(gpu_convolution_kernels_agree_with_plain_c_in_fp32) {
    check_own_kernels(PRECISION_FP32, 100);
}

// Returns how many plans it tried. Each goes through its saved form, as one from the cache does.
static int try_cudnn(Trial *trial, Provider provider) {
    const Convolution *convolution = &trial->kernel->convolution;
    Candidate candidate = {.provider = provider, .layout = LAYOUT_BY_FILTER};
    if (convolution->stem || convolution->outputs[1].data || !use_kernel(trial, &candidate, NULL))
        return 0;
    char *saved = cudnn_plan_save(&trial->kernel->plan);
    candidate.variant = saved ? INT16_MAX : 0; // no such engine can be built
    CHECK(use_kernel(trial, &candidate, saved));
    free(saved);
    try_kernel(trial, "cuDNN");
    return 1;
}

static void check_cudnn(Precision precision, Provider provider, int problem_count) {
    int wrong = 0, tried = 0;
    test_gpu();
    if (!cudnn_load(&failure))
        skip_test(failure.message);
    for (const Problem *problem = problems; problem < problems + problem_count; problem++) {
        set_case("problem %d", (int)(problem - problems));
        Trial trial = begin_trial(problem, precision);
        tried += try_cudnn(&trial, provider);
        wrong += end_trial(&trial);
    }
    assert_int_equal(wrong, 0);
    CHECK(2 * tried >= problem_count);
}

TEST(gpu_cudnn_plans_agree_with_plain_c) {
    check_cudnn(PRECISION_FP32, PROVIDER_CUDNN, COUNT_OF(problems));
    check_cudnn(PRECISION_FP16, PROVIDER_CUDNN, COUNT_OF(problems));
}

TEST(gpu_fused_cudnn_plans_agree_with_plain_c) {
    check_cudnn(PRECISION_FP16, PROVIDER_CUDNN_FUSED, 11);
}
