#include "output/guard.h"

#include <pthread.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/file_guard.h"
#include "base/path.h"

typedef struct {
    dev_t device;
    ino_t inode;
} Identity;

static struct {
    GuardPlan plan;
    Identity *outputs; // of the plan's, as they were at the start; zero for a new file
    pthread_mutex_t lock;
    void *inputs; // a search tree of Identity, under the lock
} guard = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int compare_identities(const void *a, const void *b) {
    return memcmp(a, b, sizeof(Identity));
}

// Gives the file's type as in st_mode, or 0 if there is no such file.
static mode_t identify(const char *path, Identity *identity) {
    struct stat status;
    memset(identity, 0, sizeof *identity);
    if (stat(path, &status) != 0)
        return 0;
    identity->device = status.st_dev;
    identity->inode = status.st_ino;
    return status.st_mode & S_IFMT;
}

static void remember(Identity identity) {
    Identity *copy = NEW(Identity);
    *copy = identity;
    pthread_mutex_lock(&guard.lock);
    Identity **found = tsearch(copy, &guard.inputs, compare_identities);
    bool is_kept = found && *found == copy;
    pthread_mutex_unlock(&guard.lock);
    if (!found)
        fatal("out of memory");
    if (!is_kept)
        free(copy);
}

static void forget(const char *path) {
    Identity identity;
    if (!identify(path, &identity))
        return;
    pthread_mutex_lock(&guard.lock);
    Identity **found = tfind(&identity, &guard.inputs, compare_identities);
    Identity *kept = found ? *found : NULL;
    tdelete(&identity, &guard.inputs, compare_identities);
    pthread_mutex_unlock(&guard.lock);
    free(kept);
}

static bool is_input(const char *path) {
    Identity identity;
    if (!identify(path, &identity))
        return false;
    pthread_mutex_lock(&guard.lock);
    bool is_found = tfind(&identity, &guard.inputs, compare_identities);
    pthread_mutex_unlock(&guard.lock);
    return is_found;
}

static bool refuse(const char *path, const char *what, Error *error) {
    return FAIL_AS(error, ERROR_USAGE, "%s is %s; write to another file%s", path, what,
                   guard.plan.offers_overwrite ? ", or add --overwrite" : "");
}

// A search for annotations may have looked into an earlier report that lies among them.
static bool is_own_report(const char *path) {
    return file_kind_of(path) == FILE_KIND_REPORT;
}

static bool note_file(const char *path, Error *error) {
    Identity identity;
    if (guard.plan.writes_only_new || guard.plan.may_overwrite ||
        identify(path, &identity) != S_IFREG)
        return true;
    remember(identity);
    for (int i = 0; i < guard.plan.output_count; i++)
        if (compare_identities(&identity, &guard.outputs[i]) == 0 && !is_own_report(path))
            return refuse(guard.plan.outputs[i].path, "an input", error);
    return true;
}

static bool is_named_weights_output(const char *path) {
    for (int i = 0; i < guard.plan.output_count; i++)
        if (guard.plan.outputs[i].kind == FILE_KIND_WEIGHTS &&
            same_file(path, guard.plan.outputs[i].path))
            return true;
    return false;
}

static bool check_weights_origin(const char *path, const char *replacement, Error *error) {
    WeightsOrigin origin = weights_origin_of(replacement);
    if (origin >= weights_origin_of(path))
        return true;
    return refuse(path,
                  origin == WEIGHTS_RANDOM
                      ? "a file of trained weights, and the new ones are random"
                      : "a file of trained weights, and the new ones are a backbone or an import",
                  error);
}

static bool may_replace(const char *path, const char *replacement, Error *error) {
    if (replacement)
        forget(replacement); // its inode may be that of an input which has been deleted
    if (!path_is_file(path))
        return true;
    if (is_locked(path))
        return FAIL(error, "%s: " HELD_BY_ANOTHER_RUN, path);
    if (guard.plan.may_overwrite)
        return true;
    if (is_input(path) && !is_own_report(path))
        return (replacement && files_are_equal(path, replacement)) ||
               refuse(path, "an input", error);
    return !replacement || !is_named_weights_output(path) ||
           check_weights_origin(path, replacement, error);
}

// Neither need exist yet.
static bool lead_to_one_file(const char *path, const char *other) {
    if (path_exists(path))
        return path_is_file(path) && same_file(path, other);
    char *folder = must_format("%.*s.", (int)(path_name(path) - path), path);
    char *other_folder = must_format("%.*s.", (int)(path_name(other) - other), other);
    bool is_same = strcmp(path, other) == 0 || (strcmp(path_name(path), path_name(other)) == 0 &&
                                                same_file(folder, other_folder));
    free(folder);
    free(other_folder);
    return is_same;
}

static bool check_named_output(const GuardedOutput *output, Error *error) {
    for (const GuardedOutput *earlier = guard.plan.outputs; earlier < output; earlier++)
        if (lead_to_one_file(earlier->path, output->path))
            return FAIL_AS(error, ERROR_USAGE, "%s and %s both name %s; give each its own file",
                           earlier->option, output->option, output->path);
    if (!may_replace(output->path, NULL, error))
        return false;
    FileKind kind = file_kind_of(output->path);
    return guard.plan.may_overwrite || kind == FILE_KIND_OTHER || kind == FILE_KIND_REPORT ||
           kind == output->kind || refuse(output->path, file_kind_name(kind), error);
}

bool guard_start(const GuardPlan *plan, Error *error) {
    static const FileGuard hooks = {note_file, forget, is_input, may_replace};
    guard.plan = *plan;
    guard.outputs = NEW_ARRAY(Identity, plan->output_count + 1);
    set_file_guard(&hooks);
    Identity identity;
    for (int i = 0; i < plan->inputs.count; i++)
        if (identify(plan->inputs.items[i], &identity))
            remember(identity);
    for (int i = 0; i < plan->output_count; i++) {
        // A pipe cannot be replaced, and as an input it counts as named, so it is waited for.
        if (identify(plan->outputs[i].path, &guard.outputs[i]) == S_IFIFO)
            remember(guard.outputs[i]);
        if (!check_named_output(&plan->outputs[i], error))
            return false;
    }
    return true;
}

void guard_stop(void) {
    set_file_guard(NULL);
    tdestroy(guard.inputs, free);
    guard.inputs = NULL;
    free(guard.outputs);
}
