// Each step of a training program against plain C, on the very inputs that the GPU has. Rounding
// then cannot move a kink or a maximum, so the tolerance is that of one op.
#include "model/network.h"
#include "ops/layers.h"
#include "support/cases.h"
#include "support/gradients.h"
#include "training/pass.h"

enum { MOST_REPORTS = 12, RANDOM_GRAPHS = 24 };

typedef struct {
    Gpu *gpu;
    Program *program;
    int wrong;
} Trial;

static void *download(const View *view) {
    size_t size = value_size(view->type), row = size * view->channels;
    void *bytes = scratch(view_pixel_count(view), row);
    MUST(CUDA_OK(cudaMemcpy2D(bytes, row, view->data, size * view->pitch, row,
                              view_pixel_count(view), cudaMemcpyDefault),
                 &failure));
    return bytes;
}

static void upload(const View *view, const void *bytes) {
    size_t size = value_size(view->type), row = size * view->channels;
    MUST(CUDA_OK(cudaMemcpy2D(view->data, size * view->pitch, bytes, row, row,
                              view_pixel_count(view), cudaMemcpyDefault),
                 &failure) &&
         CUDA_OK(cudaDeviceSynchronize(), &failure));
}

static size_t value_count(const View *view) {
    return view_pixel_count(view) * view->channels;
}

static View plain_copy(const View *view) {
    const void *bytes = download(view);
    View copy = *view;
    copy.type = VALUE_FP32;
    copy.pitch = view->channels;
    float *values = copy.data = scratch(value_count(view), sizeof *values);
    for (size_t i = 0; i < value_count(view); i++)
        values[i] = value_load(bytes, view->type, i);
    return copy;
}

// An output that is also an input has been copied with its present values.
static View *plain_outputs(const Step *step) {
    int count = node_tensor_count(step->node);
    View *views = scratch((size_t)count, sizeof *views);
    for (int i = 0; i < count; i++)
        views[i] = plain_copy(&step->inputs[i]);
    Step plain = {step->node, step->settings, views, views + step->node->input_count, NULL};
    step->node->op->run(&plain);
    return plain.outputs;
}

// Sums that cancel leave only their rounding errors, so no output counts as smaller than this.
static double error_of(const View *output, const View *expected) {
    const float *found = plain_copy(output).data, *wanted = expected->data;
    double largest = 0.5, worst = 0;
    for (size_t i = 0; i < value_count(output); i++) {
        if (isnan(found[i] - wanted[i]))
            return NAN;
        largest = fmax(largest, fabsf(wanted[i]));
        worst = fmax(worst, fabsf(found[i] - wanted[i]));
    }
    return worst / largest;
}

static void launch_and_compare(Trial *trial, const Step *step, const View *expected) {
    Program *program = trial->program;
    const Node *node = step->node;
    MUST(program_launch_step(program, (int)(step - program->steps), 0, &failure));
    double tolerance =
        node->precision == PRECISION_FP32 ? 3e-4 : precision_tolerance(node->precision);
    for (int i = 0; !node->on_host && node->op != &copy_op && i < node->output_count; i++) {
        double error = error_of(&step->outputs[i], &expected[i]);
        if (!(error <= tolerance) && trial->wrong++ < MOST_REPORTS)
            print_message("layer %d, %s, output %d: %s is off by %g\n", node->origin->index,
                          node->op->name, i, cuda_backend.kernel_name(step), error);
    }
}

// Each method starts from what the output held, so the one before cannot answer for it.
static void try_methods(Trial *trial, const Step *step, const View *expected) {
    const void *before = download(&step->outputs[0]);
    Methods list = list_methods(trial->gpu, step->kernel, 3);
    for (const Method *method = list.items; method < list.items + list.count; method++) {
        bool is_ready;
        if (method->kind == METHOD_CUDNN && method->is_fallback)
            continue;
        MUST(pass_use(trial->gpu, step->kernel, method, &is_ready, &failure));
        if (!is_ready)
            continue;
        upload(&step->outputs[0], before);
        MUST(program_launch_step(trial->program, 0, 0, &failure));
        launch_and_compare(trial, step, expected);
        if (((const Pass *)step->kernel)->gives_moments)
            launch_and_compare(trial, step + 1, plain_outputs(step + 1));
    }
    free(list.items);
}

static bool is_pass(const Node *node) {
    return node->op == &convolution_op || node->op == &convolution_input_gradient_op ||
           node->op == &convolution_weight_gradient_op;
}

// The arena starts as NaNs, which nothing may take from padding or from what it has not written.
static int count_wrong_steps(const char *cfg, Precision precision, int batch, bool every_method) {
    Network *network = network_from_text(cfg);
    ProgramOptions options = {.compile.precision = precision, .batch = batch, .debug_sync = true};
    Trial trial = {gpu_of(test_gpu()), .program = gradient_program(network, test_gpu(), options)};
    const Graph *graph = trial.program->graph;
    MUST(program_run(trial.program, &failure) &&
         CUDA_OK(cudaMemset(trial.program->arenas[ARENA_DEVICE], 0xff,
                            graph->arena_bytes[ARENA_DEVICE]),
                 &failure) &&
         CUDA_OK(cudaDeviceSynchronize(), &failure));
    for (const Step *step = trial.program->steps; step < trial.program->steps + graph->node_count;
         step++) {
        CHECK(!step->node->on_host || strcmp(step->node->op->name, "probe") == 0);
        const View *expected = plain_outputs(step);
        (every_method && is_pass(step->node) ? try_methods : launch_and_compare)(&trial, step,
                                                                                 expected);
    }
    if (trial.wrong)
        print_message("in %s:\n%s\n", precision_names[precision], cfg);
    program_free(trial.program);
    network_free(network);
    return trial.wrong;
}

#define LINEAR(filters) "[conv]\nfilters=" #filters "\nactivation=linear\n"
#define NORMALIZED(keys) "[conv]\nbatch_normalize=1\npad=1\n" keys "\n"

static const char *const convolutions[] = {
    NORMALIZED("filters=40\nsize=3\nstride=2") NORMALIZED("filters=64\nsize=3") LINEAR(255),
    NORMALIZED("filters=32\nsize=3") NORMALIZED("filters=64\nsize=3\nstride=2")
        NORMALIZED("filters=128\nsize=3") NORMALIZED("filters=136\nsize=3") LINEAR(64),
    NORMALIZED("filters=12\nsize=7\nstride=2") NORMALIZED("filters=20\nsize=3\ndilation=2")
        LINEAR(3) "size=2\n",
    LINEAR(48) NORMALIZED("filters=48\ngroups=48\nsize=3")
        NORMALIZED("filters=48\ngroups=48\nsize=5\nstride=2")
            NORMALIZED("filters=36\ngroups=3\nsize=3"),
    LINEAR(20)
        NORMALIZED("filters=20\ngroups=20\nsize=3\nstride=2") "[upsample]\n[shortcut]\nfrom=0\n",
    LINEAR(64) "[route]\nlayers=0\ngroups=2\ngroup_id=1\n" NORMALIZED("filters=32\nsize=3")
        NORMALIZED("filters=32\nsize=3") "[route]\nlayers=-1,-2,0\n[maxpool]\nsize=2\nstride=2\n",
    LINEAR(32) NORMALIZED("filters=32\nsize=3\nstride=2") "[upsample]\n[shortcut]\nfrom=0\n",
    LINEAR(24) NORMALIZED("filters=44\nsize=3\nstride=2") NORMALIZED("filters=256"),
};

static void check_convolutions(Precision precision) {
    int wrong = 0;
    for (int i = 0; i < COUNT_OF(convolutions); i++)
        wrong +=
            count_wrong_steps(cfg_text((Shape){3, 22, 26}, convolutions[i]), precision, 3, true);
    assert_int_equal(wrong, 0);
}

TEST(gpu_training_convolutions_agree_with_plain_c_in_bf16) {
    check_convolutions(PRECISION_BF16);
}

TEST(gpu_training_convolutions_agree_with_plain_c_in_fp16) {
    check_convolutions(PRECISION_FP16);
}

TEST(gpu_training_convolutions_agree_with_plain_c_in_fp32) {
    check_convolutions(PRECISION_FP32);
}

static const char *const others[] = {
    NORMALIZED("filters=300\nactivation=mish")
        NORMALIZED("filters=24\nactivation=swish") "[shortcut]\nfrom=0\n",
    LINEAR(256) "[attention]\nheads=2\nkey_channels=32\nareas=2\n",
    LINEAR(8) LINEAR(3) "[detect]\nclasses=3\nboxes=1\nscores=2\nbins=2\n",
    NORMALIZED("filters=12\nactivation=leaky") NORMALIZED("filters=7\nactivation=gelu"),
    "[maxpool]\nsize=2\nstride=2\n[maxpool]\nsize=9\nstride=1\n[maxpool]\nsize=3\nstride="
    "2\npadding=0\n",
    "[upsample]\nstride=3\nscale=.5\n[upsample]\nstride=-4\n[activation]\nactivation=elu\n",
    "[dropout]\nprobability=.4\n[dropout]\nprobability=.9\ndropblock=1\ndropblock_size_abs=3\n",
    LINEAR(12) "[sam]\nfrom=0\n" LINEAR(1) "[scale_channels]\nfrom=2\nscale_wh=1\n",
    "[avgpool]\n" LINEAR(12) "[scale_channels]\nfrom=0\n",
    "[activation]\nactivation=normalize_channels\n[activation]\nactivation=normalize_channels_"
    "softmax_maxval\n",
    "[route]\nlayers=0\ngroups=4\ngroup_id=1\n" LINEAR(2) "[route]\nlayers=0,-1,0\n",
    LINEAR(24) "[yolo]\nclasses=3\nnum=3\nanchors=3,4,9,7,15,18\n",
    LINEAR(16) "[yolo]\nclasses=3\nnum=3\nmask=1,2\nanchors=3,4,9,7,15,18\niou_loss=ciou\niou_"
               "thresh=.2\nscale_x_y=1.1\nmax_delta=5\n",
};

TEST(gpu_training_kernels_agree_with_plain_c) {
    static const Precision precisions[] = {PRECISION_BF16, PRECISION_FP16, PRECISION_FP32};
    int wrong = 0;
    for (int i = 0; i < COUNT_OF(others); i++)
        for (int j = 0; j < COUNT_OF(precisions); j++)
            wrong +=
                count_wrong_steps(cfg_text((Shape){3, 22, 26}, text_of(LINEAR(12) "%s", others[i])),
                                  precisions[j], 3, false);
    assert_int_equal(wrong, 0);
}

TEST(gpu_training_steps_of_random_graphs_agree_with_plain_c) {
    int wrong = 0;
    for (uint64_t seed = 0; seed < RANDOM_GRAPHS && wrong == 0; seed++)
        wrong += count_wrong_steps(random_cfg(seed, 12), PRECISION_BF16, 2, false);
    assert_int_equal(wrong, 0);
}

// Each block goes round its ring of stages several times.
TEST(gpu_training_weight_gradients_agree_with_plain_c_over_many_pixels) {
    const char *layers =
        LINEAR(24) NORMALIZED("filters=64\nsize=3") NORMALIZED("filters=8\nsize=3");
    assert_int_equal(
        count_wrong_steps(cfg_text((Shape){3, 150, 170}, layers), PRECISION_BF16, 5, false), 0);
}

// Enough pixels that each thread of a persistent kernel goes round its loop many times.
TEST(gpu_training_steps_agree_with_plain_c_on_large_tensors) {
    const char *layers = NORMALIZED("filters=32\nsize=3\nactivation=mish")
        NORMALIZED("filters=64\nactivation=leaky");
    assert_int_equal(
        count_wrong_steps(cfg_text((Shape){3, 230, 250}, layers), PRECISION_BF16, 5, false), 0);
}
