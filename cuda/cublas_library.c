#include "cublas_library.h"

#include <pthread.h>

#include "base/alloc.h"
#include "base/library.h"

#define CUBLAS_SYMBOL(name) {"cublas" #name, &cublas.name},

struct Cublas cublas;

// An empty message means that the library is loaded.
static Error cublas_failure;

static void open_cublas(void) {
    static const Symbol symbols[] = {CUBLAS_FUNCTIONS(CUBLAS_SYMBOL)};
    load_library("libcublas.so." NUMBER_TEXT(CUBLAS_VER_MAJOR), symbols, COUNT_OF(symbols),
                 &cublas_failure);
}

bool load_cublas(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_cublas);
    return !*cublas_failure.message || FAIL(error, "%s", cublas_failure.message);
}

bool cublas_succeeded(cublasStatus_t status, const char *call, const char *file, int line,
                      Error *error) {
    return status == CUBLAS_STATUS_SUCCESS ||
           FAIL_AS(error, status == CUBLAS_STATUS_ALLOC_FAILED ? ERROR_MEMORY : ERROR_GENERAL,
                   "%s at %s:%d: %s", call, file, line, cublas.GetStatusString(status));
}
