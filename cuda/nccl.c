// All-reduces between GPUs. NCCL is loaded when a run first has several ranks.
#include <nccl.h>

#include "base/alloc.h"
#include "base/library.h"
#include "ops.h"

#define NCCL_FUNCTIONS(X)                                                                          \
    X(AllReduce) X(CommDestroy) X(CommInitRank) X(GetErrorString) X(GetLastError) X(GetUniqueId)
#define FIELD(name) __typeof__(nccl##name) *(name);
#define SYMBOL(name) {"nccl" #name, &nccl.name},

static struct { NCCL_FUNCTIONS(FIELD) } nccl;

// An empty message means that the library is loaded.
static Error load_failure;

static void open_nccl(void) {
    static const Symbol symbols[] = {NCCL_FUNCTIONS(SYMBOL)};
    load_library("libnccl.so." NUMBER_TEXT(NCCL_MAJOR), symbols, COUNT_OF(symbols), &load_failure);
}

static bool load_nccl(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_nccl);
    return !*load_failure.message ||
           FAIL(error, "training on several GPUs needs NCCL: %s", load_failure.message);
}

#define NCCL_OK(call, error) nccl_succeeded(call, #call, __LINE__, error)
static bool nccl_succeeded(ncclResult_t status, const char *call, int line, Error *error) {
    return status == ncclSuccess || FAIL(error, "%s at %s:%d: %s: %s", call, __FILE__, line,
                                         nccl.GetErrorString(status), nccl.GetLastError(NULL));
}

static void disconnect(void *communicator) {
    Error error;
    if (!NCCL_OK(nccl.CommDestroy(communicator), &error))
        warning("%s", error.message);
}

bool gpu_connect(Device *device, Ranks *ranks, Error *error) {
    ncclUniqueId own = {0};
    if (!gpu_select(gpu_of(device), error) || !load_nccl(error) ||
        (ranks->index == 0 && !NCCL_OK(nccl.GetUniqueId(&own), error)))
        return false;
    ranks->device_may_wait = true;
    ncclUniqueId *ids = ranks_gather(ranks, &own, sizeof own);
    ncclComm_t communicator;
    bool ok = NCCL_OK(nccl.CommInitRank(&communicator, ranks->count, ids[0], ranks->index), error);
    free(ids);
    if (ok) {
        ranks->communicator = communicator;
        ranks->disconnect = disconnect;
    }
    return ok;
}

bool gpu_all_reduce(Gpu *gpu, GpuStream *stream, const Step *step, Error *error) {
    (void)gpu;
    const Ranks *ranks = step->settings;
    const View *values = &step->outputs[0];
    return NCCL_OK(nccl.AllReduce(values->data, values->data, (size_t)values->channels, ncclFloat,
                                  ncclSum, ranks->communicator, stream->queue.stream),
                   error);
}
