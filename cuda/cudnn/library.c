#include "cudnn/library.h"

#include "base/alloc.h"
#include "base/library.h"

#define CUDNN_SYMBOL(name) {"cudnn" #name, &cudnn.name},

struct Cudnn cudnn;

static char description[32]; // empty unless the library is loaded
static Error load_failure;

// cuDNN keeps its interface through a major version, so only that has to agree.
static void open_cudnn(void) {
    static const Symbol symbols[] = {CUDNN_FUNCTIONS(CUDNN_SYMBOL)};
    if (!load_library("libcudnn.so." NUMBER_TEXT(CUDNN_MAJOR), symbols, COUNT_OF(symbols),
                      &load_failure))
        return;
    if (cudnn.GetVersion() / 10000 == CUDNN_MAJOR)
        snprintf(description, sizeof description, "cuDNN %zu", cudnn.GetVersion());
    else
        error_set(
            &load_failure, ERROR_GENERAL,
            "nn was built with cuDNN %d and loaded %zu; put cuDNN %d first on LD_LIBRARY_PATH",
            CUDNN_VERSION, cudnn.GetVersion(), CUDNN_MAJOR);
}

const char *cudnn_load(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_cudnn);
    if (*description)
        return description;
    *error = load_failure;
    return NULL;
}

bool cudnn_succeeded(cudnnStatus_t status, const char *call, const char *file, int line,
                     Error *error) {
    return status == CUDNN_STATUS_SUCCESS ||
           FAIL_AS(error,
                   status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ? ERROR_MEMORY
                                                                                  : ERROR_GENERAL,
                   "%s at %s:%d: %s", call, file, line, cudnn.GetErrorString(status));
}

cudnnHandle_t cudnn_handle(Gpu *gpu, int stream, Error *error) {
    GpuStream *entry = gpu_stream(gpu, stream, error);
    if (!entry || !cudnn_load(error))
        return NULL;
    pthread_mutex_lock(&gpu->lock);
    cudnnHandle_t handle = entry->cudnn;
    if (!handle && CUDNN_OK(cudnn.Create(&handle), error) &&
        CUDNN_OK(cudnn.SetStream(handle, entry->queue.stream), error))
        entry->cudnn = handle;
    handle = entry->cudnn;
    pthread_mutex_unlock(&gpu->lock);
    return handle;
}

bool cudnn_open_stream(Gpu *gpu, int stream, Error *error) {
    return cudnn_handle(gpu, stream, error) != NULL;
}
