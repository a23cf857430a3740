#include "core/parameter.h"

void parameter_initialize(Parameter *parameter, Random random) {
    float mean = parameter->initial_mean, spread = parameter->initial_spread;
    for (size_t i = 0, size = parameter_size(parameter); i < size; i++)
        parameter->values[i] = random_uniform(&random, mean - spread, mean + spread);
}
