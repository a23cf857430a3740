// nn train on several ranks: processes under mpirun, and threads.
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"
#include "load/devices.h"
#include "model/lower.h"
#include "model/network.h"
#include "model/weights.h"
#include "ops/convolutional.h"
#include "support/networks.h"
#include "support/spawn.h"
#include "support/test.h"
#include "support/toy.h"
#include "train/exchange.h"
#include "train/optimizer.h"

#define TRAIN_WORDS nn_program(), "train", "toy.data", "toy.cfg", "--threads=1"
#define TRAIN(...) RUN(TRAIN_WORDS, __VA_ARGS__)
// On this machine alone. Open MPI leaks, so the ranks that are threads check for leaks.
#define MPIRUN_WORDS                                                                               \
    "env", "LSAN_OPTIONS=detect_leaks=0", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",           \
        "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_odls_base_sigkill_timeout=0", "mpirun",        \
        "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"

// At a higher rate, differences in rounding grow from one iteration to the next.
static void write_toy(const char *net_lines) {
    write_toy_data();
    write_toy_cfg(text_of("%slearning_rate=.0001\nmosaic=1\nhue=.1\n", net_lines), "random=1\n");
}

static void need_mpi(void) {
    if (RUN("env", "mpirun", "--version").status != 0)
        skip_test("mpirun is not installed");
#ifndef NN_HAS_MPI
    skip_test("this build has no MPI");
#endif
}

static double logged(const char *folder, int iteration, const char *key) {
    const char *log = read_text(text_of("%s/log.jsonl", folder));
    const char *start = text_of("{\"iteration\":%d,", iteration), *line = strstr(log, start);
    CHECK(line && !strstr(line + 1, start));
    const char *label = text_of("\"%s\":", key);
    CHECK_CONTAINS(line, label);
    return strtod(strstr(line, label) + strlen(label), NULL);
}

static Network *final_network(const char *folder) {
    Network *network = network_from_file("toy.cfg");
    MUST(weights_load(network, text_of("%s/toy_final.weights", folder), &failure));
    return network;
}

// Only the order of the sums differs. The weights include the rolling statistics.
static void check_same_as_one_rank(const char *device, int subdivisions, double tolerance) {
    CHECK_STATUS(TRAIN(device, "--precision=fp32", "--out=one",
                       text_of("--set=net.subdivisions=%d", subdivisions)),
                 0);
    for (int i = 1; i <= 20; i++)
        CHECK_NEAR(logged("run", i, "loss") / logged("one", i, "loss"), 1, 0.01);
    Network *several = final_network("run"), *one = final_network("one");
    CHECK(several->seen == one->seen);
    CHECK_ALL_NEAR(several->parameter_values, one->parameter_values, network_parameter_size(one),
                   tolerance);
    network_free(several);
    network_free(one);
}

TEST(two_processes_compute_what_one_does) {
    need_mpi();
    write_toy("");
    Outcome outcome = RUN(MPIRUN_WORDS, "-n", "1", TRAIN_WORDS, "--device=cpu", ":", "-n", "1",
                          TRAIN_WORDS, "--device=cpu", "--out=unused");
    const char *err = CHECK_STATUS(outcome, 0).err;
    CHECK(!path_exists("unused"));
    CHECK_CONTAINS(err, "finished at");
    CHECK(!strstr(strstr(err, "finished at") + 1, "finished at"));
    check_same_as_one_rank("--device=cpu", 2, 1e-3);
}

TEST(three_threads_with_subdivisions_compute_what_one_does) {
    write_toy("batch=24\nsubdivisions=2\n");
    CHECK_STATUS(TRAIN("--device=cpu,cpu,cpu"), 0);
    check_same_as_one_rank("--device=cpu", 6, 1e-3);
}

TEST(two_gpus_compute_what_one_does) {
    test_gpu();
    int count;
    if (!gpu_count(&count, &failure) || count < 2)
        skip_test("there is only one GPU");
    write_toy("subdivisions=2\n");
    CHECK_STATUS(TRAIN("--device=gpu:0,1", "--precision=fp32"), 0);
    check_same_as_one_rank("--device=gpu", 4, 2e-3);
}

// NCCL lets ranks share a card if it takes them for different machines.
TEST(two_processes_on_a_gpu_compute_what_one_does) {
    test_gpu();
    need_mpi();
    write_toy("subdivisions=2\n");
    const char *as_host =
        "NCCL_HOSTID=$OMPI_COMM_WORLD_RANK NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 exec \"$@\"";
    CHECK_STATUS(RUN(MPIRUN_WORDS, "-n", "2", "sh", "-c", as_host, "sh", TRAIN_WORDS,
                     "--device=gpu", "--precision=fp32"),
                 0);
    check_same_as_one_rank("--device=gpu", 4, 2e-3);
}

TEST(the_shares_of_validation_add_up_to_eval) {
    write_toy_data();
    write_toy_cfg("batch=9\nmax_batches=60\n", "");
    CHECK_STATUS(TRAIN("--device=cpu,cpu,cpu"), 0);
    Outcome outcome =
        NN("eval", "toy.data", "toy.cfg", "run/toy_final.weights", "--device=cpu", "--format=json");
    double ap50 =
        strtod(strstr(CHECK_STATUS(outcome, 0).out, "\"ap50\":") + strlen("\"ap50\":"), NULL);
    CHECK(ap50 > 0);
    CHECK_NEAR(logged("run", 60, "ap50"), ap50, 1e-5);
}

TEST(a_checkpoint_resumes_on_any_number_of_ranks) {
    need_mpi();
    write_toy("adam=1\nema_alpha=.9\n");
    CHECK_STATUS(RUN(MPIRUN_WORDS, "-n", "2", TRAIN_WORDS, "--device=cpu", "--stop-at=7",
                     "--set=net.subdivisions=2"),
                 0);
    CHECK_STATUS(TRAIN("--device=cpu", "--resume", "--stop-at=14", "--set=net.subdivisions=4"), 0);
    CHECK_STATUS(TRAIN("--device=cpu,cpu,cpu,cpu", "--resume"), 0);
    check_same_as_one_rank("--device=cpu", 4, 1e-2);
}

TEST(the_same_ranks_resume_to_the_same_bytes) {
    write_toy("subdivisions=2\n");
    CHECK_STATUS(TRAIN("--device=cpu,cpu", "--stop-at=7"), 0);
    CHECK_STATUS(TRAIN("--device=cpu,cpu", "--resume"), 0);
    CHECK_STATUS(TRAIN("--device=cpu,cpu", "--out=unbroken"), 0);
    CHECK_STATUS(RUN("diff", "-r", "run", "unbroken"), 0);
}

// Once there is a checkpoint. The job must fail, and the checkpoint must resume.
static const char *signal_second_rank(int signal_number, const char *timeout) {
    need_mpi();
    write_toy("max_batches=1000000\n");
    write_text("toy.data", text_of("%ssavelast=5\n", read_text("toy.data")));
    const char *noting_pid = "echo $$ > pid$OMPI_COMM_WORLD_RANK; exec \"$@\"";
    pid_t job = start_program(NULL, (const char *const[]){MPIRUN_WORDS, "-n", "2", "sh", "-c",
                                                          noting_pid, "sh", TRAIN_WORDS,
                                                          "--device=cpu", timeout, NULL});
    for (double deadline = clock_seconds() + 60;
         !path_exists("run/toy_last.weights") && clock_seconds() < deadline;)
        usleep(10000);
    CHECK(kill((pid_t)strtol(read_text("pid1"), NULL, 10), signal_number) == 0);
    Outcome outcome = finish_program(job);
    CHECK(outcome.status != 0);
    Network *network = network_from_file("toy.cfg");
    MUST(weights_load(network, "run/toy_last.weights", &failure));
    int saved = (int)network->seen / network->settings.batch;
    network_free(network);
    Outcome resumed = TRAIN("--device=cpu", "--resume", text_of("--stop-at=%d", saved + 10));
    CHECK_CONTAINS(CHECK_STATUS(resumed, 0).err, "going on from iteration");
    return outcome.err;
}

TEST(a_killed_rank_ends_the_job) {
    CHECK_CONTAINS(signal_second_rank(SIGKILL, "--timeout=60"), "signal 9");
}

TEST(a_stuck_rank_ends_the_job) {
    CHECK_CONTAINS(signal_second_rank(SIGSTOP, "--timeout=3"), "one is dead or stuck");
}

TEST(an_interrupted_rank_has_them_all_save) {
    CHECK_CONTAINS(signal_second_rank(SIGUSR1, "--timeout=60"), "interrupted at iteration");
}

static void check_refusal(const char *data, const char *option, const char *subject) {
    Outcome outcome = RUN(MPIRUN_WORDS, "-n", "1", TRAIN_WORDS, "--device=cpu", ":", "-n", "1",
                          nn_program(), "train", data, "toy.cfg", "--device=cpu", option);
    CHECK_CONTAINS(CHECK_STATUS(outcome, 1).err, text_of("ranks 0 and 1 disagree on %s", subject));
    CHECK(!path_exists("run"));
}

TEST(ranks_that_disagree_are_refused) {
    need_mpi();
    write_toy("");
    write_text("other.data", "classes=2\ntrain=valid.txt\nvalid=valid.txt\nbackup=run\n");
    check_refusal("toy.data", "--set=net.momentum=.5", "the cfg");
    check_refusal("toy.data", "--stop-at=3", "the options");
    check_refusal("other.data", "--threads=1", "the training data");
    check_refusal("toy.data", "--seed=2", "the weights");
}

TEST(a_batch_that_does_not_divide_gets_the_nearest) {
    write_toy("");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--device=cpu,cpu,cpu"), 1).err, "use batch=6 or batch=9");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--device=cpu,cpu", "--set=net.subdivisions=8"), 1).err,
                   "use batch=16, or subdivisions=4");
}

TEST(a_fault_in_any_share_is_reported) {
    write_toy("");
    write_text("images/22.png", "no picture");
    CHECK_CONTAINS(CHECK_STATUS(TRAIN("--device=cpu,cpu"), 1).err, "train.txt:23: images/22.png");
}

TEST(a_trace_shows_the_all_reduces) {
    write_toy("subdivisions=2\n");
    CHECK_STATUS(TRAIN("--device=cpu,cpu", "--trace=step.json"), 0);
    CHECK_CONTAINS(read_text("step.json"), "all-reduce");
}

// Each of the layers fills a bucket.
TEST(all_reduces_have_their_own_stream_beside_the_backward_pass) {
    const char *layer = "[conv]\nfilters=1024\nbatch_normalize=1\nactivation=leaky\n";
    Network *network =
        network_from_text(text_of("[net]\nwidth=4\nheight=4\nchannels=1024\n%s%s%s[conv]\nfilters="
                                  "6\nactivation=linear\n[yolo]\nclasses=1\nnum=1\nanchors=1,1\n",
                                  layer, layer, layer));
    Graph *graph = graph_lower_training(network, 2);
    graph_add_optimizer(graph);
    graph_add_exchange(graph, &(Ranks){.count = 2}, 1, true);
    Target target = {.is_gpu = true, .default_precision = PRECISION_FP32, .channel_alignment = 8};
    MUST(graph_compile(graph, &target, &(CompileOptions){0}, &failure));
    int own_stream = graph->stream_count - 1, all_reduces = 0, before_last_gradient = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        CHECK(node->is_exchange == (node->stream == own_stream));
        for (int i = 0; i < node->wait_count; i++)
            CHECK(!graph->nodes[node->waits[i]].is_exchange);
        all_reduces += node->op == &all_reduce_op;
        if (node->op == &convolution_weight_gradient_op)
            before_last_gradient = all_reduces;
    }
    CHECK(before_last_gradient >= 3 && all_reduces > before_last_gradient);
    graph_free(graph);
    network_free(network);
}
