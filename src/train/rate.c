#include "train/rate.h"

#include <math.h>

bool rate_policy_check(const Network *network, Error *error) {
    const NetSettings *net = &network->settings;
    const CfgSection *section = &network->cfg->sections[0];
    if (net->policy == POLICY_STEPS &&
        (net->steps.count == 0 || net->scales.count < net->steps.count))
        return CFG_FAIL(error, section, net->steps.count ? "steps" : "policy",
                        "policy=steps needs steps and a scale for each, as in steps=4000,4500 and "
                        "scales=.1,.1; there are %d steps and %d scales",
                        net->steps.count, net->scales.count);
    return true;
}

static double stepped_factor(const NetSettings *net, int iteration) {
    double factor = 1;
    for (int i = 0; i < net->steps.count; i++)
        factor *= net->steps.items[i] <= iteration ? net->scales.items[i] : 1;
    return factor;
}

// In (0, 1].
static double place_in_cycle(const NetSettings *net, int iteration) {
    long cycle = net->sgdr_cycle ? net->sgdr_cycle : max_int(net->max_batches, 1);
    long position = net->sgdr_mult == 1 ? (iteration - 1) % cycle + 1 : iteration;
    for (; position > cycle; cycle *= net->sgdr_mult)
        position -= cycle;
    return (double)position / (double)cycle;
}

static double policy_rate(const NetSettings *net, int iteration, Random random) {
    double base = net->learning_rate, least = net->learning_rate_min;
    int steps_taken = iteration / net->step;
    switch (net->policy) {
    case POLICY_STEPS: return base * stepped_factor(net, iteration);
    case POLICY_STEP: return base * pow(net->scale, steps_taken);
    case POLICY_EXP: return base * pow(net->gamma, iteration);
    case POLICY_POLY:
        return base * pow(fmax(1 - (double)iteration / net->max_batches, 0), net->power);
    case POLICY_SIGMOID: return base / (1 + exp((double)net->gamma * (iteration - net->step)));
    case POLICY_RANDOM: return base * pow((double)random_uniform(&random, 0, 1), net->power);
    case POLICY_SGDR:
        return least + (base - least) * (1 + cos(M_PI * place_in_cycle(net, iteration))) / 2;
    default: return base;
    }
}

float learning_rate_at(const NetSettings *net, int iteration, Random random) {
    if (iteration < net->burn_in)
        return (float)(net->learning_rate * pow((double)iteration / net->burn_in, net->power));
    return (float)policy_rate(net, iteration, random_branch(random, (uint64_t)iteration));
}
