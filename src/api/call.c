#include "api/call.h"

#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>

#include "api/nn.h"
#include "base/version.h"
#include "load/devices.h"

static _Thread_local Error thread_error;
static _Thread_local jmp_buf *recovery;
static _Thread_local int call_level; // of OpenMP's nesting, where the call began

static nn_message_handler host_handler;
static void *host_context;
static locale_t c_locale;
// The programs on one GPU share its streams, and capture them.
static pthread_mutex_t gpu_locks[MAX_DEVICES];

const char *nn_version(void) {
    return NN_VERSION;
}

const char *nn_error(void) {
    return thread_error.message;
}

Error *last_error(void) {
    return &thread_error;
}

static void forward_message(MessageLevel level, const char *text) {
    (void)level;
    host_handler(text, host_context);
}

void nn_set_message_handler(nn_message_handler handler, void *context) {
    host_handler = handler;
    host_context = context;
    set_message_handler(handler ? forward_message : NULL);
}

// A child of fork would wait for ever for OpenMP threads that it does not have.
static void release_openmp_threads(void) {
    omp_pause_resource_all(omp_pause_soft);
}

static void initialize(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    for (int i = 0; i < MAX_DEVICES; i++)
        pthread_mutex_init(&gpu_locks[i], NULL);
    pthread_atfork(release_openmp_threads, NULL, NULL);
}

static void abort_call(const char *text) {
    if (omp_get_level() > call_level) // a parallel region cannot be left by a jump
        return;
    error_set(&thread_error, ERROR_MEMORY, "%s", text);
    longjmp(*recovery, 1);
}

static bool run_recoverably(CallScope *scope, CallWork work, void *context) {
    jmp_buf point;
    if (setjmp(point)) {
        scope->is_aborted = true;
        return false;
    }
    recovery = &point;
    call_level = omp_get_level();
    set_thread_fatal_handler(abort_call);
    Error error;
    bool ok = work(context, &error);
    if (!ok)
        thread_error = error;
    return ok;
}

bool library_call(CallScope *scope, CallWork work, void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    CallScope plain = {0};
    scope = scope ? scope : &plain;
    if (!REQUIRE(!scope->is_aborted, "memory ran out in an earlier call; open the model again"))
        return false;
    const Target *target = scope->device ? &scope->device->target : NULL;
    pthread_mutex_t *lock =
        target && target->is_gpu ? &gpu_locks[target->index % MAX_DEVICES] : NULL;
    locale_t host_locale = uselocale(c_locale);
    int host_threads = omp_get_max_threads();
    if (scope->threads)
        omp_set_num_threads(scope->threads);
    if (lock)
        pthread_mutex_lock(lock);
    bool ok = run_recoverably(scope, work, context);
    set_thread_fatal_handler(NULL);
    if (lock)
        pthread_mutex_unlock(lock);
    omp_set_num_threads(host_threads);
    uselocale(host_locale);
    return ok;
}
