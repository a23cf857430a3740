#include "train/readback.h"

#include "graph/training.h"

// A layer that no loss depends on has no memory in the program.
static bool is_changed(const Program *program, Tensor tensor) {
    return tensor.channels && (program->accesses[tensor.storage] & ACCESS_WRITE);
}

// The average is the last row of the moments.
static const float *read_values(Program *program, const TrainedParameter *parameter, bool averaged,
                                Error *error) {
    Tensor tensor = averaged && is_changed(program, parameter->moments) ? parameter->moments
                                                                        : parameter->values;
    Mirror *mirror = program_mirror(program, tensor.storage);
    const float *values = mirror_host(mirror, ACCESS_READ, error);
    return values ? values + mirror->bytes / sizeof(float) - parameter_size(parameter->parameter)
                  : NULL;
}

static bool check_finite(const TrainedParameter *parameter, const float *values, Error *error) {
    int faults = 0;
    for (size_t i = 0, size = parameter_size(parameter->parameter); i < size; i++)
        faults |= !isfinite(values[i]);
    return !faults || FAIL(error,
                           "%s: the weights of layer %d are no longer finite; lower learning_rate "
                           "or raise burn_in",
                           parameter->origin->place, parameter->origin->index);
}

static bool copy_values(const TrainedParameter *parameter, const float *values, Error *error) {
    (void)error;
    memcpy(parameter->parameter->values, values,
           sizeof *values * parameter_size(parameter->parameter));
    return true;
}

typedef bool Visit(const TrainedParameter *parameter, const float *values, Error *error);

static bool visit_changed(Program *program, bool averaged, Visit *visit, Error *error) {
    const Training *training = program->graph->training;
    for (int i = 0; i < training->parameter_count; i++) {
        const TrainedParameter *parameter = &training->parameters[i];
        if (!is_changed(program, parameter->values))
            continue;
        const float *values = read_values(program, parameter, averaged, error);
        if (!values || !visit(parameter, values, error))
            return false;
    }
    return true;
}

bool program_store_weights(Program *program, bool averaged, Error *error) {
    return visit_changed(program, averaged, check_finite, error) &&
           visit_changed(program, averaged, copy_values, error);
}

static size_t moment_count(const Program *program, Tensor moments) {
    if (!is_changed(program, moments))
        return 0;
    return storage_bytes(&program->graph->storages[moments.storage]) / sizeof(float);
}

size_t program_moment_count(const Program *program) {
    const Training *training = program->graph->training;
    size_t count = 0;
    for (int i = 0; i < training->parameter_count; i++)
        count += moment_count(program, training->parameters[i].moments);
    return count;
}

// One of `to` and `from` is NULL, and stands for the program.
static bool copy_moments(Program *program, float *to, const float *from, Error *error) {
    const Training *training = program->graph->training;
    size_t done = 0;
    for (int i = 0; i < training->parameter_count; i++) {
        Tensor moments = training->parameters[i].moments;
        size_t count = moment_count(program, moments);
        if (count == 0)
            continue;
        float *host = mirror_host(program_mirror(program, moments.storage),
                                  from ? ACCESS_WRITE : ACCESS_READ, error);
        if (!host)
            return false;
        memcpy(to ? to + done : host, from ? from + done : host, sizeof *host * count);
        done += count;
    }
    return true;
}

bool program_get_moments(Program *program, float *moments, Error *error) {
    return copy_moments(program, moments, NULL, error);
}

bool program_set_moments(Program *program, const float *moments, Error *error) {
    return copy_moments(program, NULL, moments, error);
}
