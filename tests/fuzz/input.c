#include "fuzz/input.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model/lower.h"
#include "model/network.h"
#include "passes/passes.h"

const char *file_holding(const void *data, size_t size) {
    static int file = -1;
    static char path[32];
    if (file < 0)
        file = memfd_create("input", 0);
    if (ftruncate(file, (off_t)size) != 0 || pwrite(file, data, size, 0) != (ssize_t)size)
        fatal("cannot write the input");
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}

void compile_cfg(Cfg *cfg) {
    static const Target gpu = {.is_gpu = true,
                               .default_precision = PRECISION_FP16,
                               .has_fp16 = true,
                               .channel_alignment = 8,
                               .merges_convolutions = true};
    Error error;
    Network *network = cfg ? network_create(cfg, NULL, 0, &error) : NULL;
    if (!network)
        return;
    network_check_training_keys(network, &error);
    Graph *graph = graph_lower(network, 1, NULL, 0);
    graph_compile(graph, &gpu, &(CompileOptions){0}, &error);
    graph_free(graph);
    network_free(network);
}
