#include "libraries.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/library.h"

#define CUDNN_SYMBOL(name) {"cudnn" #name, &cudnn.name},
#define CUBLAS_SYMBOL(name) {"cublas" #name, &cublas.name},

struct Cudnn cudnn;
struct Cublas cublas;

// An empty message means that the library is loaded.
static Error cudnn_failure, cublas_failure;

// cuDNN keeps its interface through a major version, so only that has to agree.
static void open_cudnn(void) {
    static const Symbol symbols[] = {CUDNN_FUNCTIONS(CUDNN_SYMBOL)};
    if (load_library("libcudnn.so." NUMBER_TEXT(CUDNN_MAJOR), symbols, COUNT_OF(symbols),
                     &cudnn_failure) &&
        cudnn.GetVersion() / 10000 != CUDNN_MAJOR)
        error_set(
            &cudnn_failure, ERROR_GENERAL,
            "nn was built with cuDNN %d and loaded %zu; put cuDNN %d first on LD_LIBRARY_PATH",
            CUDNN_VERSION, cudnn.GetVersion(), CUDNN_MAJOR);
}

static void open_cublas(void) {
    static const Symbol symbols[] = {CUBLAS_FUNCTIONS(CUBLAS_SYMBOL)};
    load_library("libcublas.so." NUMBER_TEXT(CUBLAS_VER_MAJOR), symbols, COUNT_OF(symbols),
                 &cublas_failure);
}

bool load_cudnn(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_cudnn);
    return !*cudnn_failure.message || FAIL(error, "%s", cudnn_failure.message);
}

bool load_cublas(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_cublas);
    return !*cublas_failure.message || FAIL(error, "%s", cublas_failure.message);
}

bool cudnn_succeeded(cudnnStatus_t status, const char *call, const char *file, int line,
                     Error *error) {
    return status == CUDNN_STATUS_SUCCESS ||
           FAIL_AS(error,
                   status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ? ERROR_MEMORY
                                                                                  : ERROR_GENERAL,
                   "%s at %s:%d: %s", call, file, line, cudnn.GetErrorString(status));
}

bool cublas_succeeded(cublasStatus_t status, const char *call, const char *file, int line,
                      Error *error) {
    return status == CUBLAS_STATUS_SUCCESS ||
           FAIL_AS(error, status == CUBLAS_STATUS_ALLOC_FAILED ? ERROR_MEMORY : ERROR_GENERAL,
                   "%s at %s:%d: %s", call, file, line, cublas.GetStatusString(status));
}
